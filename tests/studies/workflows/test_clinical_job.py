"""From a folder of images to a model that others can evaluate and run."""

import json
import re
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import balanced_accuracy_score, recall_score

import evenhand
from evenhand.studies.cli import app as cli
from evenhand.studies.config.files import read_mapping
from evenhand.studies.results.review import pooled
from tests.manual import ROOT
from tests.studies.support import InlineStudy, really_train, write_study
from tests.support import make_split

CLASSES = np.array(["bkl", "mel", "nv"])
TASK = {
    "data": {"path": "ours", "size": 12, "split_column": "split"},
    "positive": "MEL",
    "prevalence": 0.02,
    "subgroups": ["sex", "age"],
    "external": {"clinic": "theirs"},
    "suspects": True,
}


def write_clinic(folder, counts, seed, names=CLASSES, splits=True):
    """Every fifth label is wrong, so that no score is perfect."""
    made = make_split(counts, seed, side=60)
    rows = np.arange(len(made))
    folder.mkdir()
    for name, pixels in zip(made.ids, made.pixels, strict=True):
        Image.fromarray(pixels).save(folder / f"im{name}.jpg")
    table = pd.DataFrame({"image": [f"im{name}" for name in made.ids]})
    table["dx"] = names[(made.labels + (rows % 5 == 0)) % 3]
    table["patient"] = [f"p{seed}-{row // 2}" for row in rows]
    table["sex"] = np.where(rows // 6 % 2, "female", "<b>male|")
    table["age"] = 20 + rows // 2 % 60
    if splits:
        table["split"] = np.array(["train", "val", "test"])[rows // 2 % 3]
    table.to_csv(folder / "labels.csv", index=False)
    return table.assign(truth=names[made.labels]).set_index("image")


def command(*words):
    return cli.app([str(word) for word in words], standalone_mode=False)


def run_job(folder):
    path = write_study(
        folder,
        tasks={"t": TASK},
        methods=["erm", "posthoc_la"],
        seeds=2,
        recipe={"epochs": 4, "batch_size": 16, "lr": 3e-3},
    )
    study = InlineStudy(path, folder / "out", really_train, quiet=True)
    evenhand.train(folder / "out/best_configs/t/tiny/posthoc_la.yaml", folder / "model", quiet=True)
    return study


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    ours = write_clinic(folder / "ours", [60, 60, 120], 0)
    theirs = write_clinic(folder / "theirs", [15, 15, 20], 1, np.char.upper(CLASSES), splits=False)
    study = run_job(folder)
    evenhand.report(folder / "out")
    return folder, study, ours, theirs


def test_the_report_scores_subgroups_and_the_external_set(job):
    folder, _, ours, theirs = job
    runs = [np.load(folder / f"out/predictions/t/tiny/erm/tuned-{seed}.npz") for seed in (0, 1)]
    women = (ours.loc[runs[0]["ids"], "sex"] == "female").to_numpy()
    expected = [
        balanced_accuracy_score(r["labels"][women], r["probs"][0, women].argmax(1)) for r in runs
    ]
    table = pd.read_csv(folder / "out/tables/subgroups.csv").set_index(["method", "group"])
    row = table.loc["erm", "female"]
    assert (row["images"], row["value"]) == (women.sum(), pytest.approx(np.mean(expected)))
    assert row["low"] < row["value"] < row["high"]

    truth = theirs.loc[runs[0]["external/clinic/ids"], "dx"].str.lower()
    called = [CLASSES[run["external/clinic/probs"][0].argmax(1)] for run in runs]
    outside = pd.read_csv(folder / "out/tables/external.csv").set_index("method")
    expected = np.mean([balanced_accuracy_score(truth, each) for each in called])
    assert outside.loc["erm", "value"] == pytest.approx(expected)
    page = (folder / "out/report.html").read_text()
    assert all(text in page for text in ("do worst on", "The ranking", "at 90% specificity"))
    assert "<b>male" not in page


def test_predict_keeps_its_columns_and_the_threshold_holds_on_validation_data(job):
    folder, _, ours, _ = job
    table = evenhand.predict(folder / "model", folder / "ours").set_index("id").join(ours)
    assert list(table)[:4] == ["predicted", "p_bkl", "p_mel", "p_nv"]
    np.testing.assert_allclose(table["risk"], table["calibrated_mel"])
    val, test = (table[table["split"] == name] for name in ("val", "test"))
    well = val[val["dx"] != "mel"]
    assert 0.9 <= (~well["positive"]).mean() < 0.9 + 1 / len(well)
    metrics = json.loads((folder / "model/metrics.json").read_text())
    sensitivity = recall_score(test["dx"] == "mel", test["positive"])
    assert metrics["sensitivity_at_threshold"] == pytest.approx(sensitivity)
    card = (folder / "model/model_card.md").read_text()
    assert all(
        text in card for text in ("## Limits", "prevalence of 2%", "'clinic'", r"\<b\>male\|")
    )


def test_nothing_is_fitted_or_chosen_on_test_or_external_data(job, tmp_path):
    folder, study, *_ = job
    for name in ("ours", "theirs"):
        path = shutil.copytree(folder / name, tmp_path / name) / "labels.csv"
        table = pd.read_csv(path)
        scored = table["split"] == "test" if name == "ours" else table.index >= 0
        table.loc[scored, "dx"] = np.roll(table.loc[scored, "dx"], 1)
        table.to_csv(path, index=False)
    other = run_job(tmp_path)

    pd.testing.assert_frame_equal(study.table("trials"), other.table("trials"))
    for name in ("model/model.safetensors", "out/labels_to_review/t.csv"):
        assert (folder / name).read_bytes() == (tmp_path / name).read_bytes()
    fitted = [read_mapping(each / "model/model.yaml")["calibration"] for each in (folder, tmp_path)]
    assert fitted[0] == fitted[1]
    assert list(study.table("results")["score"]) != list(other.table("results")["score"])


def test_evaluate_matches_classes_by_name_and_leaves_out_what_was_trained_on(job, tmp_path, capsys):
    folder, _, ours, theirs = job
    mixed = shutil.copytree(folder / "theirs", tmp_path / "mixed")
    seen = ours.index[ours["split"] == "train"][0]
    shutil.copy(folder / f"ours/{seen}.jpg", mixed / "copy.jpg")
    table = pd.read_csv(mixed / "labels.csv")
    table.loc[len(table)] = ["copy", "NV", "new", "female", 50]
    table.loc[0, "patient"] = ours.loc[seen, "patient"]
    table.to_csv(mixed / "labels.csv", index=False)
    command("evaluate", folder / "model", mixed, "--out", tmp_path / "page", "--prevalence", 0.3)

    said = capsys.readouterr().out
    assert "1 of 51 images, such as 'copy', were left out" in said
    assert re.search("1 of 50 images, .* were left out, since their patient", said)
    theirs = theirs.iloc[1:]
    predicted = evenhand.predict(folder / "model", folder / "theirs").set_index("id")["predicted"]
    expected = balanced_accuracy_score(theirs["dx"].str.lower(), predicted[theirs.index])
    assert json.loads((tmp_path / "page/metrics.json").read_text())["score"] == pytest.approx(
        expected
    )
    page = (tmp_path / "page/evaluation.html").read_text()
    assert all(text in page for text in ("prevalence of 30%", "By sex", "<svg"))

    table.replace({"BKL": "scc"}).to_csv(mixed / "labels.csv", index=False)
    with pytest.raises(evenhand.InputError, match=r"does not know .*scc.*relabel"):
        command("evaluate", folder / "model", mixed, "--out", tmp_path / "other")


def test_patients_of_the_same_name_are_scored_once_they_are_said_to_be_others(job, tmp_path):
    folder, _, ours, _ = job
    mixed = shutil.copytree(folder / "theirs", tmp_path / "mixed")
    table = pd.read_csv(mixed / "labels.csv")
    table["patient"] = ours["patient"][ours["split"] == "train"].iloc[0]
    table.to_csv(mixed / "labels.csv", index=False)
    with pytest.raises(evenhand.InputError, match=r"None of these .*own_patients: true"):
        evenhand.evaluate(folder / "model", mixed, tmp_path / "refused")
    others = {"path": str(mixed), "own_patients": True}
    assert evenhand.evaluate(folder / "model", others, tmp_path / "scored")["images"] == 50


def test_a_models_folder_holds_no_hash_of_a_patient(job, tmp_path, monkeypatch, capsys):
    folder, *_ = job
    with np.load(folder / "model/training_hashes.npz") as stored:
        assert set(stored) == {"images", "patients_kept_as"}
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another_machine"))
    command("evaluate", folder / "model", folder / "theirs", "--out", tmp_path / "page")
    assert "patients were not checked" in capsys.readouterr().out


def test_the_example_repeats_predict_from_the_onnx_file(job, tmp_path, capsys, monkeypatch):
    folder, *_ = job
    monkeypatch.setattr("evenhand.studies.workflows.export.LARGEST_FILE", 0)
    command("export", folder / "model", "--onnx", tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx.data").exists()
    assert str(ROOT).encode() not in (tmp_path / "m.onnx").read_bytes()
    expected = evenhand.predict(folder / "model", folder / "theirs")
    files = [str(folder / f"theirs/{name}.jpg") for name in expected["id"]]
    capsys.readouterr()
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "m.onnx"), *files])
    runpy.run_path(str(ROOT / "examples/onnx_predict.py"))

    found = pd.DataFrame(map(json.loads, capsys.readouterr().out.splitlines()))
    for output, prefix in (("probabilities", "p_"), ("calibrated", "calibrated_")):
        np.testing.assert_allclose([*found[output]], expected.filter(like=prefix), atol=1e-4)
    assert [called for (called,) in found["positive"]] == list(expected["positive"])


