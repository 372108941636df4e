"""How much GPU memory each cell's runs need, and how many of them fit on one GPU."""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evenhand.studies.config.cells import Cell, PreparedStudy
from evenhand.studies.execution.estimate import FLOAT_BYTES
from evenhand.studies.execution.timing import blank_networks, few_images, short_trainer
from evenhand.trainables.backbones.architecture import Architecture, Size
from evenhand.trainables.config import Compute, RunConfig
from evenhand.trainables.data.dataset import Split
from evenhand.trainables.data.loader import GPU_SHARE

PROCESS_BYTES = 10**9  # CUDA's context, and the workspaces of its libraries
HEADROOM = 1.2  # for a layer's passing results, and for the allocator's gaps
SMALL_BATCHES = (4, 8)
EPOCHS = 2  # both sides of a warm-up get one
MOST_RUNS_PER_GPU = 8
UNKNOWN = 2**62  # a user's function may need a whole GPU


def needed_bytes(
    prepared: PreparedStudy, compute: Compute, cpu_only: bool, on_worker: Callable[..., Any]
) -> dict[Cell, int]:
    """By cell, apart from its data. Each method is measured once for each backbone."""
    known: dict[Any, int] = {}
    needs = {}
    for cell in prepared.cells:
        config, data = cell.config({}, 0, compute), cell.task.data
        if searched := cell.spec.searched.get("batch_size"):
            largest = max(searched.at(place) for place in np.linspace(0, 0.999, 100))
            config = replace(config, recipe=replace(config.recipe, batch_size=int(largest)))
        key = (cell.backbone, cell.spec.name, config.recipe, data.multilabel)
        if not cell.spec.kind.uses_recipe:
            known[key] = UNKNOWN
        elif config.recipe.finetune == "head":
            known[key] = PROCESS_BYTES
        elif key not in known:
            some, backbone = few_images(data.train, max(SMALL_BATCHES)), cell.backbone
            arguments = (config, some, data.classes, backbone.architecture, backbone.size)
            known[key] = on_worker(measure_run, *arguments, cpu_only)
        needs[cell] = known[key]
    return needs


def measure_run(
    config: RunConfig,
    sample: Split,
    classes: tuple[str, ...],
    architecture: Architecture,
    size: Size,
    cpu_only: bool,
) -> int:
    """Trains on two small batch sizes, on any device, and extends the line through them."""
    networks, peaks = blank_networks(architecture, size, cpu_only), []
    for count in SMALL_BATCHES:
        trainer = short_trainer(config, few_images(sample, count), classes, networks, count, EPOCHS)
        saved = _SavedForBackward()
        with saved:
            method = trainer.run().method
        peaks.append(saved.peak)
    slope = max(0, peaks[1] - peaks[0]) / (SMALL_BATCHES[1] - SMALL_BATCHES[0])
    activations = peaks[1] + slope * (config.recipe.batch_size - SMALL_BATCHES[1])
    # Beside the weights: the last finite and the best state, the gradients and Adam's moments.
    state = sum(value.nbytes for value in method.state_dict().values())
    learning = sum(each.nbytes for each in method.parameters() if each.requires_grad)
    return int(PROCESS_BYTES + HEADROOM * activations + 3 * state + 3 * learning)


class _SavedForBackward(torch.autograd.graph.saved_tensors_hooks):
    """The most memory that autograd holds at one time."""

    def __init__(self) -> None:
        super().__init__(self._pack, lambda tensor: tensor)
        self._held: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self._bytes = self.peak = 0

    def _pack(self, tensor: Tensor) -> Tensor:
        if (storage := tensor.untyped_storage()) not in self._held:
            self._held.add(storage)
            self._count(storage.nbytes())
            weakref.finalize(storage, self._count, -storage.nbytes())
        return tensor.detach()

    def _count(self, change: int) -> None:
        self._bytes += change
        self.peak = max(self.peak, self._bytes)


def gpu_bytes() -> int:
    """Of this worker's GPU, or 0 without one."""
    return torch.cuda.mem_get_info()[1] if torch.cuda.is_available() else 0


def gpu_share(needs: Mapping[Cell, int], capacity: int) -> float:
    """The `gpus_per_run` at which the hungriest runs still fit side by side."""

    def with_data(cell: Cell) -> float:
        splits = cell.task.data.splits_for(final=True).values()
        sizes = (len(split) * split.pixels[0].nbytes for split in splits)
        if cell.spec.recipe.finetune == "head":
            each = FLOAT_BYTES * cell.backbone.width * (1 + cell.spec.recipe.cached_views)
            sizes = (len(split) * each for split in splits)
        return needs[cell] + sum(size for size in sizes if size <= GPU_SHARE * capacity)

    runs = min(MOST_RUNS_PER_GPU, max(1, capacity // max(map(with_data, needs))))
    return 10_000 // runs / 10_000  # Ray counts in ten-thousandths
