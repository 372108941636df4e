"""Says what would settle each open comparison, and gives the command for it."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from evenhand.analysis.manifest import MOST_REPEATS
from evenhand.analysis.report.panel import Panel
from evenhand.analysis.report.table import Table
from evenhand.analysis.report.words import MISSING, counted, signed
from evenhand.analysis.stats.findings import Findings

FLAGS = {"seeds": "--seeds {}", "repeats": "--set search.repeats={}"}
SHOWN = 12


def command(folder: Path, flags: str) -> str:
    study, out = (shlex.quote(str(path)) for path in (folder / "study.yaml", folder))
    return f"evenhand run --study {study} --out {out} {flags}"


def next_step(found: list[Findings], folder: Path) -> tuple[str, str | None] | None:
    """The one step that settles the most, if any comparison is open."""
    tables = [each.to_settle for each in found if len(each.to_settle)]
    if not tables:
        return None
    table = pd.concat(tables)
    more = table["more"].mode().iloc[0]
    own = table.loc[table["more"] == more, "needed"]
    which = f"the {counted(len(table), 'open comparison')}".replace("the 1 ", "the ")
    which = which if len(own) == len(table) else f"{len(own)} of {which}"
    if more == "images":
        return (
            f"More runs would not settle {which}: that takes about {own.min():.0f} times as many "
            f"{_images(found[0])}."
        ), None
    needed = int(min(own.median(), max(MOST_REPEATS, 2 * table["now"].max())))
    advice = f"The noise between {more} limits {which}, so run more {more}"
    if not found[0].study.manifest.cells:
        return f"{advice}.", None
    return f"{advice}:", command(folder, FLAGS[more].format(needed))


def lines(found: Findings, folder: Path) -> Iterator[str]:
    """For the terminal."""
    for row in found.to_settle.head(SHOWN).itertuples():
        how = _flags(row)
        yield (
            f"{row.method} against {row.other} ({signed(row.lead)} points): {_remedy(found, row)}"
            + (f". {command(folder, how)}" if how else ".")
        )


def panel(found: Findings) -> Panel:
    rows = list(found.to_settle.itertuples())
    columns = {
        ("", "comparison"): [f"{row.method} against {row.other}" for row in rows],
        ("", "what would settle it"): [_remedy(found, row) for row in rows],
    }
    note = (
        "Each row names the larger source of the interval's width, and about how much more of it "
        "would bring the interval near the tie margin."
    )
    if found.cells:
        columns["", "flag"] = [_flags(row) or MISSING for row in rows]
        note += f" In the study's folder, add the flag to: {command(Path(), '').strip()}"
    texts = len(columns)
    columns["", "lead in points"] = [signed(row.lead) for row in rows]
    table = Table("to_settle", "Open comparisons", columns, note, texts)
    return Panel(found.block.title, [], [table])


def _remedy(found: Findings, row: Any) -> str:
    if row.more == "images":
        return f"about {row.needed:.0f} times as many {_images(found)}"
    return f"about {row.needed:.0f} {row.more}, in place of {row.now}"


def _flags(row: Any) -> str | None:
    return FLAGS[row.more].format(int(row.needed)) if row.more in FLAGS else None


def _images(found: Findings) -> str:
    return "images" if found.last.unit == "fold" else "test images"
