"""One module from pixels to all of a model's outputs, made of operations that ONNX has."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from evenhand.trainables.backbones.architecture import Size
from evenhand.trainables.data.augment.views import evaluation_view, evaluation_zoom
from evenhand.trainables.data.loader import GivenBatch
from evenhand.trainables.deployment.calibration import Calibration
from evenhand.trainables.methods.base import Method

LARGEST_WEIGHT = 1 << 15  # torch resizes bytes with weights of 16 bits


class Graph(nn.Module):
    """Takes (N, C, H, W) from 0 to 1, at the size to which the training images were decoded."""

    def __init__(self, method: Method, calibration: Calibration | None, decoded: Size) -> None:
        super().__init__()
        self.method, self.calibration = method, calibration
        augment, size = method.setting.recipe.augment, method.setting.input_size
        probe = torch.randint(256, (2, 3, *decoded), generator=torch.Generator().manual_seed(0))
        wanted = evaluation_view(augment, probe.byte(), size)
        # Torch rounds in one of two ways, depending on the processor.
        views = (
            Resize(decoded, evaluation_zoom(augment, size), size, way) for way in (True, False)
        )
        self.view = min(views, key=lambda view: (view(probe / 255) - wanted).abs().sum().item())

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        batch: Any = GivenBatch(self.view(images.expand(-1, 3, -1, -1)))
        logits = self.method.logits(batch).float()
        calibrated = self.calibration.outputs(logits) if self.calibration else {}
        return {"probabilities": self.method.probabilities(logits), **calibrated}


class Resize(nn.Module):
    """Torch's bilinear resizing of bytes to `zoomed`, and then the centre of that."""

    down: Tensor
    across: Tensor

    def __init__(self, given: Size, zoomed: Size, size: Size, fixed_point: bool) -> None:
        super().__init__()
        self.acts, self.fixed_point = not given == zoomed == size, fixed_point
        for name, *sides in zip(("down", "across"), given, zoomed, size, strict=True):
            self.register_buffer(name, _weights(*sides, fixed_point=fixed_point))

    def forward(self, images: Tensor) -> Tensor:
        if not self.acts:
            return images
        rows = (images * 255).round() @ self.across.T
        if self.fixed_point:
            return (self.down @ (rows + 0.5).floor() + 0.5).floor().clamp(max=255) / 255
        return (self.down @ rows).round() / 255


def _weights(given: int, zoomed: int, kept: int, *, fixed_point: bool) -> Tensor:
    """(kept, given). Resizing is linear, so resizing the identity gives its matrix."""
    identity = torch.eye(given, dtype=torch.float64)[None, None]
    weights = F.interpolate(identity, (zoomed, given), mode="bilinear", antialias=True)[0, 0]
    if fixed_point:
        bits = next(b for b in range(32) if weights.max() * 2 ** (b + 1) + 0.5 >= LARGEST_WEIGHT)
        weights = (weights * 2**bits + 0.5).floor() / 2**bits
    first = round((zoomed - kept) / 2)
    return weights[first : first + kept].float()
