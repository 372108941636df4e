"""Writes simulated study folders, whose predictions agree with their scores."""

import html
import json
import re
from itertools import product

import numpy as np
import pandas as pd
import yaml

from evenhand.analysis.folder import read_study
from evenhand.analysis.metrics import Scores, class_groups
from evenhand.studies.results.folder import write_report

SPACE = {
    "lr": {"low": 1e-5, "high": 3e-2, "log": True},
    "weight_decay": {"low": 1e-6, "high": 1e-2, "log": True},
}
RECIPE = {"optimizer": "adam", "lr": 3e-4, "weight_decay": 0, "batch_size": 128, "augment": "flips"}
# How well each method separates the classes in each arm: focal and la change places.
SKILLS = {
    "erm": {"fixed": 0.8, "transferred": 1.2, "tuned": 1.2},
    "focal": {"fixed": 2.2, "transferred": 2.0, "tuned": 1.9},
    "la": {"fixed": 1.4, "transferred": 2.0, "tuned": 2.9},
}


def scores_table(truth, seeds=5, sd=0.005, task="t", repeats=1, rng=None):
    """The table of results.csv for {method: {arm: true score}}."""
    rng = rng or np.random.default_rng(0)
    rows = [
        (task, "tiny", method, arm, repeat, 1000 * repeat + seed, "ok", rng.normal(mean, sd))
        for method, arms in truth.items()
        for (arm, mean), repeat, seed in product(arms.items(), range(repeats), range(seeds))
    ]
    columns = ["task", "backbone", "method", "arm", "repeat", "seed", "status", "score"]
    return pd.DataFrame(rows, columns=columns)


def write_study(
    folder, skills=SKILLS, tasks=None, seeds=3, trials=8, repeats=1, images=200, classes=4, epochs=6
):
    """`tasks` maps each name to what it overrides in the task's record."""
    rng = np.random.default_rng(0)
    train = (1000 * 0.01 ** np.linspace(0, 1, classes)).astype(int)
    record = {
        "versions": {"evenhand": "0.1.0"},
        "compute": {"threads": 1},
        "tasks": {},
        "cells": [],
    }
    tables = {"results": [], "trials": [], "curves": []}
    for name, own in (tasks or {"lt": {}}).items():
        task = {
            "metric": "balanced_accuracy",
            "checkpoint": "best_val",
            "baseline": "erm" if "erm" in skills else None,
            "multilabel": False,
            "classes": [f"class {k}" for k in range(classes)],
            "class_groups": class_groups(train).tolist(),
            "counts": {
                "train": train.tolist(),
                "val": [20] * classes,
                "test": [images // classes] * classes,
            },
            "steps": ["The training split was cut to a long tail."],
        } | own
        record["tasks"][name] = task
        labels = np.arange(images) % classes
        if task["multilabel"]:
            labels = (rng.random((images, classes)) < 0.3).astype(np.uint8)
        truth = labels if task["multilabel"] else np.eye(classes)[labels]
        difficulty = rng.normal(size=truth.shape)
        for method in task.pop("methods", skills):
            cell = {"task": name, "backbone": "tiny", "method": method}
            record["cells"].append(
                cell
                | {
                    "arms": list(skills[method]),
                    "epochs": epochs,
                    "trials": trials,
                    "recipe": RECIPE,
                    "space": SPACE,
                }
            )
            tables["trials"] += [cell | row for row in _trials(rng, trials, repeats)]
            for (arm, skill), repeat, seed in product(
                skills[method].items(), range(repeats), range(seeds)
            ):
                run = cell | {"arm": arm, "repeat": repeat, "seed": 1000 * repeat + seed}
                kept = 5 if task["checkpoint"] == "last5" else 1
                logits = skill * truth + difficulty + 0.3 * rng.normal(size=(kept, *truth.shape))
                scores = _predict(folder, run, task, labels, logits)
                score = scores[task["metric"]]
                rules = {
                    "score_last5": score - 0.01,
                    "score_best_val": score,
                    "score_oracle": score + 0.01,
                }
                tables["results"].append(
                    run
                    | {
                        "status": "ok",
                        "score": score,
                        **scores,
                        "seconds": 30 + len(method),
                        **rules,
                        "parent_seconds": 0,
                    }
                )
                curve = score * (1 - 0.5 ** np.arange(1, epochs + 1)) + rng.normal(0, 0.01, epochs)
                tables["curves"] += [run | {"epoch": i, "test": x} for i, x in enumerate(curve, 1)]
    search = {"trials": trials, "startup": 5, "repeats": repeats, "pruning": "none"}
    settings = {"format_version": 1, "name": "simulated", "seeds": seeds, "search": search}
    (folder / "study.yaml").write_text(
        yaml.safe_dump(settings | {"transferred": True, "record": record}, sort_keys=False)
    )
    for name, rows in tables.items():
        if rows:
            pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
    return folder


def page_text(page):
    markup = re.sub(r"(?s)<style.*?</style>", "", page.read_text(encoding="utf-8"))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def _trials(rng, trials, repeats):
    for repeat, trial in product(range(repeats), range(trials)):
        lr, decay = 10 ** rng.uniform((-5, -6), (-1.6, -2))
        yield {
            "repeat": repeat,
            "trial": trial,
            "status": "ok",
            "objective": 0.8 - 0.05 * (np.log10(lr) + 3) ** 2 + rng.normal(0, 0.01),
            "seconds": rng.uniform(25, 35),
            "params": json.dumps({"lr": lr, "weight_decay": decay}),
            "parent_seconds": 0,
        }


def _predict(folder, run, task, labels, logits):
    odds = np.exp(logits - task["multilabel"])
    probs = (odds / (1 + odds if task["multilabel"] else odds.sum(-1, keepdims=True))).astype("f4")
    path = folder / "predictions" / run["task"] / run["backbone"] / run["method"]
    path.mkdir(parents=True, exist_ok=True)
    ids = np.arange(len(labels))
    np.savez_compressed(
        path / f"{run['arm']}-{run['seed']}.npz",
        ids=ids.astype(str),
        groups=(ids // 2).astype(str),
        classes=task["classes"],
        labels=labels,
        probs=probs,
    )
    epochs = [Scores(labels, each, np.array(task["class_groups"])).all() for each in probs]
    return {name: np.mean([epoch[name] for epoch in epochs]) for name in epochs[0]}


def build_report(folder):
    return write_report(read_study(folder), folder)
