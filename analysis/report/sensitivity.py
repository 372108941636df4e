"""The page's section on a sweep over a method's own parameter."""

import pandas as pd
from matplotlib.axes import Axes

from evenhand.analysis.report.drawing import GREY, Album, Plot, add_legend, curve_styles, short
from evenhand.analysis.report.panel import Panel
from evenhand.analysis.report.table import Table
from evenhand.analysis.report.words import listed, percent, score_name, with_margin
from evenhand.analysis.stats.findings import Findings

CAPTION = "Validation scores with 95% intervals. No test image was scored."


def panel(found: Findings, album: Album) -> Panel:
    table = found.sensitivity
    name = table["parameter"].iloc[0]
    said, columns = [], {("", name): list(dict.fromkeys(table["value"]))}
    for method, own in table.groupby("method", sort=False):
        best, worst = own.loc[own["mean"].idxmax()], own.loc[own["mean"].idxmin()]
        said.append(
            f"{method} scores from {percent(worst['mean'])}% at {name} {worst['value']} to "
            f"{percent(best['mean'])}% at {best['value']}. Its {found.last.name} arm used "
            f"{own['used'].iloc[0]}."
        )
        if len(broken := own.loc[own["diverged"] > 0, "value"]):
            said.append(f"Some of its runs diverged at {listed(broken)}.")
        shown = {r.value: with_margin(percent(r.mean), r.high - r.mean) for r in own.itertuples()}
        columns["", str(method)] = [shown.get(value, "failed") for value in columns["", name]]
    said.append(
        f"All else was held as in each repeat's {found.last.name} arm. These are scores on the "
        "validation images, which the search also used, so they rank nothing."
    )
    note = f"Validation {score_name(found.metric)} in percent, ± half its 95% interval."
    tables = [Table("sensitivity", f"Sensitivity to {name}", columns, note)]
    return Panel(found.block.title, [said], tables, [album.add(found)], CAPTION)


def sensitivity(found: Findings, ax: Axes) -> None:
    """The validation score at each value of a method's own parameter."""
    table = found.sensitivity
    labels = list(dict.fromkeys(table["value"]))
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
    numeric = numbers.notna().all()
    place = dict(zip(labels, numbers if numeric else range(len(labels)), strict=True))
    styles = curve_styles(list(dict.fromkeys(table["method"])))
    for name, own in table.assign(x=table["value"].map(place)).sort_values("x").groupby("method"):
        look = styles.get(str(name), {"color": GREY})
        ax.plot(own["x"], 100 * own["mean"], **look)
        ax.vlines(own["x"], 100 * own["low"], 100 * own["high"], look["color"], alpha=0.6)
    if not numeric:
        ax.set_xticks(range(len(labels)), list(map(short, labels)))
    elif numbers.max() > 30 * numbers.min() > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel=table["parameter"].iloc[0], ylabel="validation score (%)")
    add_legend(ax, styles)


PLOT = Plot(sensitivity, lambda found: len(found.sensitivity) > 0)
