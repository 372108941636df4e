"""Turns what a user names as `data` into a data set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from trainables.data.dataset import Dataset, Split
from trainables.errors import InputError


def resolve_source(source: str | Mapping[str, Any], base: Path) -> str | dict[str, Any]:
    if source == "digits":
        return "digits"
    return str((base / Path(str(source)).expanduser()).resolve())


def load_dataset(source: str | Mapping[str, Any], seed: int = 0) -> Dataset:
    if source == "digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        pixels = np.rint(digits.images * (255 / 16)).astype(np.uint8)
        rng = np.random.default_rng(seed)
        parts = [
            np.split(rows, [round(0.6 * len(rows)), round(0.75 * len(rows))])
            for rows in (rng.permutation(np.flatnonzero(digits.target == k)) for k in range(10))
        ]
        rows = [np.sort(np.concatenate(part)) for part in zip(*parts, strict=True)]
        arrays = [(pixels[r], digits.target[r]) for r in rows]
    else:
        if not Path(str(source)).is_file():
            raise InputError(f"There is no file at {source}.")
        with np.load(str(source)) as file:
            arrays = [(file[f"{s}_images"], file[f"{s}_labels"]) for s in ("train", "val", "test")]
    splits = []
    for name, (images, labels) in zip(("train", "val", "test"), arrays, strict=True):
        images = images[..., None] if images.ndim == 3 else images
        labels = labels.astype(np.int64)
        labels = labels[:, 0] if labels.ndim == 2 and labels.shape[1] == 1 else labels
        ids = np.array([f"{name}_{row}" for row in range(len(labels))])
        splits.append(Split(images, np.arange(len(labels)), labels, ids, ids))
    train, val, test = splits
    count = train.labels.shape[1] if train.labels.ndim == 2 else int(train.labels.max()) + 1
    return Dataset(
        train,
        val,
        test,
        tuple(map(str, range(count))),
        {"size": list(train.pixels.shape[1:3]), "channels": train.pixels.shape[3]},
        stand_in=source == "digits",
    )