def test_predict_averages_models(job, tmp_path):
    folder, *_ = job
    config = folder / "out/fixed_configs/t/tiny/erm.yaml"
    evenhand.train(config, tmp_path, seed=5, threshold={"sensitivity": 0.8}, quiet=True)
    models = [folder / "model", tmp_path]
    each = [evenhand.predict(model, folder / "theirs") for model in models]
    both = evenhand.predict(models, folder / "theirs")
    for column in ("p_mel", "risk"):
        np.testing.assert_allclose(both[column], (each[0][column] + each[1][column]) / 2, atol=1e-6)
    assert "positive" not in both


def test_the_labels_to_review_are_the_wrong_ones(job):
    folder, _, ours, _ = job
    table = pd.read_csv(folder / "out/labels_to_review/t.csv").set_index("id").join(ours)
    assert set(table["runs"]) == {2}  # erm's tuned runs, and none of posthoc_la
    assert (table["likely_label"] == table["truth"]).mean() > 0.7
    assert len(table) >= 5
    assert Image.open(folder / "out/labels_to_review/t.png").width > 1000


def test_pooling_needs_most_runs_to_doubt_a_label():
    votes = {"kept": "aab", "doubted": "bbc", "split": "abc"}
    rows = [(name, "a", vote, 0.5 + len(name) / 100) for name in votes for vote in votes[name]]
    table = pooled(pd.DataFrame(rows, columns=["id", "label", "predicted", "suspicion"]))
    assert table[["id", "likely_label", "votes"]].to_numpy().tolist() == [
        ["doubted", "b", 2],
        ["split", "b", 1],
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"positive": "mell"}, "Did you mean 'mel'"),
        ({"positive": "bkl,mel,nv"}, "every class"),
        ({"metric": "sensitivity_at_specificity_90"}, "count as the disease"),
        ({"positive": "mel", "threshold": {"specificity": 90}}, "between 0 and 1"),
        ({"prevalence": 0.1}, "needs the task's `positive`"),
        ({"subgroups": "sx"}, "Did you mean 'sex'"),
        ({"external": {"again": "nowhere/at/all"}}, "external set 'again'"),
    ],
)
def test_faulty_keys_are_refused(job, keys, message):
    folder, *_ = job
    with pytest.raises(evenhand.InputError, match=message):
        evenhand.configuration(folder / "ours", **keys)
