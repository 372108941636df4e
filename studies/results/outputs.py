"""What a user takes from a study's folder: tables, predictions and configurations."""

import json
from collections.abc import Callable, Iterator

import pandas as pd

from evenhand.analysis.manifest import Manifest
from evenhand.analysis.report.export import to_csv
from evenhand.studies.config.files import to_yaml
from evenhand.studies.results.review import REVIEW, review_lists
from evenhand.studies.results.tables import Tables
from evenhand.studies.search.entries import Entry, FinalRun
from evenhand.trainables.job_files import run_file

CONFIG_FOLDERS = {"fixed": "fixed_configs", "tuned": "best_configs"}
JOURNAL = "optuna.log"
# All that `output_files` can give begins with one of these.
FROM_STORE = (
    *("trials.csv", "results.csv", "curves.csv", JOURNAL, "predictions/", "suspects/"),
    *(f"{name}/" for name in (*CONFIG_FOLDERS.values(), REVIEW)),
)
OF_ONE_RUN = ("seed", "cutoffs", "candidates")


def output_files(
    manifest: Manifest, entries: list[Entry], tables: Tables, read: Callable[[str], bytes | None]
) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. `read` gives a file of the store."""
    from evenhand.studies.results.journal import journal

    for name, table in vars(tables).items():
        yield f"{name}.csv", to_csv(table).encode()
    yield JOURNAL, journal(manifest, entries)
    finals = [entry for entry in entries if isinstance(entry, FinalRun)]
    weights = {cell.name: cell.weights for cell in manifest.cells}
    for entry in finals:
        if entry.config and entry.arm in CONFIG_FOLDERS:
            config = {k: v for k, v in entry.config.to_dict().items() if k not in OF_ONE_RUN}
            data = manifest.tasks[entry.cell.task].fingerprints
            config["fingerprints"] = data | {"weights": weights[entry.cell]}
            yield f"{CONFIG_FOLDERS[entry.arm]}/{entry.cell}.yaml", to_yaml(config)
        if entry.record and not entry.record.failed:
            name = f"{entry.cell}/{entry.arm}-{entry.seed}"
            yield f"predictions/{name}.npz", read(run_file(entry.run, ".npz")) or b""
            if rows := read(run_file(entry.run, ".suspects.json")):
                yield f"suspects/{name}.csv", to_csv(pd.DataFrame(json.loads(rows))).encode()
    for task, table in review_lists(manifest, finals, read).items():
        yield f"{REVIEW}/{task}.csv", to_csv(table).encode()
