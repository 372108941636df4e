"""How long a study will take on this machine or on a cluster. `plan` and `--time` ask here."""

import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from evenhand.studies.config.cells import PreparedStudy
from evenhand.studies.execution import cluster, memory, resources
from evenhand.studies.execution.estimate import Estimate, estimate_cost, model_seconds
from evenhand.studies.execution.executor import Placement
from evenhand.studies.execution.rehearsal import Done, stored_entries
from evenhand.studies.execution.timing import Paces
from evenhand.studies.results.folder import MANIFEST, read_manifest, read_store
from evenhand.studies.results.inheritance import asked_compute
from evenhand.studies.search.lengths import guessed, unchosen
from evenhand.studies.search.proposals import StoredSampler
from evenhand.studies.search.revisions import Revisions
from evenhand.studies.search.runs import RunFactory
from evenhand.studies.search.samplers.registry import make_sampler

USUAL_EPOCHS = 40
START_SECONDS, DISPATCH_SECONDS = 15, 0.1  # Ray's own, per study and per run
HEAD_DISPATCH_SECONDS = 0.05  # runs on features travel in bundles


class Forecast:
    """Times the study's methods when it is made. Other sizes of the study then cost no timing."""

    def __init__(
        self, prepared: PreparedStudy, folder: Path, placement: Placement, with_memory: bool = False
    ) -> None:
        self._prepared, self._folder = prepared, folder
        study, address = prepared.study, placement.address
        asked = asked_compute(
            study, read_manifest(folder) if (folder / MANIFEST).exists() else None
        )
        threads, gpus = asked.threads, study.stated_gpus
        placement.check(gpus)
        with cluster.connected(address) if address else contextlib.nullcontext():
            if address:
                request = resources.RunResources.on_cluster(threads, gpus, placement.wait_for_nodes)
                cpu_only, on_worker = request.cpu_only, request.on_worker
            else:
                cpu_only, on_worker = gpus == 0, _call
            precision, self.device, _ = on_worker(
                resources.worker_hardware, asked.precision, cpu_only
            )
            self.compute = replace(asked, precision=precision)
            self.gpu_bytes = 0 if cpu_only else on_worker(memory.gpu_bytes)
            packs = study.gpus_per_run == "auto" and self.gpu_bytes
            arguments = (prepared, self.compute, cpu_only, on_worker)
            self.memory = memory.needed_bytes(*arguments) if packs or with_memory else {}
            if packs:
                gpus = memory.gpu_share(self.memory, self.gpu_bytes)
                request = resources.RunResources(threads, gpus)
            slots = request.slots() if address else resources.local_slots(threads, gpus)
            self._slots = placement.workers or slots
            self._paces = Paces(self.compute, cpu_only, on_worker)
            self.estimate(prepared, Counter())
        self._here = Paces(self.compute, False, _call) if address else self._paces

    def done(self, prepared: PreparedStudy) -> Done:
        """Count the study's runs that are already stored."""
        if not (self._folder / MANIFEST).exists() or unchosen(prepared):
            return Counter()
        store = read_store(self._folder)
        runs = RunFactory(self.compute, 0, prepared.cells, Revisions(**store.known_code()))
        sampler = make_sampler(prepared.study.search)
        answers = StoredSampler(sampler, store.answers(), keep=lambda _: None)
        return stored_entries(prepared, runs, answers, store)

    def estimate(self, prepared: PreparedStudy, done: Done, epochs: int = USUAL_EPOCHS) -> Estimate:
        """`epochs` is what a pilot that has not run is taken to choose."""
        return estimate_cost(prepared, self._paces, done, epochs)

    def busy(self, estimate: Estimate) -> int:
        """How many runs train at a time."""
        return max(1, min(self._slots, estimate.most_workers))

    def seconds(self, estimate: Estimate) -> float:
        heads = all(cell.spec.recipe.finetune == "head" for cell in self._prepared.cells)
        dispatch = estimate.runs * (HEAD_DISPATCH_SECONDS if heads else DISPATCH_SECONDS)
        return START_SECONDS + (estimate.device_seconds + dispatch) / self.busy(estimate)

    def model_seconds(self, prepared: PreparedStudy) -> float:
        """For `train` on each task's winner, which runs on this machine."""
        return model_seconds(guessed(prepared, prepared.most_epochs), self._here)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)
