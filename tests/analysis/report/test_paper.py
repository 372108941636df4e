"""The files that go into a paper."""

import re
import shutil
import subprocess

import pytest

from evenhand.analysis.report import drawing
from evenhand.studies.workflows.folders import report
from tests.analysis.folders import SKILLS, build_report, write_study
from tests.studies import support

MANY = {
    f"a_method_with_a_long_name_{n}": dict.fromkeys(SKILLS["erm"], n / 30) for n in range(57)
} | SKILLS


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(drawing.Album, "add", lambda album, found: None)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
@pytest.mark.parametrize(
    "skills", [SKILLS, pytest.param(MANY, marks=pytest.mark.exhaustive)], ids=["3", "60"]
)
def test_every_table_compiles_and_fits_the_page(tmp_path, skills):
    write_study(tmp_path, skills, {"50% & more_": {}, "b": {}}, seeds=2, images=40, epochs=2)
    with (tmp_path / "study.yaml").open("a") as file:
        file.write("focus: la\n")
    build_report(tmp_path)
    tables = [path for path in tmp_path.glob("tables/*.tex") if path.stem != "protocol"]
    assert {"focus", "rankings", "results"} <= {path.stem for path in tables}
    body = "".join(rf"\input{{tables/{path.name}}}\clearpage " for path in tables)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        rf"{body}\sloppy\input{{tables/protocol}}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert not re.findall(r"Overfull.*|.*too large.*", done.stdout)
    labels = [name for path in tables for name in re.findall(r"label\{.*\}", path.read_text())]
    assert len(labels) == len(set(labels))


def test_the_best_score_is_bold(tmp_path):
    build_report(write_study(tmp_path))
    rows = (tmp_path / "tables/rankings.tex").read_text().splitlines()
    bold = {row.split()[0]: row.count("textbf") for row in rows if row.endswith(r"\\")}
    assert bold["erm"] == 0 < bold["la"]


def test_the_methods_paragraph_and_the_references_say_what_was_done(tmp_path):
    path = support.write_study(tmp_path, search={"trials": 6}, seeds=2)
    out = support.InlineStudy(path, tmp_path / "out", support.really_train).out
    report(out)
    paragraph = (out / "tables/protocol.tex").read_text()
    for fact in (
        "(erm and focal)",
        r"16$\times$16 pixels",
        "44 training, 24 validation and 24 test images",
        "not grouped by patient",
        "for focal, gamma (",
        "Gaussian process",
        "of one worker's time",
    ):
        assert fact in paragraph
    assert "Focal Loss for Dense Object Detection" in (out / "tables/references.bib").read_text()
    assert (support.read_table(out, "tables/compute")["parameters"] > 0).all()
