"""The wheel, installed outside the checkout, runs the README's first example."""

import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd

from tests.manual import ROOT, blocks, commands
from tests.studies.processes import PATIENCE

SMALL = ["--trials", "2", "--seeds", "2", "--epochs", "1", "--methods", "erm,posthoc_la"]
SMALL += ["--set", "search.repeats=1"]
PIP = [sys.executable, "-m", "pip"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_installed_wheel_runs_the_first_example(tmp_path):
    install, example = commands(blocks(ROOT / "README.md", "sh")[0])
    assert install == ["pip", "install", "."]
    left_out = shutil.ignore_patterns(".*", "build", "*.egg-info", "findings", "fixtures")
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=left_out)
    assert not any(path.is_symlink() for path in source.rglob("*"))  # a zip would lose them
    offline = ["--no-deps", "--no-index", "--quiet"]
    run(*PIP, "wheel", ".", "--no-build-isolation", *offline, "--wheel-dir", tmp_path, cwd=source)
    shutil.rmtree(source)

    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    (wheel,) = tmp_path.glob("*.whl")
    run(*PIP, "--python", home / "bin/python", "install", *offline, wheel, cwd=tmp_path)
    # The dependencies are borrowed as a plain path, which leaves out the checkout's own hook.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert [path.name for path in packages.glob("[a-z]*") if "." not in path.name] == ["evenhand"]
    for name in ("analysis", "studies", "trainables", "search_spaces"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('a package of the user')")
    where = "import evenhand; print(evenhand.__file__)"
    assert Path(run(home / "bin/python", "-c", where, cwd=tmp_path).strip()).is_relative_to(home)

    printed = run(home / "bin" / example[0], *example[1:], *SMALL, "--workers", "1", cwd=tmp_path)

    out = tmp_path / "results/tuned_vs_fixed"
    assert "report.html" in printed
    assert "Verdict" in (out / "report.html").read_text()
    assert set(pd.read_csv(out / "rankings.csv")["arm"]) == {"fixed", "tuned", "transferred"}


def test_the_editable_install_and_run_py_find_the_checkout(tmp_path):
    where = "import evenhand.analysis.metrics as m; print(m.__file__)"
    found = Path(run(sys.executable, "-c", where, cwd=tmp_path).strip())
    assert found == ROOT / "analysis/metrics/__init__.py"
    # Without `site`, nothing that is installed says where Evenhand is.
    bare = ["env", f"PYTHONPATH={sysconfig.get_path('purelib')}", sys.executable, "-S"]
    assert "--study" in run(*bare, ROOT / "studies/run.py", "--help", cwd=tmp_path)
