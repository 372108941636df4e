"""Live progress, with an estimate of the time left."""

import time
from collections import Counter, defaultdict
from datetime import timedelta
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from studies.preparation import Prepared
from studies.protocol import arms, unlisted_parents
from studies.store import Entry, Record

REFRESH_SECONDS = 1
LINE_SECONDS = 30  # where the output is a log file

CellName = tuple[str, str, str]


class StudyProgress:
    def __init__(self, prepared: Prepared, console: Console) -> None:
        study, search = prepared.study, prepared.study.search
        self._console = console
        self._left: Counter[CellName] = Counter()
        self._work: dict[CellName, float] = {}  # a guess, until a run of the cell has been timed
        self._seconds: dict[CellName, list[float]] = defaultdict(lambda: [0.0, 0])
        hidden = unlisted_parents(prepared)
        for cell in (*prepared.cells, *hidden):
            name = (cell.task.name, cell.backbone.name, cell.variant.name)
            finals = 0 if cell in hidden else len(arms(study, cell)) * study.seeds
            self._left[name] = search.repeats * (search.trials + finals)
            epochs = 0.5 if cell.variant.parent else cell.variant.epochs
            height, width = cell.backbone.size
            self._work[name] = epochs * len(cell.task.data.train) * height * width
        self.total, self.ended, self.failed = self._left.total(), 0, 0
        columns = (
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
        )
        self._bar = Progress(*columns, console=console, disable=not console.is_terminal)
        self._task = self._bar.add_task("starting the workers", total=self.total)
        self._shown_at = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.update(self._task, completed=self.ended)
        self._bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._bar.update(self._task, completed=self.ended, description="")
        self._bar.stop()

    def end(self, entry: Entry, record: Record) -> None:
        name = (entry["task"], entry["backbone"], entry["method"])
        self._left[name] -= 1
        self.ended += 1
        if record["status"] != "failed":
            self._seconds[name][0] += record["seconds"]
            self._seconds[name][1] += 1
            return
        self.failed += 1
        if self.failed <= 3:
            cause = record["error"].strip().splitlines()[-1]
            self._console.print(f"A run of {'/'.join(name)} failed: {cause}", style="red")

    def tick(self, running: int, slots: int) -> None:
        pause = REFRESH_SECONDS if self._console.is_terminal else LINE_SECONDS
        if time.monotonic() - self._shown_at < pause:
            return
        self._shown_at = time.monotonic()
        state = f"{running} running" if slots else "waiting for a node that can hold a run"
        state += f", {self.failed} failed" if self.failed else ""
        if (seconds := self._seconds_left()) is not None and slots:
            state += f", about {timedelta(seconds=round(seconds / max(1, running)))} left"
        self._bar.update(self._task, completed=self.ended, description=state)
        if not self._console.is_terminal:
            self._console.print(f"{self.ended} of {self.total} runs done, {state}")

    def _seconds_left(self) -> float | None:
        means = {name: total / count for name, (total, count) in self._seconds.items()}
        if not means:
            return None
        pace = sum(means.values()) / sum(self._work[name] for name in means)
        return sum(
            left * means.get(name, pace * self._work[name]) for name, left in self._left.items()
        )
