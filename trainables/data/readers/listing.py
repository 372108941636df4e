"""What a reader found: one row for each image, with whatever is wrong with it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from evenhand.trainables.data.readers.readings import Reading

COLUMNS = (
    "name",  # the image, as the user wrote it
    "where",  # the line that names it, which is also the row's key in the listing's table
    "file",  # the image's name in the tree or the .npz; empty if not found
    "label",  # text; with indicator columns, a 0 or 1 for each
    "clean",  # the reference label, where `label` is noisy
    "split",  # train, val or test; empty if none is given
    "group",
    "problem",  # why the row can't be used; empty if it can
    "detail",
)
EXAMPLES = 3
CLASSES_SHOWN = 50
AND = "\ue000"  # joins the labels of one image; no label holds this character


@dataclass
class Listing:
    rows: pd.DataFrame
    indicators: list[str] = field(default_factory=list)  # names of 0/1 label columns, if several
    steps: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    guessed_labels: bool = False  # true if the user did not name the label columns
    several: bool = False  # true if labels may be lists, joined by AND
    table: pd.DataFrame | None = None  # all columns of the label table, indexed by `where`
    keys: dict[str, Any] = field(default_factory=dict)  # data keys that state what was chosen

    def take(self, *readings: Reading) -> None:
        for reading in readings:
            self.keys |= reading.keys
            self.steps += [reading.step] if reading.step else []
            self.warnings += [reading.warning] if reading.warning else []

    def drop(self, unwanted: Any) -> None:
        self.rows = self.rows[~unwanted].reset_index(drop=True)

    def class_counts(self, chosen: Any = slice(None)) -> Counter[str]:
        """The images of each class among the chosen rows. Those of none count under ''."""
        rows = self.rows[chosen]
        images = rows["file"].where(rows["file"] != "", rows["name"])
        counts: Counter[str] = Counter()
        for label, count in images.groupby(rows["label"]).nunique().items():
            if self.indicators:
                names = [n for n, bit in zip(self.indicators, label, strict=False) if bit == "1"]
            else:
                names = list(filter(None, label.split(AND)))
            counts.update(dict.fromkeys(names or [""], count))
        return counts

    def by_class(self, chosen: Any) -> str:
        """Such as "5 of 10 'mass', 2 without a class", the largest shares first."""
        part, whole = self.class_counts(chosen), self.class_counts()
        names = sorted(part, key=lambda name: (not name, -part[name] / whole[name]))
        counts = [
            f"{part[n]:,} of {whole[n]:,} '{n}'" if n else f"{part[n]:,} without a class"
            for n in names
        ]
        more = len(counts) - CLASSES_SHOWN
        return ", ".join(counts[:CLASSES_SHOWN]) + (f" and {more} more classes" if more > 0 else "")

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
