"""What the search did: budget curves, and which hyperparameters mattered."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from analysis.errors import AnalysisError
from analysis.folder import compute_seconds
from analysis.inference import kendall_tau, ranks

SETTLED_TAU = 0.8
MIN_TRIALS = 8
EDGE = 0.05


def budget_curves(trials: pd.DataFrame) -> pd.DataFrame:
    """The best validation score and the compute after so many trials, averaged over repeats."""
    if trials.empty:
        return pd.DataFrame()
    trials = trials.assign(best=_winnable(trials), seconds=compute_seconds(trials))
    wide = trials.pivot_table(["best", "seconds"], "trial", ["method", "repeat"], dropna=False)
    # A search that stopped early keeps its best, but only the trials that ran get a row.
    so_far = {"best": wide["best"].cummax().ffill(), "seconds": wide["seconds"].cumsum().ffill()}
    curves = pd.DataFrame(
        {name: table.T.groupby("method").mean().stack() for name, table in so_far.items()}
    )
    ran = pd.MultiIndex.from_frame(trials[["method", "trial"]]).unique().sort_values()
    curves = curves.reindex(ran).reset_index()
    return curves.assign(trials=curves["trial"] + 1)[["method", "trials", "best", "seconds"]]


def settled_after(curves: pd.DataFrame) -> int | None:
    """The number of trials from which the leader and, nearly, the order stayed as they ended."""
    if curves.empty:
        return None
    wide = curves.pivot(index="trials", columns="method", values="best").ffill()
    best = wide.dropna(axis=1, how="all").to_numpy(float)
    if min(best.shape) < 2:
        return None
    same_leader = ((ranks(best) == 1) == (ranks(best[-1]) == 1)).all(1)
    moving = np.flatnonzero(~same_leader | (kendall_tau(best, best[-1]) < SETTLED_TAU))
    return int(wide.index[moving[-1] + 1 if len(moving) else 0])


def hyperparameters(trials: pd.DataFrame, cells: Mapping[str, dict[str, Any]]) -> pd.DataFrame:
    """For each searched value: its importance, the first repeat's winner, and any edge it hit."""
    rows = []
    trials = trials.assign(objective=_winnable(trials)).sort_values(["repeat", "trial"])
    for method, own in trials.groupby("method"):
        if own["objective"].isna().all():
            continue
        cell = cells.get(method, {})
        parent = cells.get(cell["parent"], {}) if cell.get("shared") else {}
        space = (parent.get("space") or {}) | (cell.get("space") or {})
        params = [_parse(text) for text in own["params"]]
        objective, repeat = own["objective"].to_numpy(float), own["repeat"].to_numpy()
        winners = [
            params[np.nanargmax(np.where(repeat == number, objective, np.nan))]
            for number in np.unique(repeat[np.isfinite(objective)])
        ]
        for name in winners[0]:
            edges = {edge(winner.get(name), space.get(name, {})) for winner in winners} - {""}
            values = [json.dumps(trial.get(name)) for trial in params]
            rows.append(
                {
                    "method": method,
                    "parameter": name,
                    "best": winners[0][name],
                    "edge": " and ".join(sorted(edges)),
                    "importance": importance(values, objective),
                }
            )
    return pd.DataFrame(rows, dtype=object).astype({"importance": float} if rows else {})


def importance(values: list[str], objective: np.ndarray) -> float:
    """The adjusted R² of the objective's ranks on one parameter's values, which are JSON.

    The fit is a parabola in the values' ranks, since a learning rate is bad at both ends, or a
    mean for each choice. A trial that could not win counts as the worst.
    """
    target = rankdata(np.nan_to_num(objective, nan=-np.inf))
    if len(values) < MIN_TRIALS or len(set(values)) < 2 or not target.var():
        return np.nan
    try:
        design = np.vander(rankdata([float(value) for value in values]) / len(values), 3)
    except ValueError:
        design = np.equal.outer(values, sorted(set(values))).astype(float)
    fit, _, terms, _ = np.linalg.lstsq(design, target)
    if terms == len(target):
        return np.nan
    unexplained = ((target - design @ fit) ** 2).sum() / (len(target) - terms)
    return max(0.0, 1 - unexplained / target.var(ddof=1))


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


def _winnable(trials: pd.DataFrame) -> pd.Series:
    return trials["objective"].where(trials["status"] == "ok").astype(float)


def _parse(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text or "{}"))
    except (ValueError, TypeError):
        raise AnalysisError(f"trials.csv has params that are not a JSON object: {text}") from None
