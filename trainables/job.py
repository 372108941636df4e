"""One run of a study, as a worker performs it. All files come and go through an `Exchange`."""

import contextlib
import gc
import io
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from evenhand.trainables import weights
from evenhand.trainables.backbones.architecture import Architecture
from evenhand.trainables.backbones.factory import NetworkFactory
from evenhand.trainables.backbones.probe import alike
from evenhand.trainables.config import RunConfig
from evenhand.trainables.data.dataset import Split
from evenhand.trainables.errors import InputError
from evenhand.trainables.features.encoding import Views
from evenhand.trainables.features.heads import HeadFactory
from evenhand.trainables.job_files import (
    Exchange,
    StoreError,
    intact_zip,
    network_file,
    run_file,
    state_file,
)
from evenhand.trainables.methods.base import Method
from evenhand.trainables.records import Curve, RunRecord
from evenhand.trainables.training.context import RunContext
from evenhand.trainables.training.device import configure, pick_device
from evenhand.trainables.training.diagnostics import suspect_table
from evenhand.trainables.training.loop import Outcome, Trainer
from evenhand.trainables.user_code.faults import blame
from evenhand.trainables.user_code.trust import permission

REPORT_SECONDS = 10  # between reports of the curve so far


@dataclass(frozen=True)
class Inputs:
    """The staged files that a run reads. For a trial, they exclude test data and true labels."""

    splits: tuple[tuple[str, str, str], ...]  # split, images file, labels file
    classes: tuple[str, ...]
    model: Architecture
    size: tuple[int, int]
    weights: str | None
    features: tuple[tuple[str, Views, str], ...] = ()  # split, views, file
    probe: tuple[float, ...] = ()  # the encoder's output for a fixed image, on the driver

    @property
    def files(self) -> list[str]:
        """The files to stage. A run on features reads neither the images nor the weights."""
        labels = [file for *_, file in self.splits]
        if self.features:
            return labels + [file for *_, file in self.features]
        return [*labels, *(file for _, file, _ in self.splits), *filter(None, [self.weights])]


@dataclass(frozen=True)
class Job:
    """What a worker is sent: a run's configuration, its name in the store and its inputs."""

    key: str
    config: RunConfig = field(repr=False)
    inputs: Inputs = field(repr=False)
    parent_key: str | None = None
    keep_network: bool = False
    rank_suspects: bool = False
    save_every: float = 120
    cpu_only: bool = False


@dataclass(frozen=True)
class Jobs:
    """The jobs of one Tune trial, in order. It is immutable, so Tune's deep copies share it."""

    members: tuple[Job, ...] = field(repr=False)
    name: str = ""
    on_gpu: bool = False
    time_limit: float | None = None  # seconds, for each job

    def __deepcopy__(self, memo: dict[int, Any]) -> "Jobs":
        return self


@permission(trust_code=True)
def perform(job: Job, exchange: Exchange, report: Callable[[Curve], None]) -> RunRecord:
    """Train the run and return its record. An exception fails this run alone."""
    began = time.perf_counter()
    device = pick_device(job.cpu_only)
    try:
        configure(job.config.compute)
        load = _feature_context if job.inputs.features else _image_context
        context = load(job.inputs, exchange, device)
        outcome = _train(job, context, exchange, report)
        _send_results(job, outcome, context, exchange)
    except StoreError:
        raise
    except Exception as error:
        said = traceback.format_exc()
        if files := job.config.sources:  # the terminal shows the last line
            said += f"\n{blame(error, files)}\n"
        return RunRecord.failure(said, time.perf_counter() - began, device.type)
    record = outcome.record()
    del outcome
    if not job.inputs.features:  # a head holds too little memory to be worth the time
        _release_gpu_memory()
    return record


def forget_inputs() -> None:
    """Frees what this worker keeps between runs."""
    for kept in (_image_context, _feature_context, load_networks):
        kept.cache_clear()
    _last_parent.clear()
    _release_gpu_memory()


def _release_gpu_memory() -> None:
    """Torch keeps freed GPU memory for this process, but other runs may share the GPU."""
    if torch.cuda.is_initialized():
        gc.collect()
        with contextlib.suppress(RuntimeError):  # the GPU has failed
            torch.cuda.empty_cache()


