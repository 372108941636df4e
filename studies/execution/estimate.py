"""What a study will cost in runs, time and disk, from the pace of each method."""

import math
from collections.abc import Container
from dataclasses import dataclass, replace
from itertools import chain

from evenhand.studies.config.cells import Cell, PreparedStudy
from evenhand.studies.config.sweeps import swept_parameter
from evenhand.studies.execution.rehearsal import Done
from evenhand.studies.execution.timing import Pace, Paces
from evenhand.studies.search.budget import budgets, most_trainings
from evenhand.studies.search.features import wanted_features
from evenhand.studies.search.lengths import (
    CHECKED_RUNS,
    FIRST_EPOCHS,
    RUNGS,
    guessed,
    needs_check,
    piloted,
    unchosen,
)
from evenhand.trainables.checkpoint_rules import rule_epochs
from evenhand.trainables.training.diagnostics import watched_images

FLOAT_BYTES = 4
RECORD_BYTES = 20_000  # a run's record, curves and rows
SUSPECT_SECONDS = 3e-5  # to store and write out one row of a list of suspects


@dataclass(frozen=True)
class Estimate:
    runs: int
    device_seconds: float
    disk_bytes: int
    most_workers: int
    encoding_seconds: float = 0  # of `device_seconds`, for features that are not cached yet
    guessed_epochs: int | None = None  # what the times assume that the pilot will choose


def estimate_cost(prepared: PreparedStudy, paces: Paces, done: Done, epochs: int) -> Estimate:
    """Of the runs that are not `done`."""
    study, search = prepared.study, prepared.study.search
    waiting, guess = unchosen(prepared), min(epochs, prepared.most_epochs)
    prepared = guessed(prepared, guess)
    most = (most_trainings(budget, prepared.repeats, done) for budget in budgets(prepared))
    counted = [each for each in chain(*most) if any(each[1:])]
    parents = {cell.spec.parent for cell in prepared.cells}
    seconds = records = networks = 0.0
    for cell, trials, finals in counted:
        pace = paces.of(cell)
        seconds += trials * _seconds(cell, pace, False) + finals * _seconds(cell, pace, True)
        records += (trials + finals) * RECORD_BYTES + finals * _prediction_bytes(cell)
        networks += (trials + finals) * pace.network_bytes * (cell.spec in parents)
    extra = _length_runs(prepared, waiting, bool(counted))
    for cell in prepared.cells if study.sweep and counted else ():
        if study.sweep and swept_parameter(study.sweep, cell.spec):
            runs = len(study.sweep.values) * study.seeds * prepared.repeats * len(cell.task.tested)
            extra.append((cell, runs, runs))
    seconds += sum(share * _seconds(cell, paces.of(cell), False) for cell, _, share in extra)
    staged = {
        s.image_fingerprint: len(s) * s.pixels[0].nbytes
        for t in (
            task.drawn(repeat) for task in prepared.tasks for repeat in range(prepared.repeats)
        )
        for part in (*t.tested, *t.searched)
        for s in part.data.splits_for(final=True).values()
        if any(spec.recipe.finetune != "head" or not spec.kind.uses_recipe for spec in t.specs)
    }
    wanted = wanted_features([cell for cell, *_ in counted], prepared.repeats)
    encoding = sum(paces.encoding(backbone, each) for backbone, each in wanted.items())
    features = sum(
        FLOAT_BYTES * backbone.width * len(split) * len(views.numbers)
        for backbone, each in wanted.items()
        for split, views in each
    )
    kept = min(networks, study.network_cache_gb * 1e9)
    independent = sum(
        len(c.task.searched) for c, trials, _ in counted if trials and not c.spec.shares
    )
    in_flight = (
        independent * min(search.parallel, search.trials) or len(prepared.cells) * study.seeds
    )
    return Estimate(
        runs=sum(trials + finals for _, trials, finals in counted) + sum(n for _, n, _ in extra),
        device_seconds=seconds + encoding,
        disk_bytes=math.ceil(records + kept + sum(staged.values()) + features),
        most_workers=prepared.repeats * in_flight,
        encoding_seconds=encoding,
        guessed_epochs=guess if waiting else None,
    )


def _length_runs(
    prepared: PreparedStudy, waiting: Container[tuple[str, str]], unfinished: bool
) -> list[tuple[Cell, int, float]]:
    """For the pilot and the check: the most runs of each cell, and their usual cost in trials."""
    found = []
    doublings = max(0, math.ceil(math.log2(prepared.most_epochs / FIRST_EPOCHS)))
    for name, cells in prepared.blocks.items():
        known = prepared.lengths.get(name)
        if name in waiting:
            # Two rates at every length up to twice the chosen one, and some of that again.
            found += [(cell, len(RUNGS) + 4 * (doublings + 1), 10.0) for cell in piloted(cells)]
        elif unfinished and needs_check(prepared, cells):
            new = (c for c in cells if not (known and c.spec.name in known.lead_changes))
            found += [(c, CHECKED_RUNS * (1 + bool(c.spec.parent)), 4.0) for c in new]
    return found


def model_seconds(prepared: PreparedStudy, paces: Paces) -> float:
    """For training and evaluating one model for each task, if its slowest method wins."""

    def seconds(cell: Cell) -> float:
        stages = [cell, *(replace(cell, spec=parent) for parent in [cell.spec.parent] if parent)]
        data = cell.task.data
        images = sum(map(len, data.splits_for(final=True).values())) - len(data.train)
        training = sum(_seconds(stage, paces.of(stage), True) for stage in stages)
        return training + images * paces.predicting(cell)

    tasks = {cell.task for cell in prepared.cells}
    return sum(max(seconds(c) for c in prepared.cells if c.task is task) for task in tasks)


def _seconds(cell: Cell, pace: Pace, final: bool) -> float:
    data, epochs = cell.task.data, cell.epochs
    scored = len(data.val) + final * (len(data.test) + len(watched_images(data.train)))
    if cell.spec.parent:  # one pass gives the features for all epochs
        scored += bool(epochs) * len(data.train)
    else:
        scored *= epochs
    if final and data.ood is not None:
        scored += len(data.test) + len(data.ood)
    scored += final * sum(len(each.test) for each in data.external.values())
    listed = len(data.train) * (final and cell.task.entry.suspects)
    listing = listed * (max(1, epochs) * pace.evaluate + SUSPECT_SECONDS)
    return len(data.train) * (epochs * pace.train + pace.once) + scored * pace.evaluate + listing


def _prediction_bytes(cell: Cell) -> int:
    epochs = len(rule_epochs(cell.task.config.checkpoint, [0.0] * max(1, cell.epochs)))
    images = len(cell.task.data.test) + len(cell.task.data.val)
    copies = 2  # in the store, and under predictions/
    return copies * FLOAT_BYTES * epochs * images * len(cell.task.data.classes)
