"""The page's section on what an imbalanced validation split costs."""

from collections.abc import Iterator

import pandas as pd

from analysis.findings import Findings
from analysis.page.panel import Panel
from analysis.page.table import Table, method_column
from analysis.page.words import listed, percent, signed, with_margin
from analysis.sweeps import Series

MEANING = {
    "fixed": "only the choice of the epoch differs",
    "tuned": "the search also chose on that split",
}


def panel(series: Series) -> Panel:
    sentences, tables = list(_splits(series)), []
    for point, losses in series.selection.groupby("point", sort=False):
        sentences += _losses(series, str(point), losses)
        tables.append(_table(series, str(point), losses))
    return Panel(series.name, sentences, tables)


def _splits(series: Series) -> Iterator[str]:
    sizes = [
        f"{label}, {_size(found)}"
        for label, found in series.points.items()
        if "counts" in found.task
    ]
    if sizes:
        yield f"The validation splits: {'; '.join(sizes)}."
    if any(found.task.get("checkpoint") == "last5" for found in series.points.values()):
        yield "Under last5 no epoch is selected, so the split can act only through the search."


def _size(found: Findings) -> str:
    counts = found.task["counts"]["val"]
    return f"{sum(counts):,} images, with {min(counts):,} to {max(counts):,} of a class"


def _losses(series: Series, point: str, losses: pd.DataFrame) -> Iterator[str]:
    for arm, meaning in MEANING.items():
        own = losses[losses["arm"] == arm].set_index("method")
        if own.empty:
            continue
        mean = own["loss"].mean()
        yield (
            f"In the {arm} arm, where {meaning}, the average method "
            f"{'gains' if mean < 0 else 'loses'} {percent(abs(mean))} points "
            f"with the {point} split."
        )
        if len(clear := own[own["low"] > 0]):
            named = (f"{name} ({percent(loss)})" for name, loss in clear["loss"].items())
            yield f"The interval of the loss lies above zero for {listed(named)}."
        elif own["low"].notna().any():
            yield "No method's loss stands clear of noise."
    tuned = losses[losses["arm"] == "tuned"]
    if len(tuned) and series.along["tuned"].arms[0].unit == "seed":
        yield "With one search at each split, a tuned loss includes its luck, and no interval does."


def _table(series: Series, point: str, losses: pd.DataFrame) -> Table:
    columns = {("", "method"): series.order}
    arms = losses["arm"].unique()
    for arm in arms:
        cells = method_column(series.order, losses, arm=arm)
        columns["loss", arm] = cells(lambda r: with_margin(signed(r.loss), r.high - r.loss))
    for arm in dict.fromkeys([arms[0], arms[-1]]):
        cells = method_column(series.order, losses, arm=arm)
        columns[f"regret, {arm}", "balanced"] = cells(lambda r: percent(r.regret_balanced))
        columns[f"regret, {arm}", point] = cells(lambda r: percent(r.regret))
    note = (
        f"In points. Loss: the test score with the balanced split minus that with the {point} one, "
        "± half its paired 95% interval, uncorrected. Regret: how far the selected epoch stays "
        "below the same run's best test epoch."
    )
    return Table("selection", f"The cost of the {point} validation split", columns, note)
