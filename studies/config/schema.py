"""The keys of a study file, and one clear message where they are wrong."""

import json
import re
import unicodedata
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from evenhand.search_spaces.defaults import Defaults
from evenhand.trainables import config
from evenhand.trainables.data.sources import resolve_images
from evenhand.trainables.errors import InputError, unknown
from evenhand.trainables.recipe import RECIPE_KEYS, Recipe
from evenhand.trainables.user_code import is_code, split_name

SEEDS_PER_REPEAT = 1000
MAX_SWEEP_VALUES = 32

# Words whose letter case carries no meaning.
_WORDS = {
    "gpus_per_run",
    "kind",
    "validation",
    "metric",
    "checkpoint",
    "pruning",
    "precision",
    "over",
    "pooling",
}
_WORDS |= {name for name, default in vars(Recipe()).items() if isinstance(default, str)}

T = TypeVar("T")


def _folder_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w([\w.+\- ]{0,78}[\w+\-])?", name):
        raise ValueError(
            f"'{name}' will name a folder: use up to 80 letters, digits, spaces and . _ + -"
        )
    return name


def _lower_case(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    lowered = {str(key).lower(): value for key, value in values.items()}
    if len(lowered) < len(values):
        raise ValueError("a key is given twice, in different letter case")
    words = {k: _name_or_file(v) for k, v in lowered.items() if k in _WORDS and isinstance(v, str)}
    return lowered | words


def _name_or_file(text: str) -> str:
    return text if text.endswith(".py") else text.lower()


def usual_name(parts: list[str]) -> str:
    """A method is named after its parts, and a part in a file after its class or its file."""
    return "+".join((is_code(part) and split_name(part)[1]) or Path(part).stem for part in parts)


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, dict | int) else value


def _as_stored(values: dict[str, Any]) -> dict[str, Any]:
    """Through JSON, so that a value is the same before and after it has been stored."""
    return json.loads(json.dumps(values, default=str))


