"""Feeds the queue's runs to Ray Tune, through one searcher for the whole study."""

import json
import logging
import math
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from evenhand.analysis.manifest import CellName
from evenhand.studies.execution.cluster import environment
from evenhand.studies.execution.quarantine import Held, Quarantine
from evenhand.studies.execution.resources import RunResources
from evenhand.studies.execution.run_queue import RunQueue
from evenhand.studies.execution.watcher import Flight, Watcher
from evenhand.studies.search.runs import Run, RunFactory
from evenhand.trainables.job import Jobs
from evenhand.trainables.job_files import Exchange, StoreError, release_file
from evenhand.trainables.records import Curve, Epoch, RunRecord
from evenhand.trainables.trainable import trainable

# Tune's cost per step grows with the trials that it has seen, so a Tuner takes only so many.
RUNS_PER_TUNER, RUNS_PER_WORKER = 250, 50
LOST_WORKERS_PER_RUN = 6  # more, and the run itself is the likely cause
RECOUNT_SECONDS = 5
# A short run is over in the time that Tune takes for a trial, so one trial takes several.
BUNDLE_SECONDS, BUNDLE_RUNS = 3, 32
GROUP_SECONDS = 20  # heads gain from a larger group, but a stop loses all of it

TUNE_SETTINGS = {
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # the searcher sets the real limit
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # the store resumes a study, not Tune
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class StudySearcher(Searcher):
    """Ray Tune's `Searcher` for a whole study: it suggests whichever run the queue has ready."""

    def __init__(
        self,
        queue: RunQueue,
        runs: RunFactory,
        request: RunResources,
        workers: int | None,
        on_curve: Callable[[str, Curve], None],
        watcher: Watcher,
        time_limit: float | None = None,
    ) -> None:
        super().__init__(metric="objective", mode="max")
        self._queue, self._runs, self._request, self._workers = queue, runs, request, workers
        self._on_curve, self._watcher, self._time_limit = on_curve, watcher, time_limit
        self._cpu_only = request.cpu_only
        self.recomputing: set[tuple[str, str]] = set()  # backbones and methods
        self._flying: dict[str, Flight] = {}
        self._quarantine = Quarantine(
            lambda name: queue.store.write(release_file(name), b""), watcher.warn
        )
        self._epoch_seconds: dict[tuple[CellName, bool], float] = {}
        self._losses: Counter[str] = Counter()
        self._furthest: Counter[str] = Counter()
        self._slots, self._counted_at = request.slots(), time.monotonic()
        self._left_for_tuner = 0
        self._error: Exception | None = None

    def run(self, exchange: Exchange) -> None:
        resources = {"cpu": self._request.cpus, "gpu": self._request.gpus}
        function = tune.with_resources(
            tune.with_parameters(trainable, exchange=exchange), resources
        )
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        while not self._queue.done:
            self._left_for_tuner = max(RUNS_PER_TUNER, RUNS_PER_WORKER * self._limit())
            search = tune.TuneConfig(
                search_alg=self,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            )
            with tempfile.TemporaryDirectory() as scratch, environment(TUNE_SETTINGS):
                settings = tune.RunConfig(
                    name="evenhand", storage_path=scratch, verbose=0, callbacks=[_Ticker(self)]
                )
                tune.Tuner(function, tune_config=search, run_config=settings).fit()
            if self._error:
                raise self._error

    def suggest(self, trial_id: str) -> Any:
        if self._error:
            raise self._error
        if self._queue.done or not self._left_for_tuner:
            return Searcher.FINISHED
        if len(self._flying) >= self._limit() or (run := self._queue.take()) is None:
            return None
        bundle, now = self._bundle(run), time.monotonic()
        self._flying[trial_id] = Flight(bundle, now, now)
        for each in bundle:
            self._runs.stage(each.job.inputs, self._queue.store.files)
        self._left_for_tuner -= 1
        tight = [each.cell.name[1:] in self.recomputing for each in bundle]
        jobs = tuple(
            replace(each.job, cpu_only=self._cpu_only, recompute=own)
            for each, own in zip(bundle, tight, strict=True)
        )
        return {"jobs": Jobs(jobs, trial_id, bool(self._request.gpus), self._time_limit)}

    def tick(self) -> None:
        """Tune calls this also while it waits for its last trials."""
        self._watcher.tick(list(self._flying.values()), self._slots)
        if not self._flying and (self._queue.done or not self._left_for_tuner or self._error):
            self._quarantine.release()  # a Tuner ends only when all its trials have
        elif not self._error:
            self._quarantine.keep_one_working(self._slots)

    def _bundle(self, first: Run) -> list[Run]:
        """The run and the short ones after it, leaving the other workers their share."""
        bundle, seconds = [first], self._expected_seconds(first)
        most = min(BUNDLE_RUNS, 1 + self._queue.ready // self._limit())
        if first.job.company and seconds < math.inf and not self._time_limit:
            most = min(most, max(1, int(GROUP_SECONDS / max(seconds, 1e-3))))
            bundle += self._queue.take_like(first, most - 1, lambda run: not self._losses[run.key])
            seconds = sum(map(self._expected_seconds, bundle))
        while len(bundle) < most and (following := self._queue.peek()):
            if (seconds := seconds + self._expected_seconds(following)) > BUNDLE_SECONDS:
                break
            bundle.append(following)
            self._queue.take()
        return bundle

    def _expected_seconds(self, run: Run) -> float:
        """Infinite for a run that goes alone, as one does that may have killed a worker."""
        if self._losses[run.key]:
            return math.inf
        if (pace := self._epoch_seconds.get((run.cell.name, bool(run.parent)))) is None:
            return BUNDLE_SECONDS / 2 if run.job.inputs.features else math.inf
        return pace * run.job.config.recipe.epochs

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        if trial_id not in self._flying:
            return
        # Tune would log an exception from here and go on, so `suggest` raises it instead.
        try:
            if "store_error" in result:
                raise StoreError(result["store_error"])
            if "records" in result:
                self._land(trial_id, result)
            else:
                self._flying[trial_id].heard = time.monotonic()
                curve = [Epoch.from_dict(row) for row in json.loads(result["curve"])]
                self._note_progress(result["key"], curve)
        except Exception as error:
            self._error = error

    def _land(self, trial_id: str, result: dict[str, Any]) -> None:
        bundle = self._flying.pop(trial_id).runs
        records = [RunRecord.from_dict(each) for each in json.loads(result["records"])]
        if not all(record.failed for record in records):
            self._quarantine.succeeded(result["gpu"])
        if result["fault"]:
            key = bundle[len(records) - 1].key if records else None
            held = Held(result["gpu"], result["fault"], key)
            if not self._quarantine.hold(trial_id, held, self._slots):
                del records[-1:]
        for run in bundle[len(records) :]:  # its worker retired before them
            self._queue.offer(run)
        for run, record in zip(bundle, records, strict=False):
            self._finish(run, record)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """A trial that ends without a record lost its worker. That spends no budget."""
        self._quarantine.forget(trial_id)
        if (flight := self._flying.pop(trial_id, None)) and not self._error:
            for run in flight.runs:
                self._lose(run, time.monotonic() - flight.began if len(flight.runs) == 1 else 0)

    def _lose(self, run: Run, seconds: float) -> None:
        self._losses[run.key] += 1
        if self._time_limit and seconds >= self._time_limit:
            cause = f"It took longer than `run_time_limit`, {self._time_limit:g} seconds."
        elif self._losses[run.key] >= LOST_WORKERS_PER_RUN:
            cause = (
                f"Its worker died {LOST_WORKERS_PER_RUN} times. It may need more memory, or the "
                "node may lack a package: see Ray's logs."
            )
        else:
            return self._queue.offer(run)
        return self._finish(run, RunRecord.failure(cause))

    def _note_progress(self, key: str, curve: Curve) -> None:
        if len(curve) > self._furthest[key]:  # a run that gets further is not what kills workers
            self._furthest[key], self._losses[key] = len(curve), 0
        self._on_curve(key, curve)

    def _finish(self, run: Run, record: RunRecord) -> None:
        if record.status == "ok":
            pace = record.seconds / run.job.config.recipe.epochs
            self._epoch_seconds[run.cell.name, bool(run.parent)] = pace
        self._queue.finish(run, record)
        self._queue.settle()

    def _limit(self) -> int:
        if time.monotonic() - self._counted_at > RECOUNT_SECONDS:
            self._slots, self._counted_at = self._request.slots(), time.monotonic()
        if not self._quarantine:
            return self._workers or max(1, self._slots)
        return max(1, min(self._workers or self._slots, self._slots - len(self._quarantine)))

    # Tune pickles its searcher, to resume experiments in its own way.

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        """The store holds all state."""


class _Ticker(tune.Callback):
    def __init__(self, searcher: StudySearcher) -> None:
        self._searcher = searcher

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        self._searcher.tick()
