"""`study.yaml`: the resolved study, and how it differs from the one that a folder holds."""

import json
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from studies.folder import MANIFEST, OUTPUTS, read_manifest
from studies.jobs import Runs, method_versions
from studies.preparation import Cell, Prepared, PreparedTask
from studies.protocol import arms
from studies.schema import Study, validated
from studies.sweeps import expand
from trainables.config import stated_rate
from trainables.data.dataset import Dataset
from trainables.errors import InputError
from trainables.loop import LOOP_VERSION

PACKAGES = ("evenhand", "torch", "torchvision", "timm", "ray", "optuna", "numpy", "scipy")
DATA_KEYS = ("data", "data_seed", "max_train", "imbalance", "noise", "validation", "ood")
RULE_KEYS = ("metric", "checkpoint", "class_groups", "stated_rate", "ood")


def describe(prepared: Prepared, runs: Runs, stored: dict[str, Any] | None) -> dict[str, Any]:
    study = prepared.study
    earlier = stored["record"] if stored else {"versions": {}, "compute": {}}
    record = {
        "versions": earlier["versions"],
        "compute": earlier["compute"] | vars(runs.compute) | {"loop_version": LOOP_VERSION},
        "tasks": {task.name: _describe_task(task) for task in prepared.tasks},
        "cells": [
            _describe_cell(cell, runs) | {"trials": study.search.trials, "arms": arms(study, cell)}
            for cell in prepared.cells
        ],
    }
    if prepared.points:
        record["points"] = [vars(point) for point in prepared.points]
    return json.loads(json.dumps(study.given() | {"record": record}))


def note_conditions(manifest: dict[str, Any], device: str) -> list[str]:
    """Add the device and the versions that are about to train. Returns those that now mix."""
    record, mixed = manifest["record"], []
    versions = [(record["versions"], name, _version(name)) for name in PACKAGES]
    for section, name, value in [(record["compute"], "device", device), *versions]:
        if name not in section:
            section[name] = value
        elif value not in section[name].split(" and "):
            section[name] += f" and {value}"
            mixed.append(f"{name} {section[name]}")
    return mixed


def fingerprints(data: Dataset) -> dict[str, str]:
    return {name: split.fingerprint for name, split in data.splits.items()}


def stored_manifest(folder: Path, prepared: Prepared) -> dict[str, Any] | None:
    """The study in `folder`, if this one may go on there."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder as --out.")
    if not (folder / MANIFEST).exists():
        if not (folder / "store" / "lock").exists():
            _refuse_foreign_files(folder)
        return None
    stored = read_manifest(folder)
    held = stored["record"]["tasks"]
    for task in prepared.tasks:
        if task.name in held and held[task.name]["fingerprints"] != fingerprints(task.data):
            raise InputError(
                f"{folder} holds a study of other data: {_data_change(stored, task)}. "
                "Give a new --out."
            )
    known = [task["fingerprints"] for task in held.values()]
    if not any(fingerprints(task.data) in known for task in prepared.tasks):
        raise InputError(
            f"{folder} holds a study of other data (its tasks are {', '.join(held)}). "
            "Give a new --out."
        )
    return stored


def changes(stored: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """A sentence for each difference, with the cells that it touches."""
    before, after = stored["record"], new["record"]
    sentences = [
        f"{change}."
        for old, now in (
            (
                stored["search"] | {"seeds": stored["seeds"]},
                new["search"] | {"seeds": new["seeds"]},
            ),
            (before["compute"], after["compute"]),
        )
        for change in _differences(old, now, skip={"space"})
    ]
    for name in (name for name in after["tasks"] if name in before["tasks"]):
        rules = [{key: r["tasks"][name].get(key) for key in RULE_KEYS} for r in (before, after)]
        sentences += [f"{change} in task {name}." for change in _differences(*rules)]
    old_cells, new_cells = ({_label(cell): cell for cell in r["cells"]} for r in (before, after))
    touched: dict[str, list[str]] = {}
    for label, cell in (old_cells | new_cells).items():
        if label not in old_cells or label not in new_cells:
            found = [
                "New" if label in new_cells else "No longer ranked, though their runs are kept"
            ]
        else:
            found = list(_differences(old_cells[label], cell, skip={"trials", "arms", "epochs"}))
        for change in found:
            touched.setdefault(change, []).append(label)
    for change, labels in touched.items():
        more = f" and {len(labels) - 3} more" if len(labels) > 3 else ""
        sentences.append(f"{change}: {', '.join(labels[:3])}{more}.")
    return sentences


def _differences(old: Any, new: Any, *, skip: Any = (), name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in (key for key in old | new if key not in skip):
            yield from _differences(old.get(key), new.get(key), name=f"{name}.{key}".lstrip("."))
    elif old != new:
        named = {"code": "The method's code changed", "weights": "The starting weights changed"}
        yield named.get(name) or f"{name} changed from {old} to {new}"


def _data_change(stored: dict[str, Any], task: PreparedTask) -> str:
    held, now = stored["record"]["tasks"][task.name]["fingerprints"], fingerprints(task.data)
    splits = ", ".join(name for name in now if held[name] != now[name])
    earlier = validated(Study, {k: v for k, v in stored.items() if k != "record"}, MANIFEST)
    entries = (expand(earlier)[0].tasks[task.name], task.entry)
    keys = [{key: entry.given().get(key) for key in DATA_KEYS} for entry in entries]
    cause = "; ".join(_differences(*keys)) or "the images or labels themselves changed"
    return f"task '{task.name}' now differs in {splits} ({cause})"


def _refuse_foreign_files(folder: Path) -> None:
    if taken := [name for name in OUTPUTS if (folder / name).exists()]:
        raise InputError(
            f"{folder} holds no study, and a study would write over its {taken[0]}. "
            "Give a new --out."
        )


def _describe_task(task: PreparedTask) -> dict[str, Any]:
    data, noise = task.data, task.config.noise
    return {
        "metric": task.config.metric,
        "checkpoint": task.config.checkpoint,
        "tag": task.entry.tag,
        "baseline": task.baseline.name if task.baseline else None,
        "validation": task.config.validation,
        "multilabel": data.multilabel,
        "stand_in": data.stand_in,
        "classes": data.classes,
        "class_groups": task.class_groups.tolist(),
        "counts": {n: s.class_counts(len(data.classes)).tolist() for n, s in data.splits.items()},
        "fingerprints": fingerprints(data),
        "steps": data.steps,
        "warnings": data.warnings,
        "noise": task.noise,
        "stated_rate": stated_rate(noise) if noise else None,
        "ood": data.ood and {"images": len(data.ood), "fingerprint": data.ood.image_fingerprint},
    }


def _describe_cell(cell: Cell, runs: Runs) -> dict[str, Any]:
    variant, parent = cell.variant, cell.variant.parent
    weights = runs.weights_file(cell.backbone)
    return cell.names | {
        "parent": parent.name if parent else None,
        "shared": variant.shares,
        "uses_noise_rate": any(each.kind.needs_noise_rate for each in (variant, parent) if each),
        "epochs": variant.epochs,
        "recipe": vars(variant.recipe),
        "fixed": variant.method.params,
        "space": {name: parameter.describe() for name, parameter in variant.searched.items()},
        "code": [
            version
            for each in (variant, parent)
            if each
            for version in method_versions(each.method)
        ],
        "weights": Path(weights).stem if weights else None,
        "input_size": cell.backbone.size,
    }


def _label(cell: dict[str, Any]) -> str:
    return f"{cell['task']}/{cell['backbone']}/{cell['method']}"


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
