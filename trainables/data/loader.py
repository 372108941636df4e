"""Batches of one split, made on the device from its bytes or from its cached features."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evenhand.trainables.data.augment.views import evaluation_view, training_view
from evenhand.trainables.data.dataset import Split
from evenhand.trainables.data.sealed import Sealed
from evenhand.trainables.data.transfer import sent
from evenhand.trainables.errors import InputError

HOST_BYTES = 64 << 20  # larger splits stay memory-mapped, so that workers share them
GPU_SHARE = 0.1  # of the free memory: several runs may share the device
EVALUATION_PIXELS = {"cpu": 1 << 18, "cuda": 1 << 23, "mps": 1 << 21}
EVALUATION_FEATURES = 4096  # images in a batch


class Loader:
    """A split's images, and its given labels if it is the training split."""

    def __init__(
        self,
        split: Split,
        size: tuple[int, int],
        augment: str,
        device: torch.device,
        labelled: bool = False,
    ) -> None:
        self.size, self.augment, self.device = size, augment, device
        self.labels = label_tensor(split.labels).to(device) if labelled else None
        self._pixels, self._rows = split.pixels, split.rows
        self._resident: Tensor | None = None
        if len(split) * np.prod(split.pixels.shape[1:]) <= _room(device):
            self._resident = torch.from_numpy(np.asarray(split.pixels[split.rows])).to(device)

    def __len__(self) -> int:
        return len(self._rows)

    def batch(self, indices: Tensor) -> "Batch":
        """These images, augmented."""
        return Batch(self, indices, training=True)

    def plain_batches(self, indices: Tensor | None = None) -> Iterator["Batch"]:
        """These images, or all, in order and without augmentation."""
        if indices is None:
            indices = torch.arange(len(self))
        pixels = math.prod(self.size)
        if self.device.type != "cpu":  # it resizes a whole batch at once, from the stored size
            pixels = max(pixels, math.prod(self._pixels.shape[1:3]))
        for part in indices.split(max(2, EVALUATION_PIXELS[self.device.type] // pixels)):
            yield Batch(self, part, training=False)

    def bytes_of(self, batch: "Batch") -> Tensor:
        if self._resident is not None:
            images = self._resident[batch.indices]
        else:
            rows = self._rows[batch.host_indices.numpy()]
            images = sent(torch.from_numpy(np.asarray(self._pixels[rows])), self.device)
        return images.permute(0, 3, 1, 2).expand(-1, 3, -1, -1)


class Batch:
    """Images are (B, 3, H, W) floats from 0 to 1, made when first asked for."""

    def __init__(self, loader: Loader, indices: Tensor, training: bool) -> None:
        self.loader, self.training, self._given = loader, training, indices
        self.indices = sent(indices, loader.device)

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def host_indices(self) -> Tensor:
        """`indices` on the CPU. This waits for the device only if the batch was named there."""
        return self._given.cpu()

    @cached_property
    def labels(self) -> Tensor:
        if self.loader.labels is None:
            raise AttributeError("Only batches of the training split carry labels.")
        return self.loader.labels.index_select(0, self.indices)

    @cached_property
    def images(self) -> Tensor:
        if self.training:
            return self.view()
        return evaluation_view(self.loader.augment, self._bytes, self.loader.size)

    def view(self, augment: str | None = None) -> Tensor:
        """A further random view: the recipe's, or `weak`, `strong` or `contrastive`."""
        return training_view(augment or self.loader.augment, self._bytes, self.loader.size)

    @cached_property
    def _bytes(self) -> Tensor:
        return self.loader.bytes_of(self)


@dataclass(frozen=True)
class GivenBatch:
    """Images that belong to no split, as an exported model gets them."""

    images: Tensor
    training: bool = False


@dataclass(frozen=True, order=True)
class Views:
    """`count` random copies of each image by an augmentation. 0 stands for evaluation's view."""

    augment: str
    count: int = 0

    @property
    def numbers(self) -> list[int | None]:
        return [*range(self.count)] or [None]


class FeatureLoader(Loader):
    """A split's features where another loader has its images.

    `features` has an array (views, N, D) for each augmentation that the method uses, and under None
    the one for evaluation. On a CPU they are read where they lie, so that workers share them.
    """

    def __init__(
        self,
        labels: np.ndarray | None,
        features: Mapping[str | None, Tensor],
        augment: str,
        device: torch.device,
        sealed: bool,
    ) -> None:
        self.augment, self.device = augment, device
        self.labels = None if labels is None else label_tensor(labels).to(device)
        self._length = features[None].shape[1]
        self._features = {name: (len(each), each.flatten(0, 1)) for name, each in features.items()}
        self._wrap: Callable[[Tensor], Any] = Sealed if sealed else lambda features: features
        self._elsewhere = any(each.device.type != device.type for each in features.values())
        if self._elsewhere:
            self._features = {name: (n, rows.cpu()) for name, (n, rows) in self._features.items()}

    def __len__(self) -> int:
        return self._length

    def batch(self, indices: Tensor) -> Batch:
        return FeatureBatch(self, indices, training=True)

    def plain_batches(self, indices: Tensor | None = None) -> Iterator[Batch]:
        indices = torch.arange(len(self)) if indices is None else indices
        for part in indices.split(EVALUATION_FEATURES):
            yield FeatureBatch(self, part, training=False)

    def features_of(self, batch: Batch, augment: str | None) -> Any:
        """Each image's in one of its cached views, drawn at random."""
        if augment not in self._features:
            raise InputError(
                f"The method asks for the view '{augment}', whose features were not cached. With "
                "`finetune: head`, its `augmentations` must name every view that it uses."
            )
        count, rows = self._features[augment]
        indices = batch.host_indices if self._elsewhere else batch.indices
        if count > 1:
            indices = indices + len(self) * torch.randint_like(indices, count)
        features = rows.index_select(0, indices)
        return self._wrap(sent(features, self.device) if self._elsewhere else features)


class FeatureBatch(Batch):
    """Its `images` and its views are (B, D) features."""

    loader: FeatureLoader

    @cached_property
    def images(self) -> Tensor:
        return self.loader.features_of(self, self.loader.augment if self.training else None)

    def view(self, augment: str | None = None) -> Tensor:
        return self.loader.features_of(self, augment or self.loader.augment)


def cut_into_batches(indices: Tensor, batch_size: int) -> tuple[Tensor, ...]:
    """Batches of nearly equal size: a last one of a few images would upset batch norm."""
    count = min(math.ceil(len(indices) / batch_size), len(indices) // 2)
    return indices.tensor_split(count) if count else ()


def on_device_if_room(features: np.ndarray, device: torch.device) -> Tensor:
    shared = torch.from_numpy(features)
    return shared.to(device) if features.nbytes <= _room(device) else shared


def _room(device: torch.device) -> float:
    return GPU_SHARE * torch.cuda.mem_get_info()[0] if device.type == "cuda" else HOST_BYTES


def label_tensor(labels: np.ndarray) -> Tensor:
    return torch.tensor(labels, dtype=torch.float32 if labels.ndim == 2 else torch.int64)
