"""Runs, resumes or extends a study."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from analysis.page.words import counted
from studies import cluster, manifest, resources, terminal
from studies.agenda import Agenda
from studies.boards import Boards
from studies.files import write_mapping
from studies.folder import MANIFEST, rebuild
from studies.jobs import Runs
from studies.preparation import Prepared, prepare
from studies.progress import StudyProgress
from studies.protocol import Protocol
from studies.store import Entry, Record, Store
from studies.study_file import load_study
from studies.variants import as_parent_values
from trainables.config import Compute, Precision
from trainables.errors import InputError


@dataclass(frozen=True)
class StudyResult:
    folder: Path
    results: pd.DataFrame  # as in results.csv
    trained: int  # runs that were not in the store before
    failed: int


@dataclass(frozen=True)
class Placement:
    address: str | None = None
    workers: int | None = None
    wait_for_nodes: bool = False


def run_study(
    study: str | Path,
    out: str | Path | None = None,
    *,
    changes: Mapping[str, Any] | None = None,
    address: str | None = None,
    workers: int | None = None,
    wait_for_nodes: bool = False,
    quiet: bool = False,
) -> StudyResult:
    """What `evenhand run` does. `changes` holds the keys of `--set` and of the shortcuts."""
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    console, loaded = terminal.new_console(quiet), load_study(study, changes)
    if wait_for_nodes and (workers is None or loaded.gpus_per_run is None):
        raise InputError(
            "--wait-for-nodes needs --workers and `gpus_per_run`, to know what to ask for."
        )
    prepared = prepare(loaded)
    folder = Path(out or Path("results", prepared.study.name)).expanduser()
    placement = Placement(cluster.chosen_address(address), workers, wait_for_nodes)
    manifest.stored_manifest(folder, prepared)  # refuse before anything is written there
    terminal.print_prepared(prepared, console)
    with Store.of(folder).locked():
        trained = Execution(prepared, folder, placement, console).run()
        _, status = rebuild(folder)
    terminal.print_standings(status, console)
    terminal.print_failures(status, console)
    terminal.print_paths(folder, console)
    return StudyResult(folder, status.results, trained, len(status.failures))


class Execution:
    """One invocation's work on a locked folder."""

    def __init__(
        self, prepared: Prepared, folder: Path, placement: Placement, console: Console
    ) -> None:
        self._prepared, self._study = prepared, prepared.study
        self._folder, self._placement, self._console = folder.absolute(), placement, console
        self._stored = manifest.stored_manifest(folder, prepared)
        self._settled = self._stored["record"]["compute"] if self._stored else {}
        self._threads = self._study.threads or self._settled.get("threads", 1)
        self._store = Store.of(folder, self._study.network_cache_gb)
        self._boards, self._progress = Boards(self._folder), StudyProgress(prepared, console)
        self._unwritten: list[Entry] | None = []
        self._cleanup = contextlib.ExitStack()
        self._request: resources.Request | None = None
        self._elsewhere = bool(placement.address) or cluster.is_connected()
        self._manifest: dict[str, Any] = {}

    def run(self) -> int:
        """Returns how many runs were trained."""
        with self._cleanup:
            self._store.tidy()
            self._cleanup.callback(self._store.tidy)
            runs, agenda = self._make_runs(), Agenda(self._store)
            Protocol(self._prepared, runs, agenda, self._proposed, self._ended).start()
            self._store.start_index(self._unwritten or ())
            self._unwritten = None
            if self._progress.ended:
                done, total = self._progress.ended, self._progress.total
                self._console.print(f"{done} of {total} runs are in the store already.")
            if not agenda.done:
                self._note_conditions(runs.compute)
                self._train(runs, agenda)
        return agenda.trained

    def _make_runs(self) -> Runs:
        """Settle the precision, tell the user what has changed, and write `study.yaml`."""
        precision = self._study.precision
        if precision == "auto":
            precision = self._settled.get("precision") or self._hardware[0]
        parents = {cell.variant.parent for cell in self._prepared.cells}
        runs = Runs(Compute(self._threads, precision), self._study.save_every, parents)
        self._manifest = manifest.describe(self._prepared, runs, self._stored)
        if self._stored and (changes := manifest.changes(self._stored, self._manifest)):
            self._console.print("\nSince the last run (only what this touches is trained):")
            for change in changes:
                self._console.print(f"  {change}")
        write_mapping(self._folder / MANIFEST, self._manifest)
        self._boards.declare(self._hyperparameters())
        return runs

    def _note_conditions(self, compute: Compute) -> None:
        device = self._hardware[1]
        self._console.print(f"Runs use {device}, {compute.precision}, threads: {compute.threads}.")
        if mixed := manifest.note_conditions(self._manifest, device):
            self._console.print(
                f"Warning: this study now mixes runs of {'; '.join(mixed)}. Its finished runs are "
                "kept. For runs that are all alike, give a new --out.",
                style="yellow",
            )
        write_mapping(self._folder / MANIFEST, self._manifest)

    @cached_property
    def _hardware(self) -> tuple[Precision, str]:
        """A worker's best precision and its device. On a cluster, they are not the driver's."""
        if not self._elsewhere:
            return resources.hardware("auto", self._study.gpus_per_run == 0)
        request = self._connect()
        return request.on_worker(resources.hardware, "auto", request.cpu_only)

    def _train(self, runs: Runs, agenda: Agenda) -> None:
        request = self._connect()
        from studies.depot import remote_store
        from studies.driver import Driver

        workers = self._placement.workers
        self._console.print(
            f"Up to {counted(min(workers or sys.maxsize, request.slots()), 'run')} at a time"
            + (f", with {request.gpus:g} GPU each." if request.gpus else ".")
        )
        if request.gpus and self._hardware[1] != "cuda":
            self._console.print("Warning: Ray has GPUs, but torch cannot use them.", style="yellow")
        driver = Driver(agenda, runs, request, workers, self._boards.progress, self._progress.tick)
        shared_disk = contextlib.nullcontext(self._store)
        with (
            remote_store(self._store) if self._elsewhere else shared_disk as exchange,
            self._progress,
        ):
            driver.drive(exchange)

    def _connect(self) -> resources.Request:
        if self._request is None:
            address, workers = self._placement.address, self._placement.workers
            cpus = workers * self._threads if workers else None
            self._cleanup.enter_context(cluster.connected(address, cpus))
            self._cleanup.enter_context(_terminate_as_interrupt())
            wait = self._placement.wait_for_nodes
            self._request = resources.Request.on_cluster(
                self._threads, self._study.gpus_per_run, wait
            )
        return self._request

    def _hyperparameters(self) -> set[str]:
        names = {"lr", "weight_decay"}
        for cell in self._prepared.cells:
            parent = cell.variant.parent
            names |= {*cell.variant.searched, *as_parent_values(parent.searched if parent else {})}
        return names

    def _proposed(self, entry: Entry) -> None:
        self._boards.expect(entry)
        if self._unwritten is None:
            self._store.extend_index(entry)
        else:  # the old index stands until the new one has caught up with the store
            self._unwritten.append(entry)

    def _ended(self, entry: Entry, record: Record) -> None:
        self._boards.end(entry, record)
        self._progress.end(entry, record)


@contextlib.contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """A scheduler's SIGTERM stops a study as Ctrl-C does. Ray's own handler would exit at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
