"""A table as readers see it. The page and the LaTeX files show the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from string import ascii_uppercase

import pandas as pd

from analysis.page.words import MISSING

MAX_MATRIX = 20
MAX_HEAD = 5


@dataclass(frozen=True)
class Table:
    """A column's head is its group's name, which may be empty, and its own."""

    name: str
    title: str
    columns: dict[tuple[str, str], list[str]]
    note: str = ""
    text_columns: int = 1
    shaded: bool = False

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each run of columns in one group, with its length; nothing if there are no groups."""
        runs = [(name, len(list(run))) for name, run in groupby(name for name, _ in self.columns)]
        return runs if any(name for name, _ in runs) else []


def matrix_table(
    name: str, title: str, classes: list[str], shares: list[list[float]], across: str
) -> Iterator[Table]:
    if len(classes) > MAX_MATRIX:
        return
    short = max(map(len, classes)) <= MAX_HEAD
    heads = classes if short else ascii_uppercase[: len(classes)]
    labels = classes if short else [f"{a}: {b}" for a, b in zip(heads, classes, strict=True)]
    columns = {("", "true class"): labels}
    for head, column in zip(heads, zip(*shares, strict=True), strict=True):
        columns[across, head] = [MISSING if pd.isna(x) else f"{100 * x:.0f}" for x in column]
    yield Table(name, title, columns, "Percent of each true class.", shaded=True)
