"""A table as readers see it. The page and the LaTeX files show the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from analysis.page.words import MISSING

MAX_MATRIX = 20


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
    columns = {("", "true class"): [f"{i}. {label}" for i, label in enumerate(classes, 1)]}
    for i, column in enumerate(zip(*shares, strict=True), 1):
        columns[across, str(i)] = [MISSING if pd.isna(x) else f"{100 * x:.0f}" for x in column]
    yield Table(name, title, columns, "Percent of each true class.", shaded=True)
