"""`evaluate`: a stored model's scores on labelled data."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from evenhand.analysis.manifest import TaskRecord
from evenhand.analysis.report.evaluation import FIGURE, PAGE, TABLE, evaluation_files, summary
from evenhand.analysis.stats.evaluation import Evaluation
from evenhand.analysis.stats.stored import Predicted
from evenhand.studies.cli import terminal
from evenhand.studies.config.data_keys import resolve_source
from evenhand.studies.results.model_card import describe_model
from evenhand.studies.results.models import Model
from evenhand.studies.results.withheld import public_sentences
from evenhand.trainables.config import check_decision
from evenhand.trainables.data.dataset import Dataset, class_positions
from evenhand.trainables.data.external import load_scored
from evenhand.trainables.data.subgroups import column_of, subgroups_of
from evenhand.trainables.errors import InputError
from evenhand.trainables.own_files import OwnFiles

METRICS = "metrics.json"
WRITTEN = (METRICS, PAGE, TABLE, f"figures/{FIGURE}.pdf")


def evaluate(
    folder: Path,
    data: str | Mapping[str, Any],
    out: Path,
    subgroups: Sequence[str] | None = None,
    prevalence: float | None = None,
) -> dict[str, Any]:
    """Nothing is fitted here: the calibration and the threshold are the stored ones."""
    OwnFiles(out).refuse_taken(WRITTEN)
    model, console = Model.load(folder), terminal.new_console()
    try:
        check_decision(None, prevalence, bool(model.calibration and model.calibration.positive))
    except ValueError as error:
        raise InputError(f"--prevalence: {error}.") from None
    source = resolve_source(data, Path.cwd())
    own = load_scored(
        source, model.classes, model.method.multilabel, model.preprocessing, model.seen
    )
    for sentence in (*own.steps, *(f"Warning: {each}" for each in own.warnings)):
        console.print(sentence)
    groups = subgroups_of(own, subgroups) if subgroups else None
    found = evaluation(model, "the given data", own, groups, prevalence)
    metric, scores = found.task.metric, found.scores("probabilities")
    metrics = {"metric": metric, "score": scores.score(metric), **scores.all(metric)}
    metrics = without_nan(metrics | {"images": len(own.test)} | calibrated_metrics(found))
    files = evaluation_files(describe_model(model), [found], card=False)
    OwnFiles(out).hand_over(files | {METRICS: json.dumps(metrics, indent=2).encode()})
    console.print(*summary(found), f"Page: {out / PAGE}", sep="\n")
    return metrics


def evaluation(
    model: Model,
    name: str,
    data: Dataset,
    subgroups: pd.DataFrame | None = None,
    prevalence: float | None = None,
) -> Evaluation:
    """On the test split of `data`. By default, with those of the task's subgroups that it has."""
    task, test = model.config.task, data.test
    if subgroups is None:
        present = {column.casefold() for column in (() if data.columns is None else data.columns)}
        subgroups = subgroups_of(
            data, [n for n in task.subgroups if column_of(n).casefold() in present]
        )
    record = TaskRecord(
        metric=task.metric,
        multilabel=model.method.multilabel,
        classes=list(model.classes),
        class_groups=model.method.setting.class_groups.tolist(),
        positive=list(class_positions(task.positive, model.classes, "positive class")),
    )
    images = Predicted(test.ids, test.groups, test.labels, [])
    outputs = model.outputs(model.cached_logits(test).nan_to_num())
    warnings = tuple(public_sentences(data.warnings, "warning"))
    return Evaluation(
        name, record, images, outputs, prevalence or task.prevalence, subgroups, warnings
    )


def calibrated_metrics(found: Evaluation) -> dict[str, float]:
    """The errors after calibration, and the rates at the threshold."""
    whole = found.table[(found.table["column"] == "") & found.table["prevalence"].isna()]
    errors = whole["metric"].isin(["brier", "log_loss", "calibration_error"])
    after = whole[errors & (whole["output"] == "calibrated")]
    rates = whole[whole["output"] == "positive"].groupby("metric")["value"].mean()
    named = {f"calibrated_{row.metric}": row.value for row in after.itertuples()}
    return named | {f"{name}_at_threshold": value for name, value in rates.items()}


def without_nan(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in metrics.items()}
