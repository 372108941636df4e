"""The design's import rules."""

import ast
import importlib.metadata
import subprocess
import sys
from pathlib import Path

import pytest

import evenhand

ROOT = Path(__file__).parents[1]
OURS = {"analysis", "search_spaces", "studies", "trainables", "evenhand"}


def imports(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield path.name, node.module


def run_without(blocked, code):
    block = f"import sys; sys.modules.update(dict.fromkeys({blocked!r}))\n"
    done = subprocess.run(
        [sys.executable, "-c", block + code], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("package", ["analysis", "search_spaces", "trainables"])
def test_packages_do_not_import_each_other(package):
    crossing = {name for _, name in imports(package) if name.split(".")[0] in OURS - {package}}
    assert crossing == ({"analysis.metrics"} if package == "trainables" else set())


def test_only_the_trainable_function_touches_ray():
    touching = {file for file, name in imports("trainables") if name.split(".")[0] == "ray"}
    assert touching == {"trainable.py"}


def test_the_loop_and_the_methods_import_on_a_bare_machine():
    code = "import trainables.standalone, trainables.data.task, trainables.methods.registry as r"
    run_without(
        ["ray", "optuna", "pydantic", "typer", "pooch", "matplotlib"], f"{code}; r.registered()"
    )


def test_analysis_and_reading_a_folder_need_no_torch_and_no_ray():
    code = "import evenhand, analysis.report, studies.terminal; evenhand.compare, evenhand.report"
    run_without(["ray", "timm"], f"{code}; assert 'torch' not in sys.modules")


def test_help_loads_nothing_heavy():
    run_without(
        ["ray", "torch", "pandas", "numpy"], "from studies.cli import main; main(['run', '--help'])"
    )


def test_no_module_beside_run_py_hides_another():
    taken = {*sys.stdlib_module_names, *importlib.metadata.packages_distributions()}
    assert not {path.stem for path in (ROOT / "studies").glob("*.py")} & taken


def test_the_loop_names_no_method():
    from trainables.methods.registry import registered

    tree = ast.parse((ROOT / "trainables" / "loop.py").read_text())
    assert not {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)} & set(
        registered()
    )


@pytest.mark.parametrize("name", sorted(set(evenhand.__all__) - {"trainable"}))
def test_the_api_exports_what_it_lists(name):
    assert getattr(evenhand, name).__name__ == name
