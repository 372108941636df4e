"""Which hyperparameters mattered, and which ended at the edge of their range."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from evenhand.analysis.errors import AnalysisError
from evenhand.analysis.manifest import CellRecord
from evenhand.analysis.stats.search import selected, winnable

MIN_TRIALS = 8
EDGE = 0.05
TREES = 16


def hyperparameters(trials: pd.DataFrame, cells: Mapping[str, CellRecord]) -> pd.DataFrame:
    """For each searched value: its importance, the first repeat's winner, and any edge it hit."""
    rows, winners = [], selected(trials)
    for method, own in trials.groupby("method"):
        if best := [_parse(text) for text in winners.loc[winners["method"] == method, "params"]]:
            at_edge = edges(best, cells.get(str(method)))
            shares = importances([_parse(text) for text in own["params"]], winnable(own))
            rows += [
                {"method": method, "parameter": name, "best": value}
                | {"edge": at_edge.get(name, ""), "importance": shares.get(name, np.nan)}
                for name, value in best[0].items()
            ]
    return pd.DataFrame(rows, dtype=object).astype({"importance": float} if rows else {})


def winners_at_edges(
    trials: pd.DataFrame, cells: Mapping[str, CellRecord]
) -> dict[str, dict[str, str]]:
    return {
        str(method): edges([_parse(text) for text in own["params"]], cells.get(str(method)))
        for method, own in selected(trials).groupby("method")
    }


def edges(winners: list[dict[str, Any]], cell: CellRecord | None) -> dict[str, str]:
    """The parameters that lie at one end of their range in most of the repeats."""
    if cell is None:
        return {}
    found, fixed = {}, cell.recipe.get("optimizer")
    for name, bounds in cell.space.items():
        # The recipe's recorded ranges are those of the fixed optimizer.
        alike = [
            w for w in winners if name not in cell.recipe or w.get("optimizer", fixed) == fixed
        ]
        published = (cell.recipe | cell.fixed).get(name)
        ends = Counter(edge(w.get(name), bounds) for w in alike if w.get(name) != published)
        if name == "weight_decay" or bounds.get("zero") or bounds.get("low") == 0:
            del ends["lower"]  # that end is as good as 0, so nothing lies beyond it
        if often := [end for end in ("lower", "upper") if ends[end] > len(winners) / 2]:
            found[name] = " and ".join(often)
    return found


def importances(params: list[dict[str, Any]], objective: pd.Series) -> dict[str, float]:
    """Optuna's fANOVA, on ranks. A trial that could not win counts as the worst."""
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

    target = rankdata(objective.fillna(-np.inf))
    columns: dict[str, Any] = {}
    shown: dict[str, BaseDistribution] = {}
    for name in params[0]:
        values = [trial.get(name) for trial in params]
        if len(distinct := set(map(str, values))) < 2:
            continue
        if all(type(value) in (int, float) for value in values):
            columns[name], shown[name] = rankdata(values), FloatDistribution(1, len(values))
        else:
            columns[name], shown[name] = map(str, values), CategoricalDistribution(sorted(distinct))
    if len(params) < MIN_TRIALS or not columns or not target.var():
        return {}
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize")
    for value, *row in zip(target, *columns.values(), strict=True):
        told = dict(zip(columns, row, strict=True))
        study.add_trial(optuna.trial.create_trial(params=told, distributions=shown, value=value))
    evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=TREES, seed=0)
    try:
        return optuna.importance.get_param_importances(study, evaluator=evaluator)
    except RuntimeError:  # no tree found a split
        return {}


def edge(value: Any, bounds: Mapping[str, Any]) -> str:
    """The end of its range that a value is at or past, if any. Nothing lies below 0."""
    if "low" not in bounds or not isinstance(value, int | float) or value == 0:
        return ""
    points = np.array([bounds["low"], value, bounds["high"]], dtype=float)
    if bounds.get("scale") == "near_one":
        points = -np.log(np.maximum(1 - points, np.finfo(float).tiny))
    elif bounds.get("log"):
        points = np.log(points)
    low, point, high = points
    margin = EDGE * (high - low)
    return "lower" if point < low + margin else "upper" if point > high - margin else ""


def _parse(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text or "{}"))
    except (ValueError, TypeError):
        raise AnalysisError(f"trials.csv has params that are not a JSON object: {text}") from None
