"""Labelled data that a model is only scored on, with its classes matched by name."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from evenhand.trainables.data import near_duplicates
from evenhand.trainables.data.dataset import Dataset, Split
from evenhand.trainables.data.options import Source
from evenhand.trainables.data.sources import load_labelled
from evenhand.trainables.data.spelling import canonical
from evenhand.trainables.errors import InputError, some


@dataclass(frozen=True)
class Seen:
    """Hashes of the images and the patients that a model was trained or validated on."""

    images: np.ndarray
    patients: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> Self:
        used = (data.train, data.val)
        patients = np.unique(np.concatenate([_patients(split) for split in used]))
        images = np.unique(np.concatenate([split.image_digests for split in used]))
        return cls(images, patients[patients != b""])


def add_external(data: Dataset, sources: Mapping[str, Source]) -> Dataset:
    for name, source in sources.items():
        try:
            own = load_scored(
                source, data.classes, data.multilabel, data.preprocessing, Seen.of(data)
            )
        except InputError as error:
            raise InputError(f"The external set '{name}': {error}") from None
        own = own.warned(*_near_duplicates(own.test, data.train))
        step = f"The external set '{name}' has {len(own.test):,} images, which are only scored."
        data = data.after(" ".join([step, *own.steps]), external=data.external | {name: own})
        data = data.warned(*(f"The external set '{name}': {each}" for each in own.warnings))
    return data


def load_scored(
    source: Source,
    classes: Sequence[str],
    multilabel: bool,
    preprocessing: Mapping[str, Any],
    seen: Seen | None,
) -> Dataset:
    """Loads data as a test split, with labels in the order of `classes` and no `seen` image."""
    data = _matched(load_labelled(source, preprocessing), classes, multilabel)
    if seen is None:
        return data.warned(
            "The model does not record its training images, so these were not checked against them."
        )
    test = data.test
    if (copies := np.isin(test.image_digests, seen.images)).all():
        raise InputError("The model was trained or validated on all of these images.")
    if copies.any():
        data = replace(data, test=test.take(np.flatnonzero(~copies))).warned(
            f"{copies.sum():,} of {len(test):,} images, such as '{test.ids[copies][0]}', were left "
            "out, since the model was trained or validated on them."
        )
    if (shared := np.isin(_patients(data.test), seen.patients)).any():
        data = data.warned(
            f"{shared.sum():,} of {len(shared):,} images have a patient or lesion whose name, such "
            f"as '{data.test.groups[shared][0]}', is also in training or validation. Unless the "
            "two sets number their patients apart, that flatters the scores."
        )
    if len(absent := np.array(classes)[data.test.class_counts(len(classes)) == 0]):
        data = data.warned(f"It has no image of {some(absent)}. Means over classes leave that out.")
    return data


def _matched(data: Dataset, classes: Sequence[str], multilabel: bool) -> Dataset:
    own, theirs = (canonical(pd.Series(each, dtype=str)) for each in (classes, data.classes))
    places, labels = pd.Index(own).get_indexer(theirs), data.test.labels
    known = f"The model's classes are {some(classes, 20)}."
    if data.multilabel:
        if not multilabel:
            raise InputError(f"Its images have several labels, and the model gives one. {known}")
        if lacking := [name for place, name in enumerate(classes) if place not in places]:
            raise InputError(f"It does not say which images have {some(lacking)}. {known}")
        labels = labels[:, pd.Index(theirs).get_indexer(own)]
    elif foreign := [data.classes[k] for k in np.unique(labels) if places[k] < 0]:
        raise InputError(
            f"The model does not know {some(foreign)}. {known} The data key `relabel` renames a "
            f"class, or leaves it out, as in `relabel: {{'{foreign[0]}': null}}`."
        )
    else:
        labels = places[labels]
        labels = np.eye(len(classes), dtype=np.int64)[labels] if multilabel else labels
    return replace(data, classes=tuple(classes), test=replace(data.test, labels=labels))


def _near_duplicates(outside: Split, train: Split) -> list[str]:
    mine, theirs = (near_duplicates.thumbnails(split) for split in (outside, train))
    if mine is None or theirs is None:
        return []
    ids = outside.ids[near_duplicates.copies(mine, theirs) >= 0]
    said = f"{len(ids):,} images, such as {some(ids[:1])}, are near-duplicates of training images."
    return [said] * bool(len(ids))


def _patients(split: Split) -> np.ndarray:
    """A hash of each image's patient. It is empty if the image is its own group."""
    names = canonical(pd.Series(split.groups, dtype=str))
    hashes = np.array([hashlib.sha256(name.encode()).hexdigest()[:24] for name in names], "S")
    return np.where(split.groups == split.ids, b"", hashes)
