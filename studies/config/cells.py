"""A prepared study: its tasks with their data, its backbones, and the cells that they form."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from evenhand.analysis.manifest import CellName, Point
from evenhand.analysis.metrics import class_groups
from evenhand.studies.config.method_specs import MethodSpec
from evenhand.studies.config.schema import Study, TaskEntry
from evenhand.trainables.backbones.architecture import Architecture
from evenhand.trainables.backbones.encoders import starting_weights
from evenhand.trainables.config import Backbone, Compute, RunConfig, Task, Values
from evenhand.trainables.data.augment.from_file import texts_of
from evenhand.trainables.data.dataset import Dataset
from evenhand.trainables.errors import InputError
from evenhand.trainables.weights import digest


@dataclass(eq=False)
class PreparedTask:
    name: str
    entry: TaskEntry
    config: Task
    data: Dataset
    noise: dict[str, Any] | None
    specs: list[MethodSpec]  # the ranked ones
    baseline: MethodSpec | None
    # Under cross-validation, the task itself has the data of fold 0.
    folds: "list[PreparedTask]" = field(default_factory=list)
    for_search: "PreparedTask | None" = None  # if one search serves all folds

    @property
    def tested(self) -> "list[PreparedTask]":
        """The data of the final runs."""
        return self.folds or [self]

    @property
    def searched(self) -> "list[PreparedTask]":
        """The data of each search."""
        return [self.for_search] if self.for_search else self.tested

    @property
    def class_groups(self) -> np.ndarray:
        return class_groups(
            self.data.train.class_counts(len(self.data.classes)), self.config.groups
        )


@dataclass(eq=False)
class PreparedBackbone:
    name: str
    config: Backbone
    size: tuple[int, int]
    origin: str  # sentences on its starting weights, its features and its normalisation
    architecture: Architecture
    width: int
    weights_digest: str | None  # None if they are random
    frozen_digest: str
    features_digest: str
    probe: tuple[float, ...]  # for a user's encoder, its features of a fixed image

    def weights(self) -> dict[str, torch.Tensor] | None:
        """Read again at each call: a sweep's backbones need not fit in memory together."""
        tensors = starting_weights(self.config, self.size, self.architecture)[0]
        if (None if tensors is None else digest(tensors)) != self.weights_digest:
            raise InputError(f"The weights of backbone '{self.name}' changed during the study.")
        return tensors


@dataclass(frozen=True, eq=False)
class Cell:
    """One task, one backbone and one method."""

    task: PreparedTask
    backbone: PreparedBackbone
    spec: MethodSpec
    parameters: tuple[int, int] | None = None  # in all, and those that learn

    @property
    def name(self) -> CellName:
        return CellName(self.task.name, self.backbone.name, self.spec.name)

    def on(self, part: PreparedTask) -> "Cell":
        """The cell with the data of one fold, or of one search."""
        return self if part is self.task else replace(self, task=part)

    def config(self, values: Values, seed: int, compute: Compute) -> RunConfig:
        """The run in which `values` replace the fixed ones."""
        own, parent = self.spec.stage(values), self.spec.parent_stage(values)
        task, backbone = self.task.config, self.backbone.config
        config = RunConfig(task, backbone, own.method, own.recipe, parent, compute, seed)
        augmentations = (stage.recipe.augment for stage in (own, parent) if stage)
        return replace(config, augment_sources=texts_of(*augmentations))


@dataclass
class PreparedStudy:
    study: Study  # as the user wrote it
    tasks: list[PreparedTask]
    cells: list[Cell]  # the ranked ones
    points: list[Point]  # of its sweep
    absent: list[str] = field(default_factory=list)  # sentences on tasks that lack their data
