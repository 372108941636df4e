"""The manual's links, study files and generated table."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from studies.cli import app
from studies.files import parse_yaml
from studies.listings import methods_page
from studies.schema import Study, validated
from tests.studies.support import SMALL, InlineStudy, really_train, write_data

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALLEST = {"backbones": "tiny", "trials": 0, "seeds": 1, "epochs": 1}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_method_table_is_the_registrys():
    assert (ROOT / "docs/methods.md").read_text() == methods_page() + "\n"


def test_links_lead_somewhere():
    links = [
        page.parent / to
        for page in PAGES
        for to in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
    ]
    assert [link for link in links if not link.exists()] == []
    assert set(PAGES[1:]) <= {link.resolve() for link in links}


def test_commands_use_flags_that_exist():
    commands = typer.main.get_command(app).commands
    text = "\n".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", " ")
    shown = re.findall(r"evenhand (\w+)(.*)", text.replace("studies/run.py", "evenhand run"))
    assert len(shown) > 5
    for name, arguments in shown:
        known = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert {
            word for word in shlex.split(arguments, comments=True) if word.startswith("--")
        } <= known


def test_each_part_of_a_study_file_in_the_manual_is_valid():
    for block in blocks(ROOT / "docs/study-file.md", "yaml"):
        assert validated(Study, {"name": "s"} | SMALL | parse_yaml(block, "docs"), "docs").tasks


@pytest.mark.parametrize("example", ["docs/study-file.md", "examples/own_method.yaml"])
def test_the_example_studies_run(tmp_path, example):
    study = ROOT / example
    if study.suffix == ".md":
        write_data(tmp_path / "cells.npz")
        (study := tmp_path / "study.yaml").write_text(blocks(ROOT / example, "yaml")[0])
    results = InlineStudy(study, tmp_path / "out", really_train, changes=SMALLEST).table("results")
    assert list(results["status"]) == ["ok"] * 4
