"""The keys of a `data` mapping, and their checks."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from evenhand.trainables.data.readers.scaling import DECODING
from evenhand.trainables.errors import InputError, local_path, unknown

SPLITS = ("train", "val", "test")
MAX_SIZE = 2048
PATH_KEYS = ("path", "labels", "images", "group_table", "monica_splits")
DATA_HOME = "$EVENHAND_DATA"


@dataclass(frozen=True)
class Options:
    """The keys of a task's `data`, where it is a mapping. Most are chosen for you if left out.

    Attributes:
        name: A named data set.
        path: An `.npz`, a table, a folder or a zip. With `name`, the place of that data set's
            files.
        labels: A label table, or one for each split, as in `{train: a.csv, test: b.csv}`.
        images: A folder or a zip, or a list of them. By default it is the table's folder.
        include: Only files that fit these patterns are read.
        exclude: Files that fit these patterns are left out.
        skip_extras: Leaves out masks, thumbnails and a download's copy of itself.
        header: Whether the table's first row names its columns.
        image_column: The column that names the files. Give a list if a row has several images,
            which then form a group.
        row_per: What a row labels: an `image` or a `folder`.
        label_column: The column of the labels, or the list of one-hot or multi-label columns.
        label_separator: Makes a cell such as `Edema;Mass` several labels.
        clean_label_column: For noisy data, reference labels, empty where unknown. Test scores use
            them, and training never does.
        multilabel: Whether an image can have several labels.
        remaining_class: The name of the class of the rows without a 1, or `false`.
        relabel: Replaces labels, as in `{-1: 0}`. `null` leaves a label's images out.
        classes: The classes in their order, or names for the labels 0, 1 and so on.
        class_folder: Which of nested folders is the class: the `first`, by default, or the `last`.
        group_column: The column of the patient or lesion, or `false` for none.
        group_table: A second table, which has the image column and the group column.
        group_pattern: A regular expression that finds the group in an image's path, such as
            `'patient([0-9]+)'`.
        group_header: Whether the groups are the `PatientID` of DICOM headers.
        split_column: The column that holds `train`, `val` and `test`, or `false` for none.
        split_names: What other values of that column mean, as in `{0: train, 1: test}`.
        resplit: Sets the given splits aside, and makes new ones.
        shares: The shares of training, validation and test in a new split, by default `[0.7, 0.1,
            0.2]`.
        balanced_test: The test images of each class, or `true` to cut all to the smallest class.
        monica_splits: The folder of MONICA's split files.
        monica_imbalance: Which ratio to take, if that folder has several.
        size: The side in pixels at which images are decoded.
        channels: 1 for grey, or 3 for colour.
        window: The range of values that becomes 0 to 255, as in `[-1000, 400]`. `stored` takes a
            DICOM file's window, and `own` each image's lowest and highest value.
        decoding: With 1, DICOM and TIFF files are decoded as in release 0.1.0.
        skip_bad: Leaves out bad rows, where they would stop the study.
    """

    name: str | None = None
    path: str | None = None
    labels: str | dict[str, str] | None = None
    images: str | list[str] | None = None
    include: str | list[str] | None = None
    exclude: str | list[str] | None = None
    skip_extras: bool = True
    header: bool | None = None
    image_column: str | list[str] | None = None
    row_per: str | None = None
    label_column: str | list[str] | None = None
    label_separator: str | None = None
    clean_label_column: str | None = None
    multilabel: bool | None = None
    remaining_class: str | bool | None = None
    relabel: dict[str, str | None] | None = None
    classes: list[str] | None = None
    class_folder: str | None = None
    group_column: str | bool | None = None
    group_table: str | None = None
    group_pattern: str | None = None
    group_header: bool | None = None
    split_column: str | bool | None = None
    split_names: dict[str, str] | None = None
    resplit: bool = False
    shares: list[float] | None = None
    balanced_test: bool | int = False
    monica_splits: str | None = None
    monica_imbalance: int | None = None
    size: int | None = None
    channels: int | None = None
    window: list[float] | str | None = None
    decoding: int = DECODING
    skip_bad: bool = False

    @property
    def test_quota(self) -> int:
        """The test images per class that `balanced_test` names; 0 if it names no number."""
        return 0 if self.balanced_test is True else self.balanced_test


@dataclass(frozen=True)
class OnlyScored(Options):
    """For data that is not split, and is decoded as a model's training images were."""

    like: Mapping[str, Any] = field(default_factory=dict)


def as_list(value: Any) -> list[str]:
    if isinstance(value, list):
        return [str(item) for item in value]
    return [value] if value else []


def _text(value: Any) -> bool:
    return isinstance(value, str) and value != ""


def _texts(value: Any) -> bool:
    return isinstance(value, list) and len(set(map(str, value))) == len(value) > 0


def _whole(value: Any, highest: float = math.inf) -> bool:
    return type(value) is int and 1 <= value <= highest