def _for_each_channel(value: Any) -> Any:
    values = _as_list(value.strip("()")) if isinstance(value, str) else value
    values = values if isinstance(values, list | tuple) else [values]
    if len(values) not in (1, 3):
        raise ValueError("give one number, or a list of three: red, green and blue")
    return [*values] * (3 // len(values))


Name = Annotated[str, AfterValidator(_folder_name)]
Values = Annotated[
    dict[str, Any],
    BeforeValidator(_lower_case),
    AfterValidator(_as_stored),
]
Names = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]
Channels = Annotated[tuple[float, float, float], BeforeValidator(_for_each_channel)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, values: Any) -> Any:
        values = _lower_case(cls.expand(values))
        if not isinstance(values, dict):
            return values
        for key in values:
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return cls.complete({key: value for key, value in values.items() if value is not None})

    @classmethod
    def expand(cls, values: Any) -> Any:
        """Turn a short form into the mapping."""
        return values

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Fill the keys that follow from others."""
        return values

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class MethodEntry(Section):
    name: Name
    method: list[str] = Field(min_length=1)  # its parts
    parent: "str | MethodEntry | None" = None
    params: Values = {}
    hold: Values = {}
    recipe: Values = {}
    space: Values = {}

    @classmethod
    def expand(cls, values: Any) -> Any:
        return {"method": values} if isinstance(values, str) else values

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        parts = values.get("method", values.get("name", []))
        if isinstance(parts, str):
            parts = [parts] if is_code(parts) and Path(parts).is_absolute() else parts.split("+")
        if not isinstance(parts, list):
            return values
        parts = [str(part).strip() for part in parts]
        parts = [part if is_code(part) else part.lower() for part in parts]
        return {"name": usual_name(parts), **values, "method": parts}


class BackboneEntry(Section):
    name: Name
    model: str
    weights: str = "pretrained"
    input_size: int | None = Field(default=None, ge=4, le=4096)
    arguments: Annotated[dict[str, Any], AfterValidator(_as_stored)] | None = None
    mean: Channels | None = None
    std: Channels | None = None
    pooling: config.Pooling | None = None
    prefix: str | None = None

    @classmethod
    def expand(cls, values: Any) -> Any:
        return {"model": values} if isinstance(values, str) else values

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        model = str(values.get("model", values.get("name", ""))).strip()
        if ("mean" in values) != ("std" in values):
            raise ValueError("give `mean` and `std` together")
        if str(values.get("weights")).lower() in ("pretrained", "random"):
            values["weights"] = values["weights"].lower()
        return {"name": backbone_name(model), **values, "model": model}


def backbone_name(model: str) -> str:
    """A repository, a folder and a file go by their last part."""
    last = re.split(r"[/\\]", model.rstrip("/\\"))[-1]
    return last.removesuffix(".py").partition("@")[0].lower()


Methods = Annotated[list[MethodEntry], BeforeValidator(_as_list), Field(min_length=1)]


class Noise(Section):
    kind: str
    rate: float | None = None
    assumed_rate: float | None = None
    map: dict[str, str] | None = None


class Ood(Section):
    images: str | None = Field(default=None, min_length=1)
    classes: Names | None = None
    rarest: int | None = Field(default=None, ge=1, strict=True)

    @classmethod
    def expand(cls, values: Any) -> Any:
        return {"images": values} if isinstance(values, str) else values

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        if len(values) != 1:
            raise ValueError("give exactly one of `images`, `classes` and `rarest`")
        return values

    def resolved(self, base: Path) -> Self:
        return type(self)(images=resolve_images(self.images, base)) if self.images else self


def _folds(value: Any) -> int | str:
    value = int(value) if isinstance(value, str) and value.isdecimal() else value
    if not (value and isinstance(value, str)) and value not in range(2, config.MOST_FOLDS + 1):
        raise ValueError(f"give a number from 2 to {config.MOST_FOLDS}, or the name of a column")
    return value if isinstance(value, str) else int(value)


class TaskEntry(Section):
    data: Any = None
    data_seed: int = Field(default=0, ge=0, lt=2**32)
    max_train: int | None = Field(default=None, ge=2)
    imbalance: float | None = Field(default=None, ge=1)
    noise: Noise | None = None
    validation: Literal["as_given", "balanced", "matched"] = "as_given"
    groups: tuple[int, int] | None = None
    metric: str | None = None
    checkpoint: config.Checkpoint | None = None
    ood: Ood | None = None
    folds: Annotated[Any, AfterValidator(_folds)] = None
    positive: Names | None = None
    threshold: Annotated[dict[str, float], BeforeValidator(_lower_case)] | None = None
    prevalence: float | None = None
    subgroups: Names | None = None
    external: dict[Name, Any] | None = None
    tag: str | None = None
    methods: Methods | None = None
    recipe: Values = {}
    suspects: bool = False

    @model_validator(mode="after")
    def _check_decision(self) -> Self:
        config.check_decision(self.threshold, self.prevalence, bool(self.positive))
        return self


class Search(Section):
    sampler: Annotated[str, AfterValidator(_name_or_file)] | None = None  # the folder's, else gp
    trials: int = Field(default=12, ge=0, le=10_000)
    startup: int = Field(default=5, ge=1, le=1024)
    parallel: int = Field(default=2, ge=1)
    repeats: int = Field(default=1, ge=1, le=100)
    share: bool = True
    per_fold: bool = True
    pruning: Literal["none", "asha"] = "none"
    seed: int = Field(default=0, ge=0, lt=2**20)
    space: Values = {}


class Sweep(Section):
    over: str
    values: dict[str, Any] = Field(default={}, max_length=MAX_SWEEP_VALUES)  # by label

    @classmethod
    def complete(cls, values: dict[str, Any]) -> dict[str, Any]:
        points = values.get("values", {})
        points = _as_list(points) if isinstance(points, str) else points
        if not isinstance(points, list | dict):
            raise ValueError("`values` must be a list, such as [10, 100]")
        pairs = points.items() if isinstance(points, dict) else ((_label(v), v) for v in points)
        labelled = {str(label): value for label, value in pairs}
        if len({label.casefold() for label in labelled}) < len(points):
            raise ValueError("two values have one label: name them, as in {mild: …, severe: …}")
        if isinstance(values.get("over"), str):
            values["over"] = values["over"].removeprefix("recipe.").removeprefix("backbone.")
        return values | {"values": json.loads(json.dumps(labelled, default=str))}


def _label(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError("such values need labels, as in {mild: …, severe: …}")
    if isinstance(value, float):
        return f"{value:g}"
    return Path(value).name if isinstance(value, str) else str(value).lower()


class Study(Section):
    name: Name
    description: str = ""
    tasks: dict[Name, TaskEntry] = Field(min_length=1)
    methods: Methods | None = None
    multilabel_methods: Methods | None = None
    backbones: Annotated[list[BackboneEntry], BeforeValidator(_as_list), Field(min_length=1)]
    image_size: int | None = Field(default=None, ge=4, le=2048)
    recipe: Values = {}
    search: Search = Search()
    sweep: Sweep | None = None
    seeds: int = Field(default=5, ge=1, le=SEEDS_PER_REPEAT)
    baseline: str | None = None
    focus: str | None = None
    transferred: bool = True
    skip_absent: bool = False
    designs: list[dict[str, Any]] | None = None  # for --time: changes, of which the last is best
    threads: int | None = Field(default=None, ge=1, le=1024)
    precision: config.Precision = "auto"
    compile: bool | None = None  # the folder's, else off
    gpus_per_run: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] | None = None
    network_cache_gb: float = Field(default=5, ge=0)
    save_every: float = Field(default=120, ge=0)
    run_time_limit: float | None = Field(default=None, gt=0, le=1e8)  # seconds

    _defaults: Defaults = PrivateAttr(default_factory=Defaults)

    @property
    def defaults(self) -> Defaults:
        """No key of the file: a study that goes on in a folder takes them from there."""
        return self._defaults

    @property
    def stated_gpus(self) -> float | None:
        """`gpus_per_run`, where it is a number."""
        return None if self.gpus_per_run == "auto" else self.gpus_per_run

    def with_defaults(self, defaults: Defaults) -> Self:
        copy = self.model_copy()
        copy._defaults = defaults
        return copy

    def method_entries(self) -> list[MethodEntry]:
        """Every entry of every list, and the parents that they define in place."""
        lists = [self.methods, self.multilabel_methods, *(t.methods for t in self.tasks.values())]
        listed = [entry for methods in lists for entry in methods or ()]
        return listed + [entry.parent for entry in listed if isinstance(entry.parent, MethodEntry)]


def validated(kind: type[T], values: Any, where: object) -> T:
    """`values` as a `kind`, or an InputError that names the first faulty key."""
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as failure:
        # In a union, the complaint of the richer form is the telling one.
        error = next(
            (e for e in failure.errors() if e["loc"][-1:] != ("str",)), failure.errors()[0]
        )
    path = [
        str(part) for part in error["loc"] if "[" not in str(part) and part != "constrained-float"
    ]
    if error["type"] == "unexpected_keyword_argument":
        sections = (config.RunConfig, config.Task, config.Backbone, config.MethodConfig)
        others = [
            field.name for section in (*sections, config.Compute) for field in fields(section)
        ]
        known = RECIPE_KEYS if kind is Recipe else (*RECIPE_KEYS, *others)
        problem = str(unknown("key", path.pop(), known))
    elif error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        problem = "this key is required"
    else:
        problem = f"{error['msg']}, not {error['input']!r:.60}"
    place = ", ".join(filter(None, (str(where), ".".join(path))))
    raise InputError(f"{place}: {problem.rstrip('.')}{'' if problem.endswith('?') else '.'}")
