"""An encoder with a classifier on top."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """Only the encoder runs in reduced precision: heads and losses always get float32."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        encoder: nn.Module,
        width: int,
        num_classes: int,
        mean: Sequence[float],
        std: Sequence[float],
        reduced_precision: bool,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.width = width
        self.head: nn.Module = nn.Linear(width, num_classes)
        self.reduced_precision = reduced_precision
        self.register_buffer("mean", torch.tensor(mean).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, -1, 1, 1))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.mean.device.type, torch.bfloat16, self.reduced_precision)

    def normalise(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=memory_format(images))

    def features(self, images: Tensor) -> Tensor:
        images = self.normalise(images)
        with self.autocast():
            return self.encoder(images).float()

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))


def memory_format(on: Tensor | torch.device) -> torch.memory_format:
    device = on.device if isinstance(on, Tensor) else on
    # MPS's backward passes do not all accept channels-last tensors.
    return torch.contiguous_format if device.type == "mps" else torch.channels_last
