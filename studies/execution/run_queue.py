"""Which runs are wanted, and which can start. A run in the store is never trained again."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

from evenhand.studies.execution.run_store import RunStore
from evenhand.studies.search.runs import Run
from evenhand.trainables.records import RunRecord

Then = Callable[[RunRecord], None]


class RunQueue:
    def __init__(self, store: RunStore) -> None:
        self.store = store
        self.trained = 0
        self._failed_now: set[str] = set()
        self._waiting: dict[str, list[Then]] = {}
        self._ready: list[tuple[int, int, int, Run]] = []
        self._due: deque[tuple[Then, RunRecord]] = deque()
        self._order = itertools.count()
        self._phases: Iterator[None] = iter(())

    @property
    def done(self) -> bool:
        return not self._waiting

    def need(self, run: Run, then: Then) -> None:
        """`then` gets the run's record, in a later `settle`."""
        if run.key in self._waiting:
            self._waiting[run.key].append(then)
            return
        record = self.store.record(run.key)
        # A run that failed in an earlier invocation is tried again.
        if record and (not record.failed or run.key in self._failed_now):
            self._due.append((then, record))
            return
        if record is None:
            self.store.discard_damaged(run.key)
        self._waiting[run.key] = [then]
        if run.parent:
            self.need(run.parent, lambda parent: self._after_parent(run, parent))
        else:
            self.offer(run)

    def follow(self, phases: Iterator[None]) -> None:
        """`phases` asks for runs and yields. It goes on once all of those have ended."""
        self._phases = phases
        self.settle()

    def settle(self) -> None:
        self.deliver()
        while self.done and next(self._phases, True) is None:
            self.deliver()

    def deliver(self) -> None:
        """Tell those who wait, until nobody asks for more. A queue keeps the stack shallow."""
        while self._due:
            then, record = self._due.popleft()
            then(record)

    def offer(self, run: Run) -> None:
        """Derived runs go first, while the parent's network is at hand, and siblings together.

        Then trials, since much waits on them. Final runs fill the gaps, the longest first.
        """
        height, width = run.job.inputs.size
        work = run.job.config.recipe.epochs * len(run.cell.task.data.train) * height * width
        rank = (0, 0) if run.parent else (2, -work) if run.final else (1, 0)
        heapq.heappush(self._ready, (*rank, next(self._order), run))

    @property
    def ready(self) -> int:
        return len(self._ready)

    def peek(self) -> Run | None:
        return self._ready[0][-1] if self._ready else None

    def take(self) -> Run | None:
        return heapq.heappop(self._ready)[-1] if self._ready else None

    def take_like(self, first: Run, most: int, wanted: Callable[[Run], bool]) -> list[Run]:
        """Up to `most` ready runs that can be trained in one group with `first`."""
        company = first.job.company
        alike = (e for e in self._ready if e[-1].job.company == company and wanted(e[-1]))
        taken = {entry[2]: entry[-1] for entry in heapq.nsmallest(most, alike)}
        self._ready = [entry for entry in self._ready if entry[2] not in taken]
        heapq.heapify(self._ready)
        return list(taken.values())

    def finish(self, run: Run, record: RunRecord) -> None:
        if run.parent and (parent := self.store.record(run.parent.key)):
            record = replace(record, parent_seconds=parent.seconds)
            self.store.forget_state(run.parent.key)  # left if its network had to be made again
            if parent.status == "diverged" and not record.failed:
                record = replace(record, status="diverged")
        if record.failed:
            self._failed_now.add(run.key)
        self.trained += 1
        self.store.finish(run.key, record, run.job.config)
        self._due.extend((then, record) for then in self._waiting.pop(run.key))

    def _after_parent(self, run: Run, parent: RunRecord) -> None:
        if parent.failed:
            self.finish(run, RunRecord.failure(f"Its parent's run failed:\n{parent.error}"))
        else:
            self.offer(run)
