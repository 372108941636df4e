"""Surfaces whose best score is known, each fitted to one cell's real runs in search_runs.csv.

The fit is a smoothing spline, so it is not the search's own kind of model. The sources are:
- `resnet18`: a pretrained ResNet-18 on PBC (Acevedo et al. 2020) and HAM10000 (Tschandl et al.
  2018) at 28 px, at the values that earlier searches tried.
- `tiny`: the built-in backbone on scikit-learn's digits, at Sobol points.
- `hpobench`: HPOBench's tables of MLPs (Eggensperger et al. 2021, Apache-2.0), as means of five
  seeds at batch size 161, depth 2 and width 64.
"""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import RBFInterpolator
from scipy.stats import qmc

from evenhand import Range
from evenhand.search_spaces.defaults import Defaults
from evenhand.studies.migrations import format_1

RATES = {
    "adam": Range(3e-4, 1e-5, 3e-2, "log"),
    "sgd": Range(1e-2, 1e-4, 1, "log"),
    "mlp": Range(1e-3, 1e-5, 1, "log"),
}
DECAY = Range(0, 1e-6, 1e-2, "log")
# The fit tries each pair, and keeps the one that best predicts runs that it has not seen.
SMOOTHINGS, STRETCHES = (1e-4, 1e-3, 1e-2, 0.1), (0.05, 0.15, 0.4)


@dataclass(frozen=True)
class Surface:
    name: str
    source: str
    space: dict
    spline: RBFInterpolator
    stretch: np.ndarray
    bounds: tuple
    best: float = np.nan

    def __call__(self, values):
        return self.at([[each.quantile(values[name]) for name, each in self.space.items()]])[0]

    def at(self, quantiles):
        return self.spline(np.array(quantiles) * self.stretch).clip(*self.bounds)


@cache
def surfaces():
    runs = pd.read_csv(Path(__file__).with_name("search_runs.csv"))
    cells = runs.groupby(["source", "task", "method", "optimizer"])
    return [_fit(own, *cell) for cell, own in cells]


def _fit(runs, source, task, method, optimizer):
    params = [json.loads(text) for text in runs["params"]]
    ranges = Defaults(format_1.SPACES).method(method)  # which the runs were drawn from
    space = {"lr": RATES[optimizer], "weight_decay": DECAY}
    space |= {name: each for name, each in ranges.items() if name in params[0]}
    points = np.array([[each.quantile(p[name]) for name, each in space.items()] for p in params])
    scores = runs["score"].fillna(runs["score"].min()).to_numpy()

    def fitted(smoothing, stretch, rows=slice(None)):
        scale = np.array([1] + [stretch] * (len(space) - 1))
        spline = RBFInterpolator(points[rows] * scale, scores[rows], smoothing=smoothing)
        name, bounds = f"{task} {method} {optimizer}", (scores.min(), scores.max())
        return Surface(name, source, space, spline, scale, bounds)

    def error(setting):
        rows = np.arange(len(scores))
        guesses = [fitted(*setting, rows != row).at(points[[row]])[0] for row in rows]
        return np.mean((guesses - scores) ** 2)

    surface = fitted(*min(((a, b) for a in SMOOTHINGS for b in STRETCHES), key=error))
    return replace(surface, best=surface.at(qmc.Sobol(len(space), rng=0).random(4096)).max())
