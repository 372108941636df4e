"""What one run is: the values that an exported configuration holds."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

FORMAT_VERSION = 1

Optimizer = Literal["adam", "adamw", "sgd", "nesterov"]
Checkpoint = Literal["best_val", "last5"]
Precision = Literal["auto", "float32", "bfloat16"]


class _Section:
    # Read by pydantic where a user's file is checked. This package does not need pydantic.
    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    def _require(self, name: str, least: float, most: float = math.inf) -> None:
        value = getattr(self, name)
        if value is not None and not least <= value <= most:
            bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise ValueError(f"{name} must be {bounds}, not {value}")


@dataclass(frozen=True)
class Recipe(_Section):
    optimizer: Optimizer = "adam"
    lr: float = 3e-4
    weight_decay: float = 0.0
    momentum: float = 0.9
    batch_size: int = 128
    schedule: Literal["constant", "cosine", "step", "linear"] = "constant"
    milestones: tuple[float, ...] = (0.4, 0.8)  # shares of the epochs, for `step` and `linear`
    epochs: int = 10
    augment: str = "flips"
    stage2_epochs: int | None = None
    stage2_features: Literal["cached", "augmented"] = "cached"

    def __post_init__(self) -> None:
        if not self.lr > 0:
            raise ValueError(f"lr must be above 0, not {self.lr}")
        if not self.milestones or not all(0 <= share < 1 for share in self.milestones):
            raise ValueError("milestones must be shares of the epochs, from 0 to below 1")
        self._require("weight_decay", 0)
        self._require("momentum", 1e-3 if self.optimizer == "nesterov" else 0, 1)
        self._require("batch_size", 2)
        self._require("epochs", 1, 100_000)
        self._require("stage2_epochs", 1, 100_000)


@dataclass(frozen=True)
class Task(_Section):
    data: str | dict[str, Any]
    data_seed: int = 0
    max_train: int | None = None
    imbalance: float | None = None
    noise: dict[str, Any] | None = None
    validation: Literal["as_given", "balanced", "matched"] = "as_given"
    groups: tuple[int, int] | None = None
    metric: str = "balanced_accuracy"
    checkpoint: Checkpoint = "best_val"
    ood: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self._require("data_seed", 0, 2**32 - 1)
        self._require("max_train", 2)
        self._require("imbalance", 1)


def stated_rate(noise: Mapping[str, Any]) -> float | None:
    """The share of wrong labels that methods are told. It is never counted from true labels."""
    rate = noise.get("assumed_rate")
    if rate is None and noise["kind"] != "real":
        rate = noise.get("rate")
    return None if rate is None else float(rate)


@dataclass(frozen=True)
class Backbone(_Section):
    model: str
    weights: str = "pretrained"  # or "random", or a file
    input_size: int | None = None

    def __post_init__(self) -> None:
        self._require("input_size", 4, 4096)


@dataclass(frozen=True)
class MethodConfig(_Section):
    parts: tuple[str, ...]  # registered names or users' files; several are combined
    params: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # the text of each user's file


@dataclass(frozen=True)
class Parent(_Section):
    method: MethodConfig
    recipe: Recipe


@dataclass(frozen=True)
class Compute(_Section):
    """Both change the weights, so a study settles them once."""

    threads: int = 1
    precision: Precision = "auto"

    def __post_init__(self) -> None:
        self._require("threads", 1, 1024)


@dataclass(frozen=True)
class RunConfig(_Section):
    task: Task
    backbone: Backbone
    method: MethodConfig
    recipe: Recipe
    parent: Parent | None = None
    compute: Compute = Compute()
    seed: int = 0
    # (epoch, validation score): the run stops at that epoch if it has not reached the score.
    cutoffs: tuple[tuple[int, float], ...] = ()

    def parent_config(self) -> Self | None:
        if self.parent is None:
            return None
        parent = self.parent
        return replace(self, method=parent.method, recipe=parent.recipe, parent=None, cutoffs=())

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        def stage(section: Mapping[str, Any]) -> dict[str, Any]:
            method = {**section["method"], "parts": tuple(section["method"]["parts"])}
            return {"method": MethodConfig(**method), "recipe": Recipe(**section["recipe"])}

        return cls(
            task=Task(**values["task"]),
            backbone=Backbone(**values["backbone"]),
            parent=Parent(**stage(values["parent"])) if values.get("parent") else None,
            compute=Compute(**values.get("compute", {})),
            seed=values.get("seed", 0),
            cutoffs=values.get("cutoffs", ()),
            **stage(values),
        )
