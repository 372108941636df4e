"""One run's configuration: read from an exported file, or made from names."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from studies import spaces
from studies.preparation import prepare
from studies.schema import Study, validated
from studies.study_file import resolve_paths
from studies.variants import default_space
from trainables.backbones.factory import check_name
from trainables.config import Compute, MethodConfig, RunConfig
from trainables.errors import InputError


def configuration(
    data: str | Path | Mapping[str, Any],
    method: str | Mapping[str, Any] = "erm",
    backbone: str | Mapping[str, Any] = "tiny",
    *,
    recipe: Mapping[str, Any] | None = None,
    **task: Any,
) -> dict[str, Any]:
    """A method's fixed configuration, checked, for `trainable` or `train`.

    The arguments take the forms of a study file, and `task` takes a task's keys.
    """
    tasks = {
        "task": {"data": str(data) if isinstance(data, Path) else data, "methods": [method], **task}
    }
    values = {"name": "run", "tasks": tasks, "backbones": [backbone], "recipe": recipe}
    study = resolve_paths(validated(Study, values, "configuration"), Path.cwd())
    return prepare(study).cells[0].config({}, 0, Compute()).to_dict()


def checked_config(values: Mapping[str, Any], where: object, trust_code: bool) -> RunConfig:
    """Users edit exported files, so each is checked as a study file is."""
    config = validated(RunConfig, dict(values), where)
    check_name(config.backbone.model)
    spaces.make_recipe(vars(config.recipe), f"{where}, recipe")
    if parent := config.parent:
        method = _checked_method(parent.method, f"{where}, parent", trust_code)
        config = replace(config, parent=replace(parent, method=method))
    return replace(config, method=_checked_method(config.method, str(where), trust_code))


def _checked_method(method: MethodConfig, where: str, trust_code: bool) -> MethodConfig:
    for file, source in method.sources.items():
        # The user's own file, still in its place, needs no permission.
        own = Path(file).is_file() and Path(file).read_text("utf-8-sig", "replace") == source
        if not (own or trust_code):
            raise InputError(
                f"{where} holds the Python code of the method {Path(file).name}, which would run "
                "here. Read it under `sources`, and give --trust-code if you trust it."
            )
    space = spaces.method_space(default_space(method, where), method.params, {}, where)
    return replace(method, params={name: parameter.fixed for name, parameter in space.items()})
