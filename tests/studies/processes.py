"""The command line in a process of its own, and the processes that it starts."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
PATIENCE = 400  # seconds; only a hang should reach it


def start_study(study, out, *arguments, env=None):
    command = [sys.executable, ROOT / "studies/run.py", "--study", study, "--out", out, *arguments]
    with Path(f"{out}.log").open("w") as log:
        return psutil.Popen(
            [str(part) for part in command],
            cwd=Path(out).parent,
            env=os.environ | (env or {}),
            stdout=log,
            stderr=subprocess.STDOUT,
        )


def output(out):
    return Path(f"{out}.log").read_text()


def wait_for(condition, driver):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert driver.poll() is None, "the driver ended first"
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def survivors(processes, seconds=20):
    alive = psutil.wait_procs(processes, timeout=seconds)[1]
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@contextlib.contextmanager
def ended_afterwards(process):
    """Ray's processes share their starter's fate."""
    try:
        yield process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
