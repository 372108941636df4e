"""The images of one split, as a user's own training function gets them."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from evenhand.trainables.data.augment.views import channels_first, evaluation_view
from evenhand.trainables.data.loader import label_tensor


class ImageSet:
    """What a predictor gets. It holds no label, no name and no other split.

    Attributes:
        images: (N, H, W, C) bytes, as they were decoded. C is 1 or 3.
        features: (N, D) from the study's backbone, frozen.
        dataset: A torch `Dataset` of (3, H, W) images from 0 to 1, at the backbone's input size.
        classes: The names of the K classes.
    """

    def __init__(
        self,
        images: Callable[[], np.ndarray],
        features: Callable[[], np.ndarray],
        length: int,
        classes: tuple[str, ...],
        size: tuple[int, int],
    ) -> None:
        self._images, self._features, self._length = images, features, length
        self.classes, self._size = classes, size

    def __len__(self) -> int:
        return self._length

    @cached_property
    def images(self) -> np.ndarray:
        return self._images()

    @cached_property
    def features(self) -> np.ndarray:
        return self._features()

    @cached_property
    def dataset(self) -> Dataset:
        return _Images(self.images, self._size, vars(self).get("labels"))


class LabelledSet(ImageSet):
    """`train` or `val`. Its `dataset` gives pairs of an image and its label.

    Attributes:
        labels: The given labels: (N,) class indices, or (N, K) of 0 and 1.
        epochs: The passes over the training images that every method gets.
        noise_rate: The share of wrong labels that the study states, or None.
        device: The device that is reserved for this run.
        scratch: An empty folder, which is removed after the run.
    """

    labels: np.ndarray
    epochs: int
    noise_rate: float | None
    device: torch.device
    scratch: Path


class _Images(Dataset):
    def __init__(self, pixels: np.ndarray, size: tuple[int, int], labels: Any) -> None:
        self._pixels, self._size = pixels, size
        self._labels = None if labels is None else label_tensor(labels)

    def __len__(self) -> int:
        return len(self._pixels)

    def __getitem__(self, index: int) -> Any:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[Any]:
        """A `DataLoader` asks for a whole batch here, which is several times faster."""
        stored = torch.from_numpy(np.asarray(self._pixels[list(map(int, indices))]))
        images = evaluation_view("none", channels_first(stored), self._size)
        if self._labels is None:
            return list(images)
        return list(zip(images, self._labels[list(map(int, indices))], strict=True))
