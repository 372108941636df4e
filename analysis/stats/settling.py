"""What would settle a comparison that is still open, if the gap is as large as it now looks."""

import numpy as np
import pandas as pd

from evenhand.analysis.stats.blocks import Arm, Block
from evenhand.analysis.stats.inference import Estimate
from evenhand.analysis.stats.predictions import Errors
from evenhand.analysis.stats.reversals import visible_gaps

MOST_UNITS = 100  # past this, the two are as good as tied
MOST_IMAGES = 20  # times those of today
FIRST_SEEDS = 5  # where there is one run, and so no measure of the noise


def remedies(
    block: Block, method: str, others: list[str], tests: int, errors: Errors
) -> pd.DataFrame:
    """A row for each of `others`. `more` is `seeds`, `searches`, `images` or `none`, for a tie."""
    arm, rows = block.arms[-1], []
    gaps = block.gaps(arm, method)
    for other in others:
        lead, se, df = gaps.loc[other]
        if arm.unit == "fold":
            more, now, needed = _with_folds(block, arm, (method, other), gaps.loc[other], tests)
        elif np.isnan(se):
            more, now, needed = "seeds", len(arm.units), FIRST_SEEDS
        elif (share := errors.lead_margin(method, other, arm.name) / max(abs(lead), 1e-9)) > 1:
            # No number of runs makes up for the test set. 1.43 turns 50% power into 80%.
            more, now, needed = "images", 1, (1.43 * share) ** 2
        else:
            more, now = "seeds" if arm.unit == "seed" else "searches", len(arm.units)
            units = np.arange(now + 1, MOST_UNITS + 1)
            shrunk = Estimate(units * 0.0, se * np.sqrt(now / units), df + units - now)
            needed = min(units[visible_gaps(shrunk, tests) <= abs(lead)], default=np.inf)
        if needed > (MOST_IMAGES if more == "images" else MOST_UNITS):
            more, needed = "none", np.nan
        rows.append((method, other, lead, more, now, np.ceil(needed)))
    return pd.DataFrame(rows, columns=["method", "other", "lead", "more", "now", "needed"])


def _with_folds(
    block: Block, arm: Arm, methods: tuple[str, str], gap: pd.Series, tests: int
) -> tuple[str, int, float]:
    """More seeds shrink only the noise within a fold. The rest needs more images."""
    lead, se, df = gap
    if se == 0:  # every score is the same
        return "images", 1, np.inf
    visible = float(visible_gaps(Estimate(np.array(0.0), np.array(se), np.array(df)), tests))
    allowed = (lead / visible) ** 2  # the share of today's variance that may remain
    runs = block.runs[block.runs["arm"] == arm.name]
    scores = runs.pivot_table("score", ["fold", "seed"], "method")
    by_fold = (scores[methods[0]] - scores[methods[1]]).groupby("fold")
    runs_per_fold = by_fold.count().max()
    of_seeds = by_fold.var().mean() / runs_per_fold / len(arm.units) * (arm.widening / se) ** 2
    if (room := allowed - (1 - of_seeds)) > 0:
        seeds = int(runs_per_fold // runs["repeat"].nunique())
        return "seeds", seeds, max(seeds + 1, seeds * of_seeds / room)
    return "images", 1, max(2, 1 / max(allowed, 1e-9))