def _train(
    job: Job, context: RunContext, exchange: Exchange, report: Callable[[Curve], None]
) -> Outcome:
    parent = _parent(job, context, exchange, report) if job.parent_key else None
    trainer = Trainer(job.config, context, parent, job.rank_suspects)
    # A damaged state costs only time: the run starts again.
    if (saved := exchange.read(state_file(job.key))) and intact_zip(saved):
        trainer.restore(torch.load(io.BytesIO(saved), map_location="cpu", weights_only=True))
    last_saved = last_reported = time.monotonic()

    def after_epoch(trainer: Trainer) -> None:
        nonlocal last_saved, last_reported
        if len(trainer.history.curve) == trainer.method.epochs:
            return
        if time.monotonic() - last_saved >= job.save_every:
            buffer = io.BytesIO()
            torch.save(trainer.state(), buffer)
            exchange.write(state_file(job.key), buffer.getvalue())
            last_saved = time.monotonic()
        if time.monotonic() - last_reported >= REPORT_SECONDS:
            report(trainer.history.curve)
            last_reported = time.monotonic()

    return trainer.run(after_epoch)


def _send_results(job: Job, outcome: Outcome, context: RunContext, exchange: Exchange) -> None:
    if outcome.test_probs is not None:
        scored = [("", "test", outcome.test_probs), ("val_", "val", outcome.val_probs)]
        scored += [(f"{name}/", name, p[None]) for name, p in outcome.external_probs.items()]
        arrays: dict[str, Any] = {"classes": np.array(context.classes)}
        for prefix, name, probs in scored:
            if probs is not None:
                split = context.splits[name]
                own = {"ids": split.ids, "groups": split.groups, "labels": split.labels}
                arrays |= {prefix + key: values for key, values in (own | {"probs": probs}).items()}
        np.savez_compressed(buffer := io.BytesIO(), **arrays)
        exchange.write(run_file(job.key, ".npz"), buffer.getvalue())
    if outcome.train_probs is not None:
        table = suspect_table(context.splits["train"], outcome.train_probs, context.classes)
        exchange.write(
            run_file(job.key, ".suspects.json"), table.to_json(orient="records").encode()
        )
    if job.keep_network:
        exchange.write(network_file(job.key), weights.to_bytes(outcome.method.state_dict()))


_last_parent: dict[str, Method] = {}


def _parent(
    job: Job, context: RunContext, exchange: Exchange, report: Callable[[Curve], None]
) -> Method:
    """The trained parent: from this worker's memory, else from the store, else trained again."""
    key, config = job.parent_key, job.config.parent_config()
    assert key and config
    if key not in _last_parent:
        _last_parent.clear()
        try:
            stored = weights.load(exchange.fetch(network_file(key)) or "")
        except (OSError, safetensors.SafetensorError):
            again = replace(job, key=key, config=config, parent_key=None, rank_suspects=False)
            parent = _train(again, context, exchange, lambda _: report([])).method
            exchange.write(network_file(key), weights.to_bytes(parent.state_dict()))
        else:
            parent = context.untrained(config)
            parent.load_state_dict(stored)
        _last_parent[key] = parent.eval()
    return _last_parent[key]


def _load_context(inputs: Inputs, exchange: Exchange, device: torch.device) -> RunContext:
    splits, wanted = {}, inputs.files
    for name, images, labels in inputs.splits:
        with np.load(_input(exchange, labels)) as columns:
            rows = np.arange(len(columns["labels"]))
            pixels = np.empty((len(rows), 0, 0, 0), np.uint8)
            if images in wanted:
                pixels = np.load(_input(exchange, images), mmap_mode="r")
            splits[name] = Split(pixels, rows, **columns)
    if files := {(split, views): _input(exchange, file) for split, views, file in inputs.features}:
        return RunContext(splits, inputs.classes, HeadFactory.of_files(files, inputs.size, device))
    networks = load_networks(
        inputs.model, inputs.size, inputs.weights, inputs.probe, exchange, device
    )
    return RunContext(splits, inputs.classes, networks)


_image_context = lru_cache(maxsize=2)(_load_context)
_feature_context = lru_cache(maxsize=32)(_load_context)  # these are small: labels and memory maps


@lru_cache(maxsize=1)
def load_networks(
    model: Architecture,
    size: tuple[int, int],
    file: str | None,
    probe: tuple[float, ...],
    exchange: Exchange,
    device: torch.device,
) -> NetworkFactory:
    start = safetensors.torch.load_file(_input(exchange, file)) if file else None
    networks = NetworkFactory(model, size, start, device)
    if file and not alike(probe, networks.probe):
        raise InputError(
            f"The backbone {model.name} gives other features on this node than when the study "
            "began. A file or a module that its code reads differs here, or has changed."
        )
    return networks


def _input(exchange: Exchange, name: str) -> Path:
    if path := exchange.fetch(name):
        return path
    raise FileNotFoundError(f"{name} is missing from the study's store.")
