"""A study's tables, predictions and exported configurations, made from its store."""

import filecmp
import json
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.metrics import DETECTION_METRICS, GROUP_METRICS, METRICS
from analysis.page.export import to_csv
from studies.files import write_bytes, write_mapping
from studies.store import Entry, Store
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

Tables = dict[str, pd.DataFrame]


def ranked_entries(store: Store, manifest: dict[str, Any]) -> list[Entry]:
    """In the study's own order, whatever the order in which they were proposed."""
    places = {_cell(cell): place for place, cell in enumerate(manifest["record"]["cells"])}

    def order(entry: Entry) -> tuple[int, ...]:
        if "arm" in entry:
            return places[_cell(entry)], 1, ARMS.index(entry["arm"]), entry["seed"]
        return places[_cell(entry)], 0, entry["repeat"], entry["trial"]

    ranked = (entry for entry in store.index() if entry["ranked"] and _cell(entry) in places)
    return sorted(ranked, key=order)


def read_tables(store: Store, manifest: dict[str, Any], entries: list[Entry]) -> Tables:
    """A row for each entry whose run has ended."""
    detects = any(task.get("ood") for task in manifest["record"]["tasks"].values())
    result_columns = [*RESULTS, *DETECTION_METRICS * detects]
    trials, results, curves = [], [], []
    for entry in entries:
        if not (record := store.record(entry["run"])):
            continue
        row = {"parent_seconds": 0.0, **record, **entry, "val_score": record["objective"]}
        row |= record.get("metrics", {}) | {"params": json.dumps(entry["params"])}
        if "arm" in entry:
            results.append([row.get(column) for column in result_columns])
            curves += [[(entry | epoch)[c] for c in CURVES] for epoch in record.get("curve", ())]
        else:
            trials.append([row[column] for column in TRIALS])
    tables = {
        "trials": (trials, TRIALS),
        "results": (results, result_columns),
        "curves": (curves, CURVES),
    }
    seconds = {"seconds": 3, "parent_seconds": 3}
    return {
        name: pd.DataFrame(rows, columns=columns).round(seconds)
        for name, (rows, columns) in tables.items()
    }


def write_outputs(folder: Path, manifest: dict[str, Any], entries: list[Entry]) -> Tables:
    store = Store.of(folder)
    tables = read_tables(store, manifest, entries)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    for run in tables["results"].query("status != 'failed'").to_dict("records"):
        _write_final_run(folder, store, run)
    _write_configs(folder, manifest, entries)
    return tables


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


def _write_configs(folder: Path, manifest: dict[str, Any], entries: list[Entry]) -> None:
    configs = {(_cell(e), e["arm"]): e["config"] for e in entries if "config" in e}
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
