"""A study's tables, predictions and exported configurations, made from its store."""

import filecmp
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.metrics import GROUP_METRICS, METRICS
from analysis.page.export import to_csv
from studies.files import write_bytes, write_mapping
from studies.store import Entry, Record, Store
from trainables.job_files import run_file

CELL = ["task", "backbone", "method"]
TRIALS = [*CELL, "repeat", "trial", "status", "objective", "seconds", "params"]
TRIALS += ["parent_seconds", "run"]
FINAL = [*CELL, "arm", "repeat", "seed"]
RESULTS = [*FINAL, "status", "score", *METRICS, "seconds", "score_last5", "score_best_val"]
RESULTS += ["score_oracle", *GROUP_METRICS, "val_score", "parent_seconds", "run"]
CURVES = [*FINAL, "epoch", "loss", "val", "test"]
ARMS = ("fixed", "tuned", "transferred")
CONFIG_FOLDERS = {"fixed": "fixed_configs", "tuned": "best_configs"}


def ended_entries(store: Store, manifest: dict[str, Any]) -> Iterator[tuple[Entry, Record]]:
    """In the study's own order, whatever the order in which they ended."""
    places = {_cell(cell): place for place, cell in enumerate(manifest["record"]["cells"])}

    def order(entry: Entry) -> tuple[int, ...]:
        if "arm" in entry:
            return places[_cell(entry)], 1, ARMS.index(entry["arm"]), entry["seed"]
        return places[_cell(entry)], 0, entry["repeat"], entry["trial"]

    ranked = (entry for entry in store.index() if entry["ranked"] and _cell(entry) in places)
    for entry in sorted(ranked, key=order):
        if record := store.record(entry["run"]):
            yield entry, record


def read_tables(store: Store, manifest: dict[str, Any]) -> dict[str, pd.DataFrame]:
    trials, results, curves = [], [], []
    for entry, record in ended_entries(store, manifest):
        row = {"parent_seconds": 0.0, **record, **entry, "val_score": record["objective"]}
        row |= record.get("metrics", {}) | {"params": json.dumps(entry["params"])}
        if "arm" in entry:
            results.append([row.get(column) for column in RESULTS])
            curves += [[(entry | epoch)[c] for c in CURVES] for epoch in record.get("curve", ())]
        else:
            trials.append([row[column] for column in TRIALS])
    tables = {"trials": (trials, TRIALS), "results": (results, RESULTS), "curves": (curves, CURVES)}
    seconds = {"seconds": 3, "parent_seconds": 3}
    return {
        name: pd.DataFrame(rows, columns=columns).round(seconds)
        for name, (rows, columns) in tables.items()
    }


def write_outputs(folder: Path, manifest: dict[str, Any]) -> None:
    store = Store.of(folder)
    for name, table in read_tables(store, manifest).items():
        write_csv(table, folder / f"{name}.csv")
    for entry, record in ended_entries(store, manifest):
        if "arm" in entry and record["status"] != "failed":
            _write_final_run(folder, store, entry)
    _write_configs(folder, store, manifest)


def _write_final_run(folder: Path, store: Store, entry: Entry) -> None:
    task, backbone, method = _cell(entry)
    name = Path(task, backbone, method, f"{entry['arm']}-{entry['seed']}")
    stored, shown = (
        store.root / run_file(entry["run"], ".npz"),
        folder / "predictions" / f"{name}.npz",
    )
    if not (shown.exists() and filecmp.cmp(stored, shown)):
        shown.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(stored, shown)
    if suspects := store.read(run_file(entry["run"], ".suspects.json")):
        write_csv(pd.DataFrame(json.loads(suspects)), folder / "suspects" / f"{name}.csv")


def _write_configs(folder: Path, store: Store, manifest: dict[str, Any]) -> None:
    configs = {(_cell(e), e["arm"]): e["config"] for e in store.index() if "config" in e}
    for cell in manifest["record"]["cells"]:
        task, backbone, method = _cell(cell)
        fingerprints = manifest["record"]["tasks"][task]["fingerprints"] | {
            "weights": cell["weights"]
        }
        for arm, name in CONFIG_FOLDERS.items():
            path = folder / name / task / backbone / f"{method}.yaml"
            if config := configs.get((_cell(cell), arm)):
                settings = {k: v for k, v in config.items() if k not in ("seed", "cutoffs")}
                write_mapping(path, settings | {"fingerprints": fingerprints})
            elif path.exists():  # of an earlier form of the study, so it must not pass for current
                path.replace(path.with_suffix(".yaml.superseded"))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_bytes(path, to_csv(table).encode())


def _cell(row: dict[str, Any]) -> tuple[str, ...]:
    return tuple(row[name] for name in CELL)
