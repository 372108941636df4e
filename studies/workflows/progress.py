"""Live progress, with an estimate of the time left."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from evenhand.analysis.manifest import CellName
from evenhand.studies.config.cells import PreparedStudy
from evenhand.studies.execution.watcher import Flight
from evenhand.studies.search.budget import budgets
from evenhand.studies.search.entries import Entry
from evenhand.trainables.records import RunRecord

REFRESH_SECONDS, LINE_SECONDS = 1, 30
RUNS_SHOWN = 2
STALL_SECONDS, FIRST_STALL_SECONDS = 60, 600  # the second holds until a run of the cell has ended

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Progress:
    """How many of a study's runs have ended, and a few words on what is happening."""

    ended: int
    total: int
    state: str


OnProgress = Callable[[Progress], None]


class StudyProgress:
    """Calls `show` each second while runs train, and at their end. Without it, it logs lines."""

    def __init__(self, prepared: PreparedStudy, show: OnProgress | None) -> None:
        self._show = show
        self.doing = ""  # what the workers do, where that is no run that is counted
        self._left: Counter[CellName] = Counter()
        self._work: dict[CellName, float] = {}  # a guess, until a run of the cell has been timed
        self._seconds: dict[CellName, list[float]] = defaultdict(lambda: [0.0, 0])
        for budget in budgets(prepared):
            cell, name = budget.cell, budget.cell.name
            self._left[name] = prepared.repeats * (budget.all_trials + budget.final_runs)
            epochs = 0.5 if cell.spec.parent else cell.epochs or 0.5
            height, width = cell.backbone.size
            self._work[name] = epochs * len(cell.task.data.train) * height * width
        self.total, self.ended, self.failed = self._left.total(), 0, 0
        self._shown_at = time.monotonic()
        self._warned_of: set[str] = set()

    def close(self) -> None:
        if self._show:
            self._show(Progress(self.ended, self.total, ""))

    def end(self, entry: Entry, record: RunRecord) -> None:
        name = entry.cell
        self._left[name] -= 1
        self.ended += 1
        if not record.failed:
            self._seconds[name][0] += record.seconds
            self._seconds[name][1] += 1
            return
        self.failed += 1
        if self.failed <= 3:
            cause = record.error.strip().splitlines()[-1]
            log.error(f"A run of {name} failed: {cause}")

    def warn(self, sentence: str) -> None:
        log.warning(sentence)

    def tick(self, flights: list[Flight], slots: int) -> None:
        pause, now = REFRESH_SECONDS if self._show else LINE_SECONDS, time.monotonic()
        if now - self._shown_at < pause:
            return
        self._shown_at, running = now, len(flights)
        state = f"{running} running" if slots else "waiting for a node that can hold a run"
        state += f", {self.failed} failed" if self.failed else ""
        stalled = [each for each in flights if slots and self._is_stalled(each, now)]
        if self.doing:
            state = f"{self.doing}, {state}"
        if stalled:
            state += f", {len(stalled)} stalled"
        elif (seconds := self._seconds_left()) is not None and slots and not self.doing:
            state += f", about {_span(seconds / max(1, running))} left"
        oldest = sorted(flights, key=lambda each: each.began)[: RUNS_SHOWN if slots else 0]
        state += "".join(f"; {_named(each)} for {_span(now - each.began)}" for each in oldest)
        if self._show:
            self._show(Progress(self.ended, self.total, state))
        else:
            log.info(f"{self.ended} of {self.total} runs done, {state}")
        for flight in (each for each in stalled if each.runs[0].key not in self._warned_of):
            self._warned_of.add(flight.runs[0].key)
            self.warn(
                f"A run of {_named(flight)} has not finished an epoch for "
                f"{_span(now - flight.heard)}, so it may hang. If so, stop the study and run it "
                "again. `--set run_time_limit=SECONDS` ends runs that take longer."
            )

    def _is_stalled(self, flight: Flight, now: float) -> bool:
        total, count = self._seconds.get(flight.runs[0].cell.name, (0, 0))
        patience = max(STALL_SECONDS, 3 * total / count) if count else FIRST_STALL_SECONDS
        return now - flight.heard > patience

    def _seconds_left(self) -> float | None:
        means = {name: total / count for name, (total, count) in self._seconds.items()}
        if not means:
            return None
        pace = sum(means.values()) / sum(self._work[name] for name in means)
        return sum(
            left * means.get(name, pace * self._work[name]) for name, left in self._left.items()
        )


def _named(flight: Flight) -> str:
    return str(flight.runs[0].cell.name)


def _span(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
