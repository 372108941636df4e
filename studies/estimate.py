"""`plan`: what a study will cost, from a few timed steps of each method."""

import contextlib
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from rich.filesize import decimal

from studies import cluster, manifest, resources, terminal
from studies.preparation import Cell, Prepared, prepare
from studies.protocol import arms, unlisted_parents
from studies.study_file import load_study
from trainables.backbones.factory import NetworkFactory
from trainables.config import Compute, RunConfig
from trainables.data import cuts
from trainables.data.dataset import Split
from trainables.device import pick_device
from trainables.diagnostics import watched_images
from trainables.history import rule_epochs
from trainables.loop import Training, predict
from trainables.materials import Materials

TIMED_EPOCHS, TIMED_BATCHES = 3, 2
LONGEST_STEP = 0.3  # seconds; a slower backbone is timed on smaller batches
START_SECONDS, DISPATCH_SECONDS = 15, 0.1  # Ray's own, per study and per run
RECORD_BYTES = 20_000  # a run's record, curves and rows


@dataclass(frozen=True)
class Pace:
    train: float  # seconds per image and epoch
    evaluate: float  # seconds per image
    network_bytes: int


@dataclass(frozen=True)
class Estimate:
    runs: int
    device_seconds: float
    disk_bytes: int
    most_workers: int


def plan_study(
    study: str | Path,
    out: Path | None,
    changes: Mapping[str, Any],
    address: str | None,
    workers: int | None,
) -> Estimate:
    console, prepared = terminal.new_console(), prepare(load_study(study, changes))
    manifest.stored_manifest(out or Path("results", prepared.study.name), prepared)
    terminal.print_prepared(prepared, console)
    threads, gpus = prepared.study.threads or 1, prepared.study.gpus_per_run
    address = cluster.chosen_address(address)
    with cluster.connected(address) if address else contextlib.nullcontext():
        if address:
            request = resources.Request.on_cluster(threads, gpus, wait=False)
            slots, cpu_only, on_worker = request.slots(), request.cpu_only, request.on_worker
        else:
            slots, cpu_only, on_worker = resources.local_slots(threads, gpus), gpus == 0, _call
        precision, device = on_worker(resources.hardware, prepared.study.precision, cpu_only)
        paces = _Paces(Compute(threads, precision), cpu_only, on_worker)
        estimate = _estimate(prepared, paces)
    busy = max(1, min(workers or slots, estimate.most_workers))
    wall = START_SECONDS + (estimate.device_seconds + estimate.runs * DISPATCH_SECONDS) / busy
    hours = estimate.device_seconds / 3600
    console.print(
        f"\nRuns:    up to {estimate.runs:,}\n"
        f"Compute: about {hours:.3g} device hours ({device}, {precision})\n"
        f"Time:    about {_duration(wall)} from the start, with {busy} at a time\n"
        f"Disk:    about {decimal(estimate.disk_bytes)}\n"
        f"Workers: the searches can keep up to {estimate.most_workers} busy"
    )
    return estimate


class _Paces:
    """Each method is timed once per backbone, on the first task that has it."""

    def __init__(self, compute: Compute, cpu_only: bool, on_worker: Callable[..., Any]) -> None:
        self._compute, self._cpu_only, self._on_worker = compute, cpu_only, on_worker
        self._known: dict[Any, Pace] = {}

    def of(self, cell: Cell) -> Pace:
        config, data = cell.config({}, 0, self._compute), cell.task.data
        key = (cell.backbone, cell.variant.name, config.recipe, data.multilabel)
        if key not in self._known:
            count = TIMED_BATCHES * config.recipe.batch_size
            some = cuts.subsample(data.train, count, np.random.default_rng(0))
            pixels = np.asarray(some.pixels[some.rows])
            some = replace(some, pixels=pixels, rows=np.arange(len(some)), true_labels=None)
            arguments = (config, some, data.classes, cell.backbone.size, self._cpu_only)
            self._known[key] = self._on_worker(time_method, *arguments)
        return self._known[key]


