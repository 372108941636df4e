"""What each trial tries. A proposal depends on its number and its given history, nothing else."""

import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from scipy.stats import qmc

from search_spaces.ranges import Choice, Range
from search_spaces.shared import LEARNING_RATE
from studies.spaces import SEARCHABLE, LearningRate

WORST = -1.0  # below every score
SEQUENCES = 64
ASHA_REDUCTION = 3

Searched = Mapping[str, Range | Choice]
Values = dict[str, Any]

optuna.logging.set_verbosity(optuna.logging.WARNING)


def start_values(space: Searched, trial: int, seed: int) -> Values:
    """Trial 0 is the fixed configuration. Then all methods meet the same recipe quantiles."""
    if trial == 0:
        return {name: parameter.fixed for name, parameter in space.items()}
    order = [*SEARCHABLE, *sorted(space.keys() - set(SEARCHABLE))]
    point = _sobol(seed)[trial - 1]
    values: Values = {}
    for name in space:
        values[name] = _range(space, name, values).at(float(point[order.index(name) % SEQUENCES]))
    return values


def tpe_values(
    space: Searched, trial: int, seed: int, history: Sequence[tuple[Values, float]]
) -> Values:
    """Optuna's TPE, rebuilt from `history`. It sees each number as a quantile of its range."""
    distributions: dict[str, BaseDistribution] = {
        name: FloatDistribution(0, 1)
        if isinstance(parameter, Range)
        else CategoricalDistribution(range(len(parameter.options)))
        for name, parameter in space.items()
    }
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=0, seed=zlib.crc32(f"{seed} {trial}".encode())
    )
    search = optuna.create_study(direction="maximize", sampler=sampler)
    for earlier, objective in history:
        told = {name: _position(_range(space, name, earlier), earlier[name]) for name in space}
        search.add_trial(
            optuna.trial.create_trial(params=told, distributions=distributions, value=objective)
        )
    values: Values = {}
    for name, position in search.ask(distributions).params.items():
        parameter = _range(space, name, values)
        values[name] = (
            parameter.at(position) if isinstance(parameter, Range) else parameter.options[position]
        )
    return values


def asha_rungs(epochs: int) -> list[int]:
    """A ninth and a third of the run."""
    return sorted({epochs // ASHA_REDUCTION**power for power in (1, 2)} - {0})


def asha_cutoffs(earlier: Sequence[Mapping[int, float]]) -> tuple[tuple[int, float], ...]:
    """At each rung, a trial must be among the best third of those that got there."""
    cutoffs = []
    for rung in sorted({rung for scores in earlier for rung in scores}):
        reached = [scores[rung] for scores in earlier if rung in scores]
        if len(reached) >= ASHA_REDUCTION:
            cutoffs.append((rung, float(np.quantile(reached, 1 - 1 / ASHA_REDUCTION))))
    return tuple(cutoffs)


@cache
def _sobol(seed: int) -> np.ndarray:
    return qmc.Sobol(SEQUENCES, rng=seed).random(1024)


def _range(space: Searched, name: str, chosen: Values) -> Range | Choice:
    if isinstance(space[name], LearningRate) and "optimizer" in chosen:
        return LEARNING_RATE[chosen["optimizer"]]
    return space[name]


def _position(parameter: Range | Choice, value: Any) -> float:
    return parameter.quantile(value) if isinstance(parameter, Range) else parameter.nearest(value)
