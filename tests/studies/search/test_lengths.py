"""The pilot that chooses the epochs, and the check of a number that was given."""

from dataclasses import replace

import numpy as np
import pytest

import evenhand
from evenhand.analysis.folder import read_study
from evenhand.analysis.report.summary import summarise
from evenhand.analysis.stats.findings import findings_of
from evenhand.studies.config.files import read_mapping
from evenhand.trainables.records import Epoch
from tests.studies.support import InlineStudy, assert_same_tables, pretend, write_data, write_study

AUTO = {"batch_size": 16, "lr": 1e-3}


def learners(**needed):
    """Each method's score rises until it has had the epochs that it needs."""

    def perform(job, store):
        record, config = pretend(job, store), job.config
        epochs = np.arange(1, config.recipe.epochs + 1)
        scores = record.objective * np.minimum(1, epochs / needed[config.method.parts[0]])
        curve = [Epoch(int(n), 1.0, s, s) for n, s in zip(epochs, scores.tolist(), strict=True)]
        best = curve[-1].val
        return replace(
            record, objective=best, curve=curve, metrics=record.metrics and {"score": best}
        )

    return perform


def run(folder, perform, out="out", options=None, **keys):
    folder.mkdir(exist_ok=True)
    write_data(folder / "cells.npz", held_out=60)
    path = write_study(folder, **{"recipe": AUTO, "check_epochs": True} | keys)
    return InlineStudy(path, folder / out, perform, **options or {})


def epochs_of(study):
    return {cell.method: cell.epochs for cell in read_study(study.out).manifest.cells}


def first_sentence(study):
    return summarise(findings_of(read_study(study.out))).sentences[0]


@pytest.mark.parametrize("needed", [{"erm": 30, "focal": 3}, {"erm": 3, "focal": 30}])
def test_all_methods_get_the_epochs_that_the_slowest_needs(tmp_path, needed):
    study = run(tmp_path, learners(**needed))
    assert epochs_of(study) == {"erm": 40, "focal": 40}
    assert read_mapping(study.out / "best_configs/t/tiny/erm.yaml")["recipe"]["epochs"] == 40
    finals = set(study.table("results")["run"])
    assert all((len(job.inputs.splits) > 2) == (job.key in finals) for job in study.jobs)
    assert "epochs" not in first_sentence(study)


def test_a_method_added_later_takes_the_folders_number_and_is_checked(tmp_path):
    perform = learners(erm=3, focal=3, rs=100)
    first = run(tmp_path, perform)
    assert not run(tmp_path, perform).jobs
    before = epochs_of(first)["erm"]
    later = run(tmp_path, perform, methods=["erm", "focal", "rs"])
    assert set(epochs_of(later).values()) == {before}
    assert f"after {before} epochs" in first_sentence(later)
    assert "the lead of rs (+" in first_sentence(later)


def test_the_cap_holds_is_told_and_can_be_raised(tmp_path):
    perform = learners(erm=3, focal=60)
    study = run(tmp_path, perform, max_epochs=20)
    assert "after 20 epochs" in first_sentence(study)
    assert epochs_of(run(tmp_path, perform, max_epochs=160))["erm"] == 80


@pytest.mark.parametrize(("erm", "told"), [(3, False), (20, True)])
def test_given_epochs_are_checked(tmp_path, erm, told):
    study = run(tmp_path, learners(erm=erm, focal=3), recipe=AUTO | {"epochs": 10})
    assert set(epochs_of(study).values()) == {10}
    assert ("after 10 epochs" in first_sentence(study)) == told
    assert sum(job.config.recipe.epochs == 20 for job in study.jobs) == 2


def test_a_stop_during_the_pilot_changes_nothing(tmp_path):
    perform = learners(erm=30, focal=3)
    whole = run(tmp_path, perform, out="whole")
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, perform, options={"stop_after": 9})
    resumed = run(tmp_path, perform, options={"workers": 3, "shuffle": 1})
    assert len(resumed.jobs) == len(whole.jobs) - 9
    assert_same_tables(resumed.out, whole.out)


def test_the_plan_allows_for_the_pilot(tmp_path):
    path = write_study(tmp_path, recipe=AUTO)
    planned = evenhand.plan(path, tmp_path / "out", workers=1, quiet=True).runs
    assert 10 < len(run(tmp_path, learners(erm=100, focal=3), check_epochs=False).jobs) <= planned


def test_a_bundle_opens_without_a_new_pilot(tmp_path):
    perform = learners(erm=3, focal=60)
    study = run(tmp_path, perform, max_epochs=20)
    evenhand.bundle(study.out, tmp_path / "b.zip")
    changes = {"data": str(tmp_path)}
    assert not InlineStudy(tmp_path / "b.zip", tmp_path / "copy", perform, changes=changes).jobs
