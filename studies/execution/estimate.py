"""What a study will cost in runs, time and disk, from the pace of each method."""

import math
from dataclasses import dataclass, replace
from itertools import chain

from evenhand.studies.config.cells import Cell, PreparedStudy
from evenhand.studies.execution.rehearsal import Done
from evenhand.studies.execution.timing import Pace, Paces
from evenhand.studies.search.budget import budgets, most_trainings
from evenhand.studies.search.features import wanted_features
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


def estimate_cost(prepared: PreparedStudy, paces: Paces, done: Done) -> Estimate:
    """Of the runs that are not `done`."""
    study, search = prepared.study, prepared.study.search
    most = (most_trainings(budget, search.repeats, done) for budget in budgets(prepared))
    counted = [each for each in chain(*most) if any(each[1:])]
    parents = {cell.spec.parent for cell in prepared.cells}
    seconds = records = networks = 0.0
    for cell, trials, finals in counted:
        pace = paces.of(cell)
        seconds += trials * _seconds(cell, pace, False) + finals * _seconds(cell, pace, True)
        records += (trials + finals) * RECORD_BYTES + finals * _prediction_bytes(cell)
        networks += (trials + finals) * pace.network_bytes * (cell.spec in parents)
    staged = {
        s.image_fingerprint: len(s) * s.pixels[0].nbytes
        for t in prepared.tasks
        for part in (*t.tested, *t.searched)
        for s in part.data.splits_for(final=True).values()
        if any(spec.recipe.finetune != "head" for spec in t.specs)
    }
    wanted = wanted_features([cell for cell, *_ in counted])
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
        runs=sum(trials + finals for _, trials, finals in counted),
        device_seconds=seconds + encoding,
        disk_bytes=math.ceil(records + kept + sum(staged.values()) + features),
        most_workers=search.repeats * in_flight,
        encoding_seconds=encoding,
    )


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
    data, epochs = cell.task.data, cell.spec.epochs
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
    return epochs * len(data.train) * pace.train + scored * pace.evaluate + listing


def _prediction_bytes(cell: Cell) -> int:
    epochs = len(rule_epochs(cell.task.config.checkpoint, [0.0] * max(1, cell.spec.epochs)))
    images = len(cell.task.data.test) + len(cell.task.data.val)
    copies = 2  # in the store, and under predictions/
    return copies * FLOAT_BYTES * epochs * images * len(cell.task.data.classes)