def time_method(
    config: RunConfig,
    sample: Split,
    classes: tuple[str, ...],
    size: tuple[int, int],
    cpu_only: bool,
) -> Pace:
    networks = _networks(config.backbone.model, size, cpu_only)

    def timed(batch_size: int, batches: int, epochs: int) -> tuple[float, Training]:
        some = cuts.subsample(sample, batch_size * batches, np.random.default_rng(0))
        materials = Materials({"train": some, "val": some.take(np.arange(2))}, classes, networks)
        recipe = replace(config.recipe, batch_size=batch_size, epochs=epochs, stage2_epochs=None)
        short = replace(config, recipe=recipe, task=replace(config.task, metric="accuracy"))
        parent_config = short.parent_config()
        parent = materials.untrained(parent_config) if parent_config else None
        training = Training(short, materials, parent)
        if parent_config:
            predict(training.method, training.method.train_feed)  # features are costed apart
        began = time.perf_counter()
        training.run()
        return (time.perf_counter() - began) / (epochs * len(some)), training

    per_image = min(timed(8, 1, 1)[0] for _ in range(2))  # the first also warms up
    batch_size = min(config.recipe.batch_size, max(8, int(4 * LONGEST_STEP / per_image)))
    train, training = timed(batch_size, TIMED_BATCHES, TIMED_EPOCHS)
    method = training.method.setting.parent or training.method
    began = time.perf_counter()
    images = len(predict(method, training.method.train_feed))
    evaluate = (time.perf_counter() - began) / images
    return Pace(train, evaluate, sum(value.nbytes for value in method.state_dict().values()))


@lru_cache(maxsize=1)
def _networks(model: str, size: tuple[int, int], cpu_only: bool) -> NetworkFactory:
    return NetworkFactory(model, size, None, pick_device(cpu_only))


def _estimate(prepared: Prepared, paces: _Paces) -> Estimate:
    study, search = prepared.study, prepared.study.search
    counted: list[tuple[Cell, int, int]] = [
        (c, search.trials, 0) for c in unlisted_parents(prepared)
    ]
    for cell in prepared.cells:
        own_arms, parent = arms(study, cell), cell.variant.parent
        repeated = cell.variant is cell.task.baseline and "transferred" in own_arms
        counted.append((cell, search.trials, (len(own_arms) - repeated) * study.seeds))
        if parent:  # a listed parent's final runs serve every arm but the tuned one
            extra_arms = "tuned" in own_arms if parent in cell.task.variants else len(own_arms)
            trials = 0 if cell.variant.shares else search.trials
            counted.append((replace(cell, variant=parent), trials, extra_arms * study.seeds))
    parents = {cell.variant.parent for cell in prepared.cells}
    seconds = records = networks = 0.0
    for cell, trials, finals in counted:
        pace = paces.of(cell)
        seconds += trials * _seconds(cell, pace, False) + finals * _seconds(cell, pace, True)
        records += (trials + finals) * RECORD_BYTES + finals * _prediction_bytes(cell)
        networks += (trials + finals) * pace.network_bytes * (cell.variant in parents)
    staged = {
        s.image_fingerprint: len(s) * s.pixels[0].nbytes
        for t in prepared.tasks
        for s in t.data.splits_for(final=True).values()
    }
    kept = min(networks * search.repeats, study.network_cache_gb * 1e9)
    independent = sum(trials > 0 and not cell.variant.shares for cell, trials, _ in counted)
    in_flight = (
        independent * min(search.parallel, search.trials) or len(prepared.cells) * study.seeds
    )
    return Estimate(
        runs=search.repeats * sum(trials + finals for _, trials, finals in counted),
        device_seconds=search.repeats * seconds,
        disk_bytes=math.ceil(search.repeats * records + kept + sum(staged.values())),
        most_workers=search.repeats * in_flight,
    )


def _seconds(cell: Cell, pace: Pace, final: bool) -> float:
    data, epochs = cell.task.data, cell.variant.epochs
    scored = len(data.val) + final * (len(data.test) + len(watched_images(data.train)))
    if cell.variant.parent:  # one pass gives the features for all epochs
        scored += bool(epochs) * len(data.train)
    else:
        scored *= epochs
    if final and data.ood is not None:
        scored += len(data.test) + len(data.ood)
    return epochs * len(data.train) * pace.train + scored * pace.evaluate


def _prediction_bytes(cell: Cell) -> int:
    epochs = len(rule_epochs(cell.task.config.checkpoint, [0.0] * max(1, cell.variant.epochs)))
    copies, float_bytes = 2, 4  # in the store, and under predictions/
    return copies * float_bytes * epochs * len(cell.task.data.test) * len(cell.task.data.classes)


def _duration(seconds: float) -> str:
    if seconds < 5400:
        return f"{seconds / 60:.1f} minutes"
    return f"{seconds / 3600:.1f} hours" if seconds < 200_000 else f"{seconds / 86400:.1f} days"


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)
