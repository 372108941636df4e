"""ASHA's stopping rule, on a fixed set of earlier trials."""

from collections.abc import Sequence

import numpy as np

from evenhand.studies.config.cells import Cell
from evenhand.studies.search.entries import Trial
from evenhand.trainables.checkpoint_rules import rule_score

REDUCTION = 3


def asha_cutoffs(cell: Cell, history: Sequence[Trial]) -> tuple[tuple[int, float], ...]:
    """At a ninth and a third of the run, a trial must be in the best third of those before it."""
    curves = [
        [epoch.val for epoch in trial.record.curve]
        for trial in history
        if trial.record and trial.status in ("ok", "pruned")
    ]
    rule, cutoffs = cell.task.config.checkpoint, []
    for rung in sorted({cell.epochs // REDUCTION**power for power in (1, 2)} - {0}):
        reached = [rule_score(rule, curve[:rung]) for curve in curves if len(curve) >= rung]
        if len(reached) >= REDUCTION:
            cutoffs.append((rung, float(np.quantile(reached, 1 - 1 / REDUCTION))))
    return tuple(cutoffs)
