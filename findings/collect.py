"""Copies what the findings rest on out of their studies' folders: scores and tuned configurations.

python findings/collect.py FOLDER [FOLDER ...]
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
import yaml

HERE = Path(__file__).parent
RUN = ["task", "backbone", "method", "repeat"]
COLUMNS = {
    "results": [*RUN, "arm", "seed", "status", "score", "val_score", "balanced_accuracy"],
    "trials": [*RUN, "trial", "status", "objective", "selected", "params"],
}


def copy_tables(folder: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, columns in COLUMNS.items():
        table = pd.read_csv(folder / f"{name}.csv", dtype=str)  # as text, to keep every digit
        table[columns].to_csv(out / f"{name}.csv", index=False)
    curves = pd.read_csv(folder / "curves.csv").query("method == 'erm'")
    means = curves.groupby(["task", "arm", "epoch"])[["val", "test"]].mean()
    means.round(4).to_csv(out / "erm_curves.csv")
    pd.read_csv(folder / "tables/test_set.csv").round(4).to_csv(out / "test_set.csv", index=False)

    # The rest of study.yaml holds the paths of the machine that ran it.
    record = yaml.safe_load((folder / "study.yaml").read_text())["record"]
    keys = ("fingerprints", "classes", "counts")
    data = {name: {key: task[key] for key in keys} for name, task in record["tasks"].items()}
    conditions = {"versions": record["versions"], "compute": record["compute"], "data": data}
    text = yaml.safe_dump(conditions, sort_keys=False, default_flow_style=None)
    (out / "conditions.yaml").write_text(text)


def copy_configs(folder: Path, out: Path) -> None:
    """Each is made to read its data from findings/data, wherever the checkout is."""
    shutil.rmtree(out, ignore_errors=True)
    for file in folder.glob("best_configs/*/*/*.yaml"):
        config = yaml.safe_load(file.read_text())
        task = config["task"]
        holder, key = (task["data"], "path") if isinstance(task["data"], dict) else (task, "data")
        holder[key] = f"../../../data/{Path(holder[key]).name}"
        copy = out / file.parents[1].name / file.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(yaml.safe_dump(config, sort_keys=False, default_flow_style=None))


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        copy_tables(folder, HERE / "tables" / folder.name)
        copy_configs(folder, HERE / "configs" / folder.name)
