"""Proposes the column that names a table's images, and tells a header from a row of data.

Bare numbers fit numbered files by chance, so they are trusted least.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from evenhand.trainables.data.readers.files.formats import is_image, without_suffix
from evenhand.trainables.data.readers.files.matching import ADDRESS, Matcher, plain_number
from evenhand.trainables.data.readers.readings import Reading
from evenhand.trainables.data.readers.tables import columns
from evenhand.trainables.errors import some

PICTURE = r"(image|img|file|photo|picture)(id|name|file|filename|path|filepath)?|path"
IMAGE = rf"{PICTURE}|id|name|"
ROW_NUMBER = r"unnamed:?\d+|index|idx|row(id|no|number)?|#|n|no|nr|s[rl]?no|serial(no|number)?"
RENDERING = r".*(mask|seg|thumb|preview|overlay|roi|crop).*"
ORIGIN = r".*(url|link|orig|source|old).*"
SAMPLE_ROWS = 300


class Folders:
    """The folders that hold images, for tables with a row for each study."""

    def __init__(self, images: Sequence[str]) -> None:
        self._images = images

    @cached_property
    def matcher(self) -> Matcher:
        paths = (folder.split("/") for folder in {f.rpartition("/")[0] for f in self._images})
        above = {"/".join(path[: i + 1]) for path in paths for i in range(len(path))}
        return Matcher(sorted(above - {""}))

    def inside(self, folder: str) -> Sequence[str]:
        start, end = (bisect_left(self._images, folder + mark) for mark in "/0")  # 0 follows /
        return self._images[start:end]


def is_data(row: list[str], below: list[list[str]], files: Matcher, folders: Folders) -> bool:
    """Whether the row is like those below it, in the column that names their images."""
    # A data frame's default header, unless the rows below count on from it.
    default = [str(i) for i in range(len(row))]
    if row == ["", *default[:-1]] or (row == default and not (below and below[0][0] == "1")):
        return False
    cells = [[other[i] for other in below if other[i:] and other[i]] for i in range(len(row))]
    # A word above numbers is a header.
    if any(
        c and not _is_number(c) and _mostly(map(_is_number, under)) and _is_word(c)
        for c, under in zip(row, cells, strict=True)
    ):
        return False
    for cell, under in zip(row, cells, strict=True):
        if not cell or 3 * len(set(under)) < len(under):
            continue
        for matcher in (files, folders.matcher):
            if not _mostly(bool(matcher.find(other)) for other in under[:20]):
                continue
            shape = re.sub(r"\d+", "0", cell)
            alike = shape != cell or "0" in shape
            alike = alike and _mostly(re.sub(r"\d+", "0", other) == shape for other in under)
            named_so = re.fullmatch(IMAGE, re.sub(r"[ _.-]", "", cell.lower()))
            if (matcher.find(cell) and not named_so) or alike or (is_image(cell) and len(row) > 1):
                return True
    return False


def _is_word(cell: str) -> bool:
    return cell.lower() not in ("na", "n/a", "nan", "null", "none", "?", "-")


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d+([.,]\d+)?([eE][+-]?\d+)?", cell))


def _mostly(facts: Iterable[bool]) -> bool:
    found = list(facts)
    return 2 * sum(found) > len(found)


def image_readings(
    table: pd.DataFrame, files: Matcher, folders: Folders, title: str, place: str
) -> tuple[list[Reading], str]:
    """The readings, and the doubt to state if there is not just one."""
    sample = table.iloc[:: max(1, len(table) // SAMPLE_ROWS)]
    found = {c: [tuple(files.find(cell)) for cell in sample[c]] for c in table.columns}
    counts = {column: len(set(filter(None, matches))) for column, matches in found.items()}
    bare = [c for c in table.columns if columns.numbers(sample[c]) is not None]
    # Numbers that few values make up are classes or flags.
    counts |= {c: 0 for c in bare if sample[c].nunique() <= min(4, len(sample) / 3)}
    fitting = [c for c, count in counts.items() if 2 * count > max(counts.values())]
    naming = [c for c in _file_columns(sample) if c not in bare]

    # Files' names outrank numbers that lead to other files.
    written = [c for c in naming if c in fitting and c not in columns.named(table, ORIGIN)]
    outranked = [
        c
        for c in bare
        if any(found[c] != found[other] and counts[other] >= 0.9 * counts[c] for other in written)
    ]
    fitting = [c for c in fitting if c not in outranked]
    fitting = columns.named(table[fitting], IMAGE) or fitting
    if any(found[column] != found[fitting[0]] for column in fitting):
        each = [Reading({"image_column": c}, columns.such_as(table[c])) for c in fitting]
        together = Reading({"image_column": fitting}, "if each row has several images")
        return [*each, together], f"Several columns of {title} name images: {some(fitting)}."
    best = fitting[0] if fitting else None
    if best is not None and best not in bare:
        return [_per("image", best)], ""

    lost = [
        c
        for c in naming
        if best is None or not _agree(sample[c], sample[best], found[c], found[best])
    ]
    blocking = [c for c in lost if c not in columns.named(table, ORIGIN)]
    studies = _folder_readings(
        sample, folders, best, found[best] if best else [], counts.get(best or "", 0)
    )
    if studies and not any(_mostly(map(is_image, sample[c])) for c in blocking):
        return studies, f"The cells of {title} fit both folders and images."
    if best is None or blocking:
        return _not_found(sample, blocking or lost, found, best, title, place)
    return _numbered(table, best, files, lost, title)


def folders_meant(cells: pd.Series, files: Matcher, folders: Folders) -> list[Reading]:
    """The readings of a column that the user named."""
    sample = cells.iloc[:: max(1, len(cells) // SAMPLE_ROWS)]
    found, column = [tuple(files.find(cell)) for cell in sample], str(cells.name)
    if any(found) and columns.numbers(sample) is None:
        return [_per("image", column)]
    best = column if any(found) else None
    studies = _folder_readings(
        sample.to_frame(), folders, best, found, len(set(filter(None, found)))
    )
    return studies or [_per("image", column)]


def _per(kind: str, column: str, **more: Any) -> Reading:
    keys = {"image_column": column} | ({"row_per": kind} if kind == "folder" else {})
    return Reading(keys, **more)


def _file_columns(sample: pd.DataFrame) -> list[str]:
    """The columns that are meant to name the images, whether or not those are found."""
    usual, renderings = columns.named(sample, PICTURE), columns.named(sample, RENDERING)
    return [
        c
        for c in sample.columns
        if c not in renderings and sample[c].any()
        if c in usual or _mostly(is_image(ADDRESS.sub("", cell)) for cell in sample[c])
    ]


def _agree(cells: pd.Series, numbers: pd.Series, found: list, by_number: list) -> bool:
    """Whether the cells name the same files as the numbers, or end in those numbers."""
    ends = (re.findall(r"\d+", without_suffix(cell))[-1:] or [""] for cell in cells)
    same = (plain_number(end[0]) == plain_number(n) for end, n in zip(ends, numbers, strict=True))
    return found == by_number or all(same)


def _folder_readings(
    sample: pd.DataFrame, folders: Folders, best: str | None, found: list, count: int
) -> list[Reading]:
    """`best` is a column of numbers that fit `count` different files: `found`, row by row."""
    readings = []
    for column in sample.drop(columns=columns.named(sample, columns.LABEL)):
        if sample[column].nunique() < (0.9 if best and 2 * count > len(sample) else 0.3) * len(
            sample
        ):
            continue
        places = [folders.matcher.find(cell) for cell in sample[column]]
        if _mostly(map(bool, places)):
            readings.append((column, places))
    if len(readings) > 1:  # as with files, names outrank numbers
        readings = [r for r in readings if columns.numbers(sample[r[0]]) is None] or readings
    offers = [_per("folder", c, when="if each row labels a folder's images") for c, _ in readings]
    if not readings or best is None or not _mostly(len(files) == 1 for files in found):
        return offers
    pairs = zip(found, readings[0][1], strict=True)
    if _mostly(bool(f and p and f[0].startswith(f"{p[0]}/")) for f, p in pairs):
        return []
    if 2 * count <= len(sample):
        return offers
    return [*offers, Reading({"image_column": best, "row_per": "image"}, "if it labels one image")]


def _not_found(
    sample: pd.DataFrame, lost: list[str], found: dict, best: str | None, title: str, place: str
) -> tuple[list[Reading], str]:
    if lost:
        cells = [c for c, files in zip(sample[lost[0]], found[lost[0]], strict=True) if not files]
        cell = next(filter(None, cells), sample[lost[0]].iloc[0])
        doubt = f"'{lost[0]}' of {title} names images that are not in {place}, such as '{cell}'."
    else:
        first = ", ".join(f"'{c}': '{sample[c].iloc[0][:60]}'" for c in sample.columns[:8])
        doubt = f"No column of {title} names an image in {place}. Its first row is {first}."
    doubt += " Correct the names, or give the images' folder or zip as `images`."
    if best is None:
        return [], doubt
    doubt += f" The numbers in '{best}' fit some files, but that may be chance."
    return [_per("image", best, when="only if the files are named by them", sure=False)], doubt


def _numbered(
    table: pd.DataFrame, column: str, files: Matcher, origins: list[str], title: str
) -> tuple[list[Reading], str]:
    if column in columns.named(table, PICTURE) or not columns.counts_rows(table[column]):
        return [_per("image", column)], ""
    values = pd.to_numeric(table[column], errors="coerce").dropna()
    first, last = int(values.iloc[0]), int(values.iloc[-1])
    fits = {n: bool(files.find(str(n))) for n in (first - 1, first, last, last + 1)}
    if (fits[last + 1] and not fits[first]) or (fits[first - 1] and not fits[last]):
        doubt = (
            f"'{column}' of {title} counts from {first} to {last}, and the files' numbers are "
            "shifted against that, so each image may get its neighbour's label. Add a column "
            "with the files' names."
        )
        return [_per("image", column, when="only if the numbers are right", sure=False)], doubt
    warning = (
        f"The images were found by '{column}', which only counts the rows of {title}. That is "
        "right only if the files were numbered in the rows' order: then set `image_column`."
    )
    doubtful = bool(origins) or column in columns.named(table, ROW_NUMBER)
    return [_per("image", column, warning=warning * doubtful)], ""
