"""The figure of docs/findings.md: each method's lead over the baseline, in each arm."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from runs import BASELINE, DEEP, HAM, NOISY_HAM, NOISY_PBC, PBC, Runs

from evenhand.analysis.report.drawing import BLUE, GREY, INK, ORANGE

LOOKS: dict[str, dict[str, Any]] = {
    "fixed": {"color": GREY, "marker": "s", "ms": 3},
    "transferred": {"color": ORANGE, "marker": "D", "ms": 2.6},
    "tuned": {"color": BLUE, "marker": "o", "ms": 3.6},
}
COLUMNS = ([PBC], [HAM], [NOISY_PBC, NOISY_HAM, DEEP])


def draw_leads(axes: Axes, runs: Runs) -> None:
    rows = np.arange(len(runs.rivals))
    for nudge, (arm, look) in zip((-0.24, 0, 0.24), LOOKS.items(), strict=True):
        own = 100 * runs.leads.loc[arm].loc[runs.rivals, ["lead", "high"]]
        margin = own["high"] - own["lead"]
        axes.errorbar(own["lead"], rows + nudge, xerr=margin, ls="", elinewidth=0.8, **look)
    axes.axvline(0, color=INK, lw=0.8)
    axes.set_yticks(rows, runs.rivals, size=8)
    axes.set_yticks(rows - 0.5, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(axis="y", which="minor", color="0.88", lw=0.5)
    axes.set(title=runs.title, ylim=(len(rows) - 0.5, -0.5))


def leads_figure() -> Figure:
    figure = Figure((11, 8.5), layout="constrained")
    grid = figure.add_gridspec(1, len(COLUMNS))
    for column, tasks in enumerate(COLUMNS):
        part = figure.add_subfigure(grid[column])
        heights = [len(runs.rivals) for runs in tasks]
        panels = part.subplots(len(tasks), height_ratios=heights, squeeze=False)[:, 0]
        for axes, runs in zip(panels, tasks, strict=True):
            draw_leads(axes, runs)
        panels[-1].set_xlabel(f"lead over {BASELINE}, in points")
    figure.legend(
        [Line2D([], [], **look) for look in LOOKS.values()],
        LOOKS,
        loc="outside upper center",
        ncols=len(LOOKS),
    )
    return figure
