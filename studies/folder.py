"""Opening a study's folder, which needs neither its data, nor torch, nor Ray."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from studies.files import read_mapping
from studies.store import Store
from studies.tables import Tables, ranked_entries, read_tables, write_outputs
from trainables.errors import InputError
from trainables.job_files import run_file

MANIFEST = "study.yaml"
OUTPUTS = (
    *("trials.csv", "results.csv", "curves.csv", "rankings.csv", "reversals.csv", "report.html"),
    *("store", "predictions", "best_configs", "fixed_configs", "suspects", "tensorboard"),
    *("tables", "figures"),
)


@dataclass(frozen=True)
class Status:
    manifest: dict[str, Any]
    running: bool
    trials: pd.DataFrame
    results: pd.DataFrame
    failures: dict[str, Path]  # a failed run's name, and its traceback

    @property
    def planned(self) -> tuple[int, int]:
        """How many trials and final runs the finished study has."""
        repeats, cells = self.manifest["search"]["repeats"], self.manifest["record"]["cells"]
        finals = sum(len(cell["arms"]) for cell in cells) * self.manifest["seeds"]
        return repeats * sum(cell["trials"] for cell in cells), repeats * finals


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} holds no study: it has no {MANIFEST}.")
    manifest = read_mapping(folder / MANIFEST)
    if "record" not in manifest:
        raise InputError(
            f"{folder / MANIFEST} is a study file, so {folder} is not the folder of a study's "
            "results. Give that folder, or a new --out."
        )
    return manifest


def read_status(folder: Path) -> Status:
    manifest, store = read_manifest(folder), Store.of(folder)
    return _status(store, manifest, read_tables(store, manifest, ranked_entries(store, manifest)))


def report(folder: str | Path) -> Path:
    """Rebuild a study's tables and its report. Returns the page's path."""
    return rebuild(Path(folder))[0]


def rebuild(folder: Path) -> tuple[Path, Status]:
    from analysis.report import build_report

    manifest, store = read_manifest(folder), Store.of(folder)
    if entries := ranked_entries(store, manifest):
        tables = write_outputs(folder, manifest, entries)
    else:  # a folder may be passed on without its store, and keeps its tables
        tables = read_tables(store, manifest, entries)
    return build_report(folder), _status(store, manifest, tables)


def _status(store: Store, manifest: dict[str, Any], tables: Tables) -> Status:
    failures = {}
    for table, columns in ((tables["trials"], ["trial"]), (tables["results"], ["arm", "seed"])):
        for row in table[table["status"] == "failed"].to_dict("records"):
            which = " ".join(f"{column} {row[column]}" for column in columns)
            name = f"{row['task']}/{row['backbone']}/{row['method']}, {which}"
            failures[name] = store.root / run_file(row["run"], ".error.txt")
    return Status(manifest, store.is_busy(), tables["trials"], tables["results"], failures)
