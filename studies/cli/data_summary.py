"""What `evenhand data` shows: splits, class counts, duplicates, leaks and sample images."""

import io
from collections import defaultdict
from typing import Any

import numpy as np
import yaml
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evenhand.trainables.data.dataset import Dataset, Split
from evenhand.trainables.data.leaks import find_leaks

SAMPLES_PER_CLASS = 10
SHEET_CLASSES = 60
SHEET_SIDE = 128


def summarise(dataset: Dataset, near_duplicates: bool = True) -> dict[str, Any]:
    digests = {name: split.image_digests for name, split in dataset.splits.items()}
    leaks = find_leaks(dataset, near_duplicates)
    return {
        "classes": list(dataset.classes),
        "multilabel": dataset.multilabel,
        "stand_in": dataset.stand_in,
        "image_shape": list(dataset.train.pixels.shape[1:]),
        "splits": {name: _counts(s, len(dataset.classes)) for name, s in dataset.splits.items()},
        "duplicates": _duplicates(dataset, digests),
        "groups_across_splits": _groups_across_splits(dataset),
        "leaks": leaks,
        "steps": list(dataset.steps),
        "warnings": list(dict.fromkeys([*dataset.warnings, *(k["sentence"] for k in leaks)])),
        "data": dataset.source,
    }


def _counts(split: Split, num_classes: int) -> dict[str, Any]:
    counts = split.class_counts(num_classes)
    present = counts[counts > 0]
    return {
        "images": len(split),
        "groups": len(set(split.groups.tolist())),
        "class_counts": counts.tolist(),
        "imbalance": float(present.max() / present.min()) if present.size else None,
    }


def _duplicates(dataset: Dataset, digests: dict[str, np.ndarray]) -> dict[str, Any]:
    values, counts = np.unique(np.concatenate(list(digests.values())), return_counts=True)
    copies = defaultdict(list)
    for name, split in dataset.splits.items():
        for i in np.flatnonzero(np.isin(digests[name], values[counts > 1])):
            copies[digests[name][i]].append((name, split.labels[i].tobytes(), str(split.ids[i])))
    sets = [list(zip(*members, strict=True)) for members in copies.values()]
    return {
        "sets": len(sets),
        "images": sum(len(ids) for _, _, ids in sets),
        "sets_across_splits": sum(len(set(splits)) > 1 for splits, _, _ in sets),
        "sets_with_different_labels": sum(len(set(labels)) > 1 for _, labels, _ in sets),
        "examples": [list(ids[:5]) for _, _, ids in sets[:5]],
    }


def _groups_across_splits(dataset: Dataset) -> int:
    train, val, test = (set(split.groups.tolist()) for split in dataset.splits.values())
    return len(train & val | train & test | val & test)


def print_summary(summary: dict[str, Any], console: Console) -> None:
    for step in summary["steps"]:
        console.print(Text(step))
    splits = summary["splits"].values()
    table = Table("class", box=box.SIMPLE_HEAD)
    for name in summary["splits"]:
        table.add_column(name, justify="right")
    for k, name in enumerate(summary["classes"]):
        table.add_row(Text(name), *(f"{split['class_counts'][k]:,}" for split in splits))
    table.add_section()
    for key, form in (("images", ","), ("groups", ","), ("imbalance", ",.1f")):
        cells = ("" if split[key] is None else format(split[key], form) for split in splits)
        table.add_row(key, *cells, style="bold")
    console.print(table)

    copies = summary["duplicates"]
    found = (
        f"{copies['images']:,} images in {copies['sets']:,} sets; {copies['sets_across_splits']:,} "
        f"sets cross splits, and {copies['sets_with_different_labels']:,} differ in their labels"
    )
    console.print(Text(f"Exact duplicates: {found if copies['sets'] else 'none'}."))
    crossing = summary["groups_across_splits"]
    if crossing or any(split["groups"] < split["images"] for split in splits):
        console.print(Text(f"Groups that cross splits: {crossing:,}."))
    else:
        console.print("No patient or lesion is known to have several images.")
    for warning in summary["warnings"]:
        console.print(Text(f"Warning: {warning}", style="yellow"))


def data_block(summary: dict[str, Any], seed: int) -> str:
    """A task's keys that read the data in just this way, ready to paste."""

    def line(key: str, value: Any) -> str:
        flow = yaml.safe_dump(
            {key: value},
            default_flow_style=True,
            sort_keys=False,
            allow_unicode=True,
            width=1 << 20,
        )
        return f"  {flow.strip()[1:-1]}"

    lines = [f"data_seed: {seed}"] * bool(seed) + ["data:"]
    return "\n".join(lines + [line(key, value) for key, value in summary["data"].items()])


def sample_sheet(dataset: Dataset) -> bytes:
    """A PNG with a row of training images for each class, as the networks get them."""
    from matplotlib.figure import Figure

    train, rng = dataset.train, np.random.default_rng(0)
    classes = dataset.classes[:SHEET_CLASSES]
    figure = Figure(figsize=(SAMPLES_PER_CLASS, len(classes)))
    axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[])
    stride = max(1, max(train.pixels.shape[1:3]) // SHEET_SIDE)
    names = []
    for k, name in enumerate(classes):
        members = np.flatnonzero(train.labels[:, k] if dataset.multilabel else train.labels == k)
        names.append(f"{name[:40]}\n{len(members):,} images")
        for column, member in enumerate(rng.permutation(members)[:SAMPLES_PER_CLASS]):
            image = train.pixels[train.rows[member], ::stride, ::stride]
            extent = (column + 0.02, column + 0.98, k + 0.48, k - 0.48)
            axes.imshow(np.broadcast_to(image, (*image.shape[:2], 3)), extent=extent)
    axes.set(xlim=(0, SAMPLES_PER_CLASS), ylim=(len(classes) - 0.5, -0.5))
    axes.set_yticks(range(len(classes)), names, parse_math=False)
    axes.tick_params(length=0)
    hidden = len(dataset.classes) - len(classes)
    axes.set_title("Training images" + (f" ({hidden} more classes not shown)" if hidden else ""))
    figure.savefig(sheet := io.BytesIO(), format="png", dpi=100, bbox_inches="tight")
    return sheet.getvalue()
