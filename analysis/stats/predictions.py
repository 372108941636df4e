"""What the stored predictions show: errors by class, calibration and the test set's uncertainty."""

from collections import defaultdict
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, find

from evenhand.analysis.manifest import TaskRecord
from evenhand.analysis.metrics import BINS, Scores, divide, reliability, stated_and_right
from evenhand.analysis.stats.blocks import Block
from evenhand.analysis.stats.sampling import margin, wilson
from evenhand.analysis.stats.stored import Predicted, Reader

Summary = dict[str, Any]


@dataclass(frozen=True)
class Errors:
    """Tables by method and arm, each a mean over the runs and the epochs that the rule uses."""

    test_set: pd.DataFrame = field(default_factory=pd.DataFrame)
    per_class: pd.DataFrame = field(default_factory=pd.DataFrame)
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    unread: list[str] = field(default_factory=list)
    # For each method and arm: how far the score moves when one patient counts twice.
    influences: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)

    def lead_margin(self, method: str, other: str, arm: str) -> float:
        """Half the 95% interval that the test set alone gives the difference of two methods."""
        if not {(method, arm), (other, arm)} <= self.influences.keys():
            return np.nan
        difference = self.influences[method, arm] - self.influences[other, arm]
        return margin(difference, np.arange(len(difference)))


def read_errors(
    folder: Traversable, block: Block, task: TaskRecord, baseline: str | None
) -> Errors:
    reader, summaries, split = Reader(folder, block, task), {}, None
    for method, arm, split in reader.each():
        rounds = ([_summarise(epoch, task.metric) for epoch in own] for own in split.scores(task))
        summaries[method, arm] = _mean(list(map(_mean, rounds)))
    if split is None:
        return Errors(unread=reader.unread)
    sums = {key: np.bincount(split.patients, own["influence"]) for key, own in summaries.items()}
    tables = _tables(summaries, split, np.array(task.classes), baseline)
    return Errors(**tables, unread=reader.unread, influences=sums)


def _summarise(scores: Scores, metric: str) -> Summary:
    return {
        "influence": scores.score_influence(metric),
        "sensitivity": scores.sensitivity,
        "specificity": scores.specificity,
        "confusion": csr_array(scores.truth, dtype=float).T @ csr_array(scores.predicted),
        "binned": reliability(*stated_and_right(scores)),
        "ece": np.array(scores["calibration_error"]),
    }


def _mean(summaries: list[Summary]) -> Summary:
    return {key: sum(each[key] for each in summaries) / len(summaries) for key in summaries[0]}


def _tables(
    summaries: dict[tuple[str, str], Summary],
    split: Predicted,
    classes: np.ndarray,
    baseline: str | None,
) -> dict[str, pd.DataFrame]:
    labels, patients = split.labels, split.patients
    truth = labels.astype(bool) if labels.ndim == 2 else np.eye(len(classes), dtype=bool)[labels]
    # Images of one patient are not independent, so the intervals count patients.
    counts = {
        name: np.array([len(np.unique(patients[column])) for column in among.T])
        for name, among in (("sensitivity", truth), ("specificity", ~truth))
    }
    parts: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for (method, arm), own in summaries.items():
        base = summaries.get((baseline or "", arm)) if method != baseline else None
        lead = margin(own["influence"] - base["influence"], patients) if base else np.nan
        rates = {"class": classes, "images": truth.sum(0), "patients": counts["sensitivity"]}
        for name, count in counts.items():
            low, high = wilson(own[name], count)
            rates |= {name: own[name], f"{name}_low": low, f"{name}_high": high}
        count, confidence, right = own["binned"]
        tables: dict[str, dict[str, Any]] = {
            "test_set": {
                "images": [len(labels)],
                "patients": patients.max() + 1,
                "margin": margin(own["influence"], patients),
                "lead_margin": lead,
            },
            "per_class": rates,
            "calibration": {
                "ece": own["ece"],
                "bin": np.arange(BINS),
                "share": count / count.sum(),
                "confidence": divide(confidence, count),
                "observed": divide(right, count),
            },
        }
        if labels.ndim == 1:
            true, predicted, images = find(own["confusion"])  # only the counts that are not zero
            order = np.lexsort((predicted, true))
            tables["confusion"] = {
                "true": classes[true[order]],
                "predicted": classes[predicted[order]],
                "images": images[order],
                "share": (images / truth.sum(0)[true])[order],
            }
        for name, columns in tables.items():
            parts[name].append({"method": method, "arm": arm} | columns)
    return {name: _concatenate(columns) for name, columns in parts.items()}


def _concatenate(parts: list[dict[str, Any]]) -> pd.DataFrame:
    columns = zip(*(np.broadcast_arrays(*part.values()) for part in parts), strict=True)
    return pd.DataFrame(dict(zip(parts[0], map(np.concatenate, columns), strict=True)))
