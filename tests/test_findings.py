"""The findings' page, tables and study file agree with each other."""

import numpy as np
import pandas as pd
import yaml

from evenhand.analysis.report.table import score_text
from evenhand.analysis.stats.rankings import standings
from evenhand.studies.config.study_file import load_study
from evenhand.trainables.config import Task
from evenhand.trainables.data.task import load_task
from tests.manual import ROOT
from tests.studies.support import InlineStudy, really_train, write_data
from tests.trainables.data.samples import SHARED, needs_shared

TABLES = ROOT / "findings/tables"
STUDY = ROOT / "findings/findings.yaml"


def test_the_page_shows_the_rankings_of_the_committed_runs():
    page = (ROOT / "docs/findings.md").read_text()
    ranked = standings(pd.read_csv(TABLES / "results.csv"))
    for (_, method), arms in ranked.groupby(["task", "method"]):
        cells = (f"{score_text(row)} ({row.rank})" for row in arms.itertuples())
        assert f"| `{method}` | {' | '.join(cells)} |" in page


def test_the_committed_runs_are_all_that_the_study_file_asks_for():
    study = load_study(STUDY)
    cells = [(name, m.name) for name, t in study.tasks.items() for m in t.methods or study.methods]
    for name, each in {"trials": study.search.trials, "results": 3 * study.seeds}.items():
        counts = pd.read_csv(TABLES / f"{name}.csv").groupby(["task", "method"]).size()
        assert counts.to_dict() == dict.fromkeys(cells, each)


@needs_shared
def test_the_study_file_still_draws_the_same_blood_cells():
    recorded = yaml.safe_load((TABLES / "conditions.yaml").read_text())["data"]
    tasks = load_study(STUDY).tasks
    for name in ("pbc_lt100", "pbc_noisy50"):
        keys = {k: v for k, v in tasks[name].given().items() if k in Task.__annotations__}
        data, _ = load_task(Task(**keys | {"data": str(SHARED / "pbc_28.npz")}))
        found = {split: images.fingerprint for split, images in data.splits.items()}
        assert found == recorded[name]["fingerprints"]


def test_the_retina_study_votes_among_neighbours(tmp_path):
    changes = {"data": str(write_data(tmp_path / "cells.npz", (24, 12, 12))), "backbones": "tiny"}
    study = ROOT / "findings/retina/retina.yaml"
    done = InlineStudy(study, tmp_path / "out", really_train, changes=changes)
    (stored,) = done.out.glob("predictions/*/*/*/*.npz")
    votes = 11 * np.load(stored)["probs"]
    assert np.allclose(votes, votes.round(), atol=1e-3)
    assert done.table("results")["score"].item() > 0.6
