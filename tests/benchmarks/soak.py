"""Kills the driver or a worker at random moments. The tables must equal an undisturbed study's.

python -m tests.benchmarks.soak [FAULTS]
"""

import contextlib
import random
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.studies.processes import ended_afterwards, output, start_study, survivors, wait_for
from tests.studies.support import assert_same_tables, write_study

STUDY = {
    "tasks": {"t": {"data": "cells.npz", "noise": {"kind": "symmetric", "rate": 0.3}}},
    "methods": ["erm", "coteaching", "elr", "crt"],
    "recipe": {"epochs": 8, "batch_size": 16, "lr": 3e-3},
    "seeds": 5,
    "save_every": 0,
}
FAULTS = {
    "worker": signal.SIGKILL,
    "kill": signal.SIGKILL,
    "term": signal.SIGTERM,
    "int": signal.SIGINT,
}


def finished_runs(out):
    return sum(1 for _ in out.glob("store/runs/*/*.json"))


def workers(driver):
    found = []
    for process in driver.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "ImplicitFunc" in " ".join(process.cmdline()):
                found.append(process)
    return found


def main(faults):
    chance = random.Random(0)
    # Ray takes a minute to notice a killed driver. A user would not wait for that either.
    left_behind = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(faults) as watchers:
        study, calm, out = (
            write_study(Path(scratch), search={"trials": max(20, faults)}, **STUDY),
            Path(scratch, "calm"),
            Path(scratch, "out"),
        )
        assert start_study(study, calm).wait() == 0, output(calm)
        driver = start_study(study, out)
        for number in range(1, faults + 1):
            before = finished_runs(out)
            wait_for(lambda: finished_runs(out) > before and workers(driver), driver)  # noqa: B023
            time.sleep(chance.uniform(0, 1))
            (fault,) = chance.choices(list(FAULTS), weights=(5, 3, 1, 1))
            report = f"fault {number}: {fault}, after {finished_runs(out)} runs"
            if fault == "worker":
                chance.choice(wait_for(lambda: workers(driver), driver)).kill()  # noqa: B023
            else:
                family, began = driver.children(recursive=True), time.monotonic()
                driver.send_signal(FAULTS[fault])
                status = driver.wait()
                report += f", status {status} in {time.monotonic() - began:.1f} s"
                assert status == (-signal.SIGKILL if fault == "kill" else 130), output(out)
                left_behind.append(watchers.submit(survivors, family, seconds=90))
                driver = start_study(study, out)
            print(report, flush=True)
        with ended_afterwards(driver):
            assert driver.wait() == 0, output(out)
        assert not any(each.result() for each in left_behind)
        assert_same_tables(out, calm)
        print(f"After {faults} faults, the tables of {finished_runs(out)} runs are the same.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
