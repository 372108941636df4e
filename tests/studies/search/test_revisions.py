"""A stored result is reused only if all that made it is unchanged."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.studies.workflows.folders import merge
from evenhand.trainables import job as worker
from tests.analysis.folders import page_text
from tests.studies.support import InlineStudy, pretend, really_train, write_study

STAINED = """
from pathlib import Path
import numpy as np, torch

class Stained(torch.nn.Module):
    def __init__(self):
        super().__init__()
        stain = np.load(Path(__file__).with_name("stain.npy"))
        self.register_buffer("stain", torch.tensor(stain).float(), persistent=False)
        self.conv = torch.nn.Conv2d(3, 6, 3)

    def forward(self, images):
        return self.conv(torch.einsum("ij,njhw->nihw", self.stain, images)).mean((2, 3))

def build():
    return Stained()
"""
ONE_RUN = {"search": {"trials": 0}}


def test_a_changed_stain_matrix_gives_new_features_and_runs_and_stops_a_model(tmp_path, capsys):
    def run(stain):
        np.save(tmp_path / "stain.npy", stain)
        worker.forget_inputs()
        study = InlineStudy(path, tmp_path / "out", really_train)
        return len(study.jobs), list(study.table("curves")["loss"])

    (tmp_path / "stained.py").write_text(STAINED)
    recipe = {"epochs": 2, "finetune": "head", "augment": "none"}
    path = write_study(
        tmp_path, methods=["erm"], backbones=["stained.py"], recipe=recipe, **ONE_RUN
    )
    trained, losses = run(np.eye(3))
    assert trained == 1
    evenhand.train(tmp_path / "out/fixed_configs/t/stained/erm.yaml", tmp_path / "model")
    trained, others = run(5 * np.eye(3)[::-1])
    assert trained == 1
    assert others != losses  # so the features were computed anew
    assert "a file that your code reads changed" in capsys.readouterr().out
    with pytest.raises(InputError, match="no longer predicts as it did"):
        evenhand.predict(tmp_path / "model", tmp_path / "cells.npz")
    # Rounding, as between two kinds of CPU, is no change.
    assert run(np.eye(3) * (1 + 1e-6)) == (0, losses)


def method(top="", build="pass", criterion="pass"):
    return (
        f"import sys\nfrom pathlib import Path\nfrom evenhand import Method\n"
        f"FAR = Path(__file__).parents[1] / 'far'\nsys.path.insert(0, str(FAR))\n{top}\n"
        f"class Mine(Method):\n    def build(self):\n        super().build()\n        {build}\n"
        f"    def criterion(self, logits, labels):\n        {criterion}\n"
    )


@pytest.mark.parametrize(
    ("text", "edited"),
    [
        (method("import lab_losses"), "lab_losses.py"),
        (method("import lab_losses"), "lab_tools/deep.py"),
        (method(criterion="from lab_tools import deep"), "lab_tools/deep.py"),
        (method("import runpy; runpy.run_path(str(FAR / 'lab_losses.py'))"), "lab_losses.py"),
        (method("WEIGHTS = (FAR / 'weights.txt').read_text()"), "weights.txt"),
        (method(build="(FAR / 'weights.txt').read_text()"), "weights.txt"),
    ],
    ids=["module", "its module", "late import", "run by path", "file", "file in build"],
)
def test_an_edit_in_another_folder_trains_the_method_anew(tmp_path, monkeypatch, text, edited):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("lab_losses", "lab_tools", "lab_tools.deep"):
        sys.modules.pop(name, None)
    files = {"lab_losses.py": "import lab_tools.deep", "lab_tools/deep.py": "", "weights.txt": ""}
    for name, content in (files | {"../own/mine.py": text}).items():
        (tmp_path / "far" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "far" / name).write_text(content)
    path = write_study(tmp_path / "own", methods=["erm", "mine.py"], **ONE_RUN)
    assert [len(InlineStudy(path, tmp_path / "out").jobs) for _ in range(2)] == [2, 0]
    (tmp_path / "far" / edited).write_text(f"{files[edited]}\nSCALE = 2")
    assert [len(InlineStudy(path, tmp_path / "out").jobs) for _ in range(2)] == [1, 0]
    with pytest.raises(InputError, match="disagree"):
        merge([tmp_path / "out", InlineStudy(path, tmp_path / "other").out], tmp_path / "both")


def test_the_table_and_the_verdict_show_methods_that_ran_on_other_devices(tmp_path, capsys):
    def on(device):
        return lambda job, store: replace(pretend(job, store), device=device)

    InlineStudy(write_study(tmp_path, methods=["erm"], seeds=2), tmp_path / "out", on("cpu"))
    assert "cpu)" not in capsys.readouterr().out
    InlineStudy(write_study(tmp_path, seeds=2), tmp_path / "out", on("cuda"))
    for text in (capsys.readouterr().out, page_text(evenhand.report(tmp_path / "out"))):
        assert "did not all run alike" in text
        assert "erm ran on cpu" in text
        assert "cuda)" in text
    ranked = pd.read_csv(tmp_path / "out/rankings.csv")
    assert {*zip(ranked["method"], ranked["device"], strict=True)} == {
        ("erm", "cpu"),
        ("focal", "cuda"),
    }
