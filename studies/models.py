"""`train` and `predict`: from an exported configuration to a model, and on to new images."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import safetensors.torch
import torch
from rich.console import Console

from analysis.metrics import predicted_names
from studies import terminal
from studies.configurations import checked_config
from studies.files import read_mapping, write_bytes, write_mapping
from studies.manifest import fingerprints
from studies.schema import Ood, validated
from studies.tables import write_csv
from trainables import loop, weights
from trainables.backbones.factory import NetworkFactory
from trainables.config import RunConfig
from trainables.data.feed import Feed
from trainables.data.sources import load_images, resolve_source
from trainables.data.task import load_task
from trainables.device import configure, pick_device, settle_precision
from trainables.diagnostics import suspect_table
from trainables.errors import InputError
from trainables.materials import build_method
from trainables.standalone import load_materials, train_with_parent

MODEL, WEIGHTS, METRICS, SUSPECTS = (
    "model.yaml",
    "model.safetensors",
    "metrics.json",
    "suspects.csv",
)
LABELS = "training_labels"  # priors and per-image state take their shape from these


def train(
    config: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    seed: int = 0,
    data: str | Path | Mapping[str, Any] | None = None,
    suspects: bool = False,
    trust_code: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Train one configuration without Ray, and save the model. Returns `metrics.json`'s values."""
    console, out = terminal.new_console(quiet), Path(out).expanduser()
    if seed < 0:
        raise InputError(f"The seed must be at least 0, not {seed}.")
    if taken := [name for name in (MODEL, WEIGHTS, METRICS, SUSPECTS) if (out / name).exists()]:
        raise InputError(f"{out} holds a {taken[0]} already. Give a new --out.")
    run, studied = _read_config(config, data, trust_code)
    dataset, _ = load_task(run.task)
    for sentence in (*dataset.steps, *dataset.warnings):
        console.print(sentence)
    materials = load_materials(run, dataset, final=True)
    found = fingerprints(dataset) | {"weights": materials.networks.weights_digest}
    if differing := [name for name in studied if studied[name] != found.get(name)]:
        what = ", ".join(differing)
        console.print(
            f"Warning: not as in the study, so scores will differ: {what}.", style="yellow"
        )
    precision = settle_precision(run.compute.precision, materials.networks.device)
    run = replace(run, seed=seed, compute=replace(run.compute, precision=precision))
    materials.untrained(run)  # a method that refuses does so before its parent trains
    out.mkdir(parents=True, exist_ok=True)

    outcome = train_with_parent(run, materials, lambda now: _print_epoch(now, console), suspects)

    tensors = {**outcome.method.state_dict(), LABELS: torch.tensor(dataset.train.labels)}
    write_bytes(out / WEIGHTS, weights.to_bytes(tensors))
    about: dict[str, Any] = {"classes": dataset.classes, "preprocessing": dataset.preprocessing}
    about |= {"input_size": materials.networks.size, "config": run.to_dict()}
    write_mapping(out / MODEL, json.loads(json.dumps(about)))
    if outcome.train_probs is not None:
        write_csv(
            suspect_table(dataset.train, outcome.train_probs, dataset.classes), out / SUSPECTS
        )
    scores = {name: None if math.isnan(value) else value for name, value in outcome.metrics.items()}
    metrics = {"status": outcome.status, "metric": run.task.metric, **scores}
    metrics |= {"val_score": outcome.objective, "seed": seed, "seconds": outcome.seconds}
    write_bytes(out / METRICS, json.dumps(metrics, indent=2).encode())
    flag = "" if outcome.status == "ok" else f" ({outcome.status})"
    console.print(
        f"Test {run.task.metric}: {100 * outcome.metrics['score']:.2f}%{flag}. Model: {out}"
    )
    return metrics


def predict(model: str | Path, images: str | Path, *, trust_code: bool = False) -> pd.DataFrame:
    """For each image its `id`, the `predicted` class, and a column `p_<class>` for each class."""
    folder = Path(model).expanduser()
    about = read_mapping(folder / MODEL)
    if missing := {"classes", "preprocessing", "input_size", "config"} - about.keys():
        raise InputError(f"{folder / MODEL} is not whole: it lacks `{min(missing)}`.")
    config = checked_config(about["config"], folder / MODEL, trust_code)
    split = load_images(Path(images), about["preprocessing"])
    size, device, classes = tuple(about["input_size"]), pick_device(), tuple(about["classes"])
    if settle_precision("auto", device) == "float32":
        config = replace(config, compute=replace(config.compute, precision="float32"))
    configure(config.compute)
    networks = NetworkFactory(config.backbone.model, size, None, device)
    try:
        tensors = safetensors.torch.load_file(folder / WEIGHTS)
        method = build_method(config, classes, tensors.pop(LABELS).numpy(), networks)
        method.load_state_dict(tensors)
    except (OSError, safetensors.SafetensorError, KeyError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{folder / WEIGHTS} is damaged, or not this model's: {cause}") from None
    probs = loop.predict(method, Feed(split, size, config.recipe.augment, device)).numpy()
    predicted = predicted_names(probs, classes, method.multilabel)
    columns = {f"p_{name}": probs[:, index] for index, name in enumerate(classes)}
    return pd.DataFrame({"id": split.ids, "predicted": predicted, **columns})


def _read_config(
    config: str | Path | Mapping[str, Any], data: Any, trust_code: bool
) -> tuple[RunConfig, dict[str, str]]:
    if isinstance(config, Mapping):  # made by the caller's own program
        values, base, where, trust_code = dict(config), Path.cwd(), "configuration", True
    else:
        path = Path(config).expanduser()
        values, base, where = read_mapping(path), path.absolute().parent, path.name
    studied = values.pop("fingerprints", None) or {}
    run = checked_config(values, where, trust_code)
    source = resolve_source(data, Path.cwd()) if data else resolve_source(run.task.data, base)
    backbone = run.backbone
    if backbone.weights not in ("pretrained", "random"):
        backbone = replace(backbone, weights=str(base / backbone.weights))
    task = replace(run.task, data=source)
    if task.ood is not None:
        task = replace(task, ood=validated(Ood, task.ood, f"{where}, ood").resolved(base).given())
    return replace(run, task=task, backbone=backbone), studied


def _print_epoch(training: loop.Training, console: Console) -> None:
    row, method = training.history.curve[-1], training.method
    console.print(
        f"{method.name}, epoch {row['epoch']} of {method.epochs}: loss {row['loss']:.3f}, "
        f"validation {100 * row['val']:.1f}%"
    )
