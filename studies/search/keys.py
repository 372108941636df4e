"""Names each run by all that decides its result."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from evenhand.analysis.metrics import operating_point
from evenhand.studies.config.method_specs import earlier_params
from evenhand.trainables.config import MethodConfig, RunConfig, stated_rate
from evenhand.trainables.data.dataset import class_positions
from evenhand.trainables.features.cache import VERSION as FEATURES_VERSION
from evenhand.trainables.job import Inputs
from evenhand.trainables.methods.from_file import code_name
from evenhand.trainables.methods.registry import inherited, method_class, part_classes
from evenhand.trainables.training.loop import LOOP_VERSION
from evenhand.trainables.user_code import is_code


def run_key(
    config: RunConfig,
    inputs: Inputs,
    parent_key: str | None,
    suspects: bool,
    revisions: Sequence[str] = (),
    format_1_code: Sequence[str] = (),
) -> str:
    """Inputs are named by content, so paths and the names in the study do not count."""
    task, earlier = config.task, earlier_params(config.method).items()
    # Leaving out what acts as before keeps old keys valid when a method or the recipe gains a key.
    params = {k: v for k, v in config.method.params.items() if (k, v) not in earlier}
    decisive = {
        "loop": LOOP_VERSION,
        "inputs": [
            inputs.splits,
            inputs.classes,
            inputs.model.identity,
            inputs.size,
            inputs.weights,
        ],
        "task": [task.metric, task.checkpoint, task.groups],
        "noise": [task.noise["kind"], stated_rate(task.noise)] if task.noise else None,
        "method": [method_versions(config.method, format_1_code), params],
        "recipe": config.recipe.changes(method_class(config.method).roles()),
        "compute": [config.compute.threads, config.compute.precision],
        "run": [config.seed, config.cutoffs, parent_key, suspects],
    }
    # A trial records the task's metric alone, and a final run all of them.
    if task.positive and (operating_point(task.metric) or len(inputs.splits) > 2):
        decisive["positive"] = class_positions(task.positive, inputs.classes, "positive class")
    if config.compute.compile and not inputs.features:
        decisive["compile"] = True
    if revisions:
        decisive["revisions"] = revisions
    if inputs.features:
        decisive["features"] = FEATURES_VERSION
    return name_of(decisive | ({"candidates": config.candidates} if config.candidates else {}))


def method_versions(method: MethodConfig, format_1_code: Sequence[str] = ()) -> list[str]:
    own = (code_name(part, method.sources, format_1_code) for part in method.parts if is_code(part))
    built_in = (base for part in part_classes(method) for base in inherited(part))
    return sorted([*own, *(f"{base.name} {base.version}" for base in built_in)])


def name_of(values: Any) -> str:
    canonical = json.loads(json.dumps(values), parse_int=float)  # 2 and 2.0 are one value
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()[:24]
