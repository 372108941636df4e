"""What a reader found: one row for each image, with whatever is wrong with it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

COLUMNS = (
    "name",  # the image, as the user wrote it
    "where",  # the line that names it, for messages
    "file",  # the image's name in the tree or the .npz; empty if not found
    "label",  # text; with indicator columns, a 0 or 1 for each
    "clean",  # the reference label, where `label` is noisy
    "split",  # train, val or test; empty if none is given
    "group",
    "problem",  # why the row can't be used; empty if it can
    "detail",
)
EXAMPLES = 3


@dataclass
class Listing:
    rows: pd.DataFrame
    indicators: list[str] = field(default_factory=list)  # names of 0/1 label columns, if several
    steps: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    guessed_labels: bool = False  # true if the user did not name the label columns

    def flag(self, bad: Any, problem: str, detail: Any = "") -> None:
        """Marks rows as bad. A row keeps its first problem."""
        bad = bad & (self.rows["problem"] == "")
        self.rows["problem"] = self.rows["problem"].mask(bad, problem)
        self.rows["detail"] = self.rows["detail"].mask(bad, detail)

    def locate(self, matches: Iterable[list[str]]) -> None:
        """Takes the files that fit each row's name."""
        found = [
            (m[0] if len(m) == 1 else "", " or ".join(m[:2]) if m[1:] else "") for m in matches
        ]
        located = pd.DataFrame(found, columns=["file", "rivals"], index=self.rows.index, dtype=str)
        self.rows["file"] = located["file"]
        self.flag(located["rivals"] != "", "name that fits several files", located["rivals"])
        self.flag(located["file"] == "", "missing image")

    def problems(self) -> list[str]:
        """For each kind: how many, and the first few."""
        lines = []
        for problem, rows in self.rows[self.rows["problem"] != ""].groupby("problem"):
            first = rows[["where", "name", "detail"]].head(EXAMPLES).to_numpy()
            examples = [
                f"{where} '{name}'".lstrip() + (f" ({detail})" if detail else "")
                for where, name, detail in first
            ]
            more = ", …" if len(rows) > EXAMPLES else ""
            lines.append(f"{len(rows):,} × {problem}: {', '.join(examples)}{more}")
        return lines


def new_rows(**columns: Any) -> pd.DataFrame:
    rows = pd.DataFrame({key: list(values) for key, values in columns.items()}, dtype=str)
    return rows.assign(**{key: "" for key in COLUMNS if key not in columns})


def some(names: Iterable[str], most: int = 8) -> str:
    listed = [f"'{name}'" for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if listed[most:] else "")
