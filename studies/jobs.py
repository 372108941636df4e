"""Names each run by all that decides its result, and stages the files that it reads."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from torch import Tensor

from studies.files import whole_file
from studies.preparation import Cell, PreparedBackbone, PreparedTask
from studies.store import Store
from trainables import weights
from trainables.config import Compute, MethodConfig, Recipe, RunConfig, stated_rate
from trainables.data.dataset import Split
from trainables.errors import InputError
from trainables.job import Inputs, Job
from trainables.loop import LOOP_VERSION
from trainables.methods.derived import Derived
from trainables.methods.registry import inherited, method_class, part_classes


@dataclass(frozen=True)
class Run:
    job: Job
    cell: Cell
    parent: "Run | None"
    final: bool

    @property
    def key(self) -> str:
        return self.job.key


class Runs:
    """Makes the runs of one study."""

    def __init__(self, compute: Compute, save_every: float, parents: set[Any]) -> None:
        self.compute, self._save_every, self._parents = compute, save_every, parents
        self._writers: dict[str, Callable[[BinaryIO], object]] = {}
        self._splits: dict[tuple[PreparedTask, bool], tuple[tuple[str, str, str], ...]] = {}
        self._weights: dict[PreparedBackbone, str | None] = {}

    def make(
        self,
        cell: Cell,
        values: dict[str, Any],
        seed: int,
        final: bool,
        cutoffs: tuple[tuple[int, float], ...] = (),
    ) -> Run:
        config = replace(cell.config(values, seed, self.compute), cutoffs=cutoffs)
        return self._run(cell, config, final)

    def stage(self, job: Job, store: Store) -> None:
        """Write the job's inputs where workers can fetch them."""
        names = [name for _, *files in job.inputs.splits for name in files]
        for name in filter(None, (*names, job.inputs.weights)):
            if not (store.root / name).exists():
                with whole_file(store.root / name) as file:
                    self._writers[name](file)

    def weights_file(self, backbone: PreparedBackbone) -> str | None:
        if backbone not in self._weights:
            self._weights[backbone] = None
            if tensors := backbone.weights():
                name = self._weights[backbone] = _weights_name(tensors)
                self._writers[name] = partial(_write_weights, backbone, name)
        return self._weights[backbone]

    def _run(self, cell: Cell, config: RunConfig, final: bool) -> Run:
        parent = None
        if (parent_config := config.parent_config()) and cell.variant.parent:
            parent = self._run(replace(cell, variant=cell.variant.parent), parent_config, final)
        inputs = Inputs(
            self._split_files(cell.task, final),
            cell.task.data.classes,
            config.backbone.model,
            cell.backbone.size,
            self.weights_file(cell.backbone),
        )
        suspects, parent_key = final and cell.task.entry.suspects, parent.key if parent else None
        key = run_key(config, inputs, parent_key, suspects)
        keep = cell.variant in self._parents
        job = Job(key, config, inputs, parent_key, keep, suspects, self._save_every)
        return Run(job, cell, parent, final)

    def _split_files(self, task: PreparedTask, final: bool) -> tuple[tuple[str, str, str], ...]:
        if (task, final) not in self._splits:
            self._splits[task, final] = tuple(
                (name, *self._describe(split, final, name))
                for name, split in task.data.splits_for(final).items()
            )
        return self._splits[task, final]

    def _describe(self, split: Split, final: bool, name: str) -> tuple[str, str]:
        # A trial gets labels alone, so that renaming files costs no search.
        unnamed = np.full(len(split), "")
        columns: dict[str, Any] = {"labels": split.labels.astype(np.int64)}
        for column in ("ids", "groups"):
            columns[column] = np.array(getattr(split, column).tolist(), str) if final else unnamed
        if final and name == "train" and split.true_labels is not None:
            columns["true_labels"] = split.true_labels.astype(np.int64)
        images, labels = (
            f"inputs/{split.image_fingerprint}.npy",
            f"inputs/{weights.digest(columns)}.npz",
        )
        self._writers[images] = partial(_write_images, split)
        self._writers[labels] = lambda file: np.savez(file, **columns)
        return images, labels


def run_key(config: RunConfig, inputs: Inputs, parent_key: str | None, suspects: bool) -> str:
    """Inputs are named by content, so paths and the names in the study do not count."""
    task = config.task
    defaults = Recipe()
    frozen = issubclass(method_class(config.method), Derived)
    used = {"stage2_epochs": parent_key is not None, "stage2_features": frozen}
    # Leaving out defaults keeps old keys valid when the recipe gains a key.
    recipe = {
        field.name: getattr(config.recipe, field.name)
        for field in fields(Recipe)
        if getattr(config.recipe, field.name) != getattr(defaults, field.name)
        and used.get(field.name, True)
    }
    decisive = {
        "loop": LOOP_VERSION,
        "inputs": [inputs.splits, inputs.classes, inputs.model, inputs.size, inputs.weights],
        "task": [task.metric, task.checkpoint, task.groups],
        "noise": [task.noise["kind"], stated_rate(task.noise)] if task.noise else None,
        "method": [method_versions(config.method), config.method.params],
        "recipe": recipe,
        "compute": [config.compute.threads, config.compute.precision],
        "run": [config.seed, config.cutoffs, parent_key, suspects],
    }
    canonical = json.loads(json.dumps(decisive), parse_int=float)  # 2 and 2.0 are one value
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()[:24]


def method_versions(method: MethodConfig) -> list[str]:
    files = (hashlib.sha256(source.encode()).hexdigest()[:16] for source in method.sources.values())
    built_in = (base for part in part_classes(method) for base in inherited(part))
    return sorted(
        [*(f"file {file}" for file in files), *(f"{b.name} {b.version}" for b in built_in)]
    )


def _weights_name(tensors: Mapping[str, Tensor]) -> str:
    return f"inputs/{weights.digest(tensors)}.safetensors"


def _write_weights(backbone: PreparedBackbone, name: str, file: BinaryIO) -> None:
    tensors = backbone.weights() or {}
    if _weights_name(tensors) != name:
        raise InputError(f"The weights of backbone '{backbone.name}' changed during the study.")
    file.write(weights.to_bytes(tensors))


def _write_images(split: Split, file: BinaryIO) -> None:
    shape = (len(split), *split.pixels.shape[1:])
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for chunk in split.chunks():
        file.write(chunk.data)