def _numbers(value: Any, count: int) -> bool:
    return (
        isinstance(value, list)
        and len(value) == count
        and all(type(item) in (int, float) and math.isfinite(item) for item in value)
    )


def _tables(value: Any) -> bool:
    if not isinstance(value, dict):
        return _text(value)
    return "train" in value and set(value) <= set(SPLITS) and all(map(_text, value.values()))


def _pattern(value: Any) -> bool:
    try:
        return _text(value) and re.compile(value).groups <= 1
    except re.error:
        return False


def _renaming(value: Any) -> bool:
    plain = str | int | float | None
    return isinstance(value, dict) and all(isinstance(v, plain) and v != "" for v in value.values())


Rule = tuple[Callable[[Any], bool], str]
FLAG: Rule = (lambda v: isinstance(v, bool), "true or false")
NAMES: Rule = (lambda v: _text(v) or _texts(v), "a name, or a list of different names")
PATTERNS: Rule = (
    lambda v: _text(v) or (isinstance(v, list) and all(map(_text, v))),
    "a pattern such as '*_mask.png', or a list of them",
)
COLUMN: Rule = (lambda v: v is False or _text(v), "a column's name, or false")
RULES: dict[str, Rule] = {
    "labels": (_tables, "a table, or a mapping of train, val and test to tables"),
    "images": (
        lambda v: _text(v) or (_texts(v) and all(map(_text, v))),
        "a folder or a zip, or a list of them",
    ),
    "include": PATTERNS,
    "exclude": PATTERNS,
    "skip_extras": FLAG,
    "header": FLAG,
    "image_column": NAMES,
    "row_per": (lambda v: v in ("image", "folder"), "image or folder"),
    "label_column": NAMES,
    "multilabel": FLAG,
    "remaining_class": (lambda v: v is False or _text(v), "a name for the class, or false"),
    "relabel": (_renaming, "a mapping from labels to other labels or to null, as in {-1: 0}"),
    "classes": (_texts, "a list of different names"),
    "class_folder": (lambda v: v in ("first", "last"), "first or last"),
    "group_column": COLUMN,
    "group_pattern": (_pattern, "a regular expression with at most one pair of brackets"),
    "group_header": FLAG,
    "split_column": COLUMN,
    "split_names": (
        lambda v: isinstance(v, dict) and all(split in SPLITS for split in v.values()),
        "a mapping from the column's values to train, val and test",
    ),
    "resplit": FLAG,
    "shares": (
        lambda v: _numbers(v, 3) and min(v) > 0 and math.isclose(sum(v), 1, abs_tol=0.011),
        "three positive shares that add up to 1, such as [0.7, 0.1, 0.2]",
    ),
    "balanced_test": (lambda v: isinstance(v, bool) or _whole(v), "true, or images per class"),
    "monica_imbalance": (_whole, "a whole number such as 100"),
    "size": (lambda v: _whole(v, MAX_SIZE), f"a whole number of pixels, at most {MAX_SIZE}"),
    "channels": (lambda v: _whole(v) and v in (1, 3), "1 or 3"),
    "window": (
        lambda v: v in ("stored", "own") or (_numbers(v, 2) and v[0] < v[1]),
        "[lowest, highest], stored or own",
    ),
    "decoding": (lambda v: _whole(v, DECODING), f"a whole number from 1 to {DECODING}"),
    "skip_bad": FLAG,
}


def checked(source: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """The mapping as plain values, with absolute paths."""
    keys = [key.name for key in fields(Options)]
    result = {}
    for key, given in source.items():
        if key not in keys:
            raise unknown("data key", key, keys)
        if given is None:
            continue
        value = _each(given, lambda item: str(item) if isinstance(item, Path) else item)
        valid, wanted = RULES.get(key, (_text, "text"))
        if not valid(value):
            raise InputError(f"The data key '{key}' must be {wanted}, not {value!r}.")
        if key in ("relabel", "split_names"):  # as text, which is how a study stores them
            value = {_as_text(old) or "": _as_text(new) for old, new in value.items()}
        result[key] = _each(value, lambda p: absolute(p, base)) if key in PATH_KEYS else value
    if not result.keys() & {"name", "path", "labels", "images"}:
        raise InputError("A data mapping needs a `name`, a `path`, `labels` or `images`.")
    return result


def _as_text(value: Any) -> str | None:
    return None if value is None else str(value)


def absolute(path: str, base: Path) -> str:
    """A link keeps its own name, which says what kind of file it is."""
    if Path(path).parts[:1] == (DATA_HOME,):
        home = Path(os.environ.get(DATA_HOME[1:]) or "~/evenhand_data").expanduser()
        path = str(Path(home, *Path(path).parts[1:]).absolute())
    full = base / local_path(path)
    return str(full.parent.resolve() / full.name if full.is_symlink() else full.resolve())


def _each(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: change(item) for key, item in value.items()}
    return [change(item) for item in value] if isinstance(value, list | tuple) else change(value)
