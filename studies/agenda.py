"""Which runs are wanted, and which can start. A run in the store is never trained again."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable
from typing import Any

from studies.jobs import Run
from studies.store import Record, Store

Then = Callable[[Record], None]


class Agenda:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.trained = 0
        self._failed_now: set[str] = set()
        self._waiting: dict[str, list[Then]] = {}
        self._ready: list[tuple[Any, ...]] = []
        self._due: deque[tuple[Then, str]] = deque()
        self._order = itertools.count()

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
        if record and (record["status"] != "failed" or run.key in self._failed_now):
            self._due.append((then, run.key))
            return
        self._waiting[run.key] = [then]
        if run.parent:
            self.need(run.parent, lambda parent: self._after_parent(run, parent))
        else:
            self.offer(run)

    def settle(self) -> None:
        """Tell those who wait, until nobody asks for more. A queue keeps the stack shallow."""
        while self._due:
            then, key = self._due.popleft()
            record = self.store.record(key)
            assert record is not None
            then(record)

    def offer(self, run: Run) -> None:
        """Derived runs go first, while the parent's network is at hand, and siblings together.

        Then trials, since much waits on them. Final runs fill the gaps, the longest first.
        """
        height, width = run.job.inputs.size
        work = run.job.config.recipe.epochs * len(run.cell.task.data.train) * height * width
        rank = (0, 0) if run.parent else (2, -work) if run.final else (1, 0)
        heapq.heappush(self._ready, (*rank, next(self._order), run))

    def take(self) -> Run | None:
        return heapq.heappop(self._ready)[-1] if self._ready else None

    def finish(self, run: Run, record: Record) -> None:
        if run.parent and (parent := self.store.record(run.parent.key)):
            record["parent_seconds"] = parent["seconds"]
            self.store.forget_state(run.parent.key)  # left if its network had to be made again
            if parent["status"] == "diverged" and record["status"] != "failed":
                record["status"] = "diverged"
        if record["status"] == "failed":
            self._failed_now.add(run.key)
        self.trained += 1
        self.store.finish(run.key, record | {"config": run.job.config.to_dict()})
        self._due.extend((then, run.key) for then in self._waiting.pop(run.key))

    def _after_parent(self, run: Run, parent: Record) -> None:
        if parent["status"] == "failed":
            self.finish(run, failure(f"Its parent's run failed:\n{parent['error']}"))
        else:
            self.offer(run)


def failure(error: str) -> Record:
    return {"status": "failed", "error": error, "objective": None, "seconds": 0.0}
