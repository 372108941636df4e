"""Named augmentations of whole batches, each image with its own random draw."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import functional as TF

from trainables.errors import unknown

Size = tuple[int, int]
View = Callable[[Tensor, Size], Tensor]


def _resized(images: Tensor, size: Size) -> Tensor:
    return TF.resize(images, list(size), antialias=True).float() / 255


def _flip(images: Tensor, dim: int) -> Tensor:
    chosen = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    return torch.where(chosen, images.flip(dim), images)


def _flips(images: Tensor, size: Size) -> Tensor:
    return _resized(_flip(_flip(images, -1), -2), size)


def _crop(images: Tensor, size: Size) -> Tensor:
    down, across = (max(1, round(side / 8)) for side in size)
    padded = F.pad(_resized(_flip(images, -1), size), (across, across, down, down), "reflect")
    windows = padded.unfold(2, size[0], 1).unfold(3, size[1], 1)
    top, left = (torch.randint(n, (len(images),), device=images.device) for n in windows.shape[2:4])
    return windows[torch.arange(len(images), device=images.device), :, top, left]


AUGMENTATIONS: dict[str, View] = {"none": _resized, "flips": _flips, "crop": _crop}
METHOD_VIEWS: dict[str, View] = {}


def training_view(name: str, images: Tensor, size: Size) -> Tensor:
    """uint8 (B, 3, H, W) to augmented float32 (B, 3, *size) in [0, 1]."""
    views = AUGMENTATIONS | METHOD_VIEWS
    if name not in views:
        raise unknown("augmentation", name, AUGMENTATIONS)
    return views[name](images, size)


def evaluation_view(name: str, images: Tensor, size: Size) -> Tensor:
    """The deterministic view for a network trained with the named augmentation."""
    return _resized(images, size)
