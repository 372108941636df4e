"""What limits the precision of a comparison, and how many repeats a study needs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from evenhand.analysis.manifest import FIRST_REPEATS, MOST_REPEATS
from evenhand.analysis.stats.blocks import Arm, Block
from evenhand.analysis.stats.inference import Estimate

MOST_UNITS = 100
SEEDS_LIMIT = 0.75  # the share of a lead's variance from which more seeds are the cheapest cure


def enough_units(gap: Estimate, now: int, wanted: float, most: int, same_df: bool = False) -> int:
    """The fewest units, up to `most`, that bring the runs' half-width within `wanted`."""
    units = np.arange(now, most + 1)
    df = gap.df + (0 if same_df else units - now)
    halves = Estimate(units * 0.0, gap.se * np.sqrt(now / units), df, alpha=gap.alpha).margin
    return int(min(units[halves <= wanted], default=most))


def needed_repeats(block: Block, baseline: str | None, tie: float) -> int:
    """From the pooled spread of the leads in the first repeats. Who is ahead plays no part."""
    arm = block.arms[-1]
    if arm.unit != "repeat" or len(block.methods) < 2:
        return FIRST_REPEATS
    gaps = block.gaps(arm, baseline or block.methods[0]).dropna(subset="se")
    if gaps.empty:
        return FIRST_REPEATS
    se, test = (np.sqrt(np.mean(gaps[name] ** 2)) for name in ("se", "test"))
    pooled = Estimate(np.array(0.0), se, np.array(gaps["df"].mean()), test, arm.pairs.alpha)
    wanted = max(tie, float(pooled.test_margin))
    return enough_units(pooled, FIRST_REPEATS, wanted, MOST_REPEATS, arm.first_stage is not None)


def remedies(block: Block, method: str, others: list[str], tie: float) -> pd.DataFrame:
    """A row for each of `others`. `more` is `repeats`, `seeds` or `images`."""
    arm, rows = block.arms[-1], []
    gaps = block.gaps(arm, method)
    for other in others:
        lead, se, df, test = gaps.loc[other, ["lead", "se", "df", "test"]].astype(float)
        gap = Estimate(np.array(lead), np.array(se), np.array(df), test, arm.pairs.alpha)
        rows.append((method, other, lead, *_remedy(block, arm, (method, other), gap, tie)))
    return pd.DataFrame(rows, columns=["method", "other", "lead", "more", "now", "needed"])


def _remedy(
    block: Block, arm: Arm, methods: tuple[str, str], gap: Estimate, tie: float
) -> tuple[str, int, float]:
    """Whatever shrinks the larger part of the interval, and how much of it that takes."""
    if arm.unit == "seed" or np.isnan(gap.se):  # seeds cannot measure the luck of a search
        return "repeats", 1, FIRST_REPEATS
    of_runs, of_test = float(replace(gap, test=0.0).margin), float(gap.test_margin)
    aim = tie / np.sqrt(2)  # with both parts this small, the interval is within the margin
    runs = block.runs[block.runs["arm"] == arm.name]
    scores = runs.pivot_table("score", [arm.unit, "seed"], "method")
    by_unit = (scores[methods[0]] - scores[methods[1]]).groupby(arm.unit)
    seeds = by_unit.count().max()
    of_seeds = by_unit.var().mean() / seeds * arm.widening**2 / len(arm.units)
    if of_test >= of_runs:
        return "images", 1, max(2, np.ceil((of_test / aim) ** 2))
    if of_seeds > SEEDS_LIMIT * gap.se**2:
        now = int(seeds // (runs["repeat"].nunique() if arm.unit == "fold" else 1))
        times = min((of_runs / max(aim, of_test)) ** 2, 1 / (1 - SEEDS_LIMIT))
        return "seeds", now, max(now + 1, np.ceil(now * times))
    if arm.unit == "fold":
        return "images", 1, max(2, np.ceil((of_runs / tie) ** 2))
    now = len(arm.units)
    return "repeats", now, max(now + 1, enough_units(gap, now, max(aim, of_test), MOST_UNITS))
