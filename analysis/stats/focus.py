"""Does one method, the focus, beat each of the others?"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from evenhand.analysis.stats.blocks import Block
from evenhand.analysis.stats.inference import ALPHA, Estimate

ALL_TASKS = "all tasks"


def leads(block: Block, focus: str | None, ablations: Collection[str]) -> pd.DataFrame:
    """A row for each arm and other method, which is a `rival` or an `ablation` of the focus."""
    if focus is None or focus not in set(block.methods) or not block.arms:
        return pd.DataFrame()
    gaps = {arm.name: block.gaps(arm, focus).assign(alpha=arm.pairs.alpha) for arm in block.arms}
    table = pd.concat(gaps, names=["arm", "other"]).reset_index()
    role = np.where(table["other"].isin(ablations), "ablation", "rival")
    credible = {
        (a.name, m): ok for a in block.arms for m, ok in zip(a.methods, a.informative, strict=True)
    }
    in_front = zip(table["arm"], table["other"].where(table["lead"] < 0, focus), strict=True)
    table = table.assign(role=role, credible=[credible[each] for each in in_front])
    return _tested(table) if len(table) else pd.DataFrame()


def across_tasks(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The mean lead over the tasks that have both methods. `tables` name their task and backbone.

    The tasks are taken as given. One task's backbones share its images, and tasks often share a
    test set, so those errors are averaged as if they moved together.
    """
    if len(tables) < 2:
        return pd.DataFrame()
    keys = ["arm", "other", "role"]
    together = {"lead": "mean", "se": lambda se: se.mean(skipna=False), "df": "min"}
    together |= {"test": "mean", "alpha": "min", "credible": "any"}
    by_task = pd.concat(tables).groupby([*keys, "task"], sort=False).agg(together)
    rows = []
    for key, own in by_task.groupby(keys, sort=False):
        variances = own["se"].to_numpy(float) ** 2
        df = variances.sum() ** 2 / max((variances**2 / own["df"].to_numpy(float)).sum(), 1e-300)
        se = np.sqrt(variances.sum()) / len(own)
        figures = {"lead": own["lead"].mean(), "se": se, "df": df or np.nan, "tasks": len(own)}
        figures |= own.agg(
            {name: together[name] for name in ("test", "alpha", "credible")}
        ).to_dict()
        rows.append(dict(zip(keys, key, strict=True)) | figures)
    return _tested(pd.DataFrame(rows)).assign(task=ALL_TASKS, backbone="")


def _tested(table: pd.DataFrame) -> pd.DataFrame:
    """`p_adjusted` allows for the number of methods, as the interval does."""
    value, se, df, test, alpha = table[["lead", "se", "df", "test", "alpha"]].to_numpy(float).T
    lead = Estimate(value, se, df, test, alpha, table["credible"].to_numpy(bool))
    tested = {"low": lead.value - lead.margin, "high": lead.value + lead.margin, "p": lead.p}
    tested |= {"p_adjusted": np.minimum(1, lead.p * ALPHA / alpha), "clear": lead.clear}
    table, first = table.assign(**tested), ["other", "role", "arm", "lead", *tested]
    return table[[*first, *table.columns.drop([*first, "margin"], errors="ignore")]]
