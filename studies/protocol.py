"""The protocol: each cell's search, and the final runs of its arms."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from studies import proposals
from studies.agenda import Agenda
from studies.jobs import Run, Runs
from studies.preparation import Cell, Prepared
from studies.proposals import Values
from studies.schema import SEEDS_PER_REPEAT, Study
from studies.store import Entry, Record
from studies.variants import as_parent_values
from trainables.history import objective_at

FIRST_SEARCH_SEED = 1_000_000  # above every final seed


def arms(study: Study, cell: Cell) -> tuple[str, ...]:
    if study.search.trials == 0:
        return ("fixed",)
    transferred = study.transferred and cell.task.baseline
    return ("fixed", "tuned", "transferred") if transferred else ("fixed", "tuned")


def unlisted_parents(prepared: Prepared) -> list[Cell]:
    """Parents that are searched for their children's sake, and not ranked."""
    cells = {
        (cell.task, cell.backbone, parent): replace(cell, variant=parent)
        for cell in prepared.cells
        if (parent := cell.variant.parent)
        and cell.variant.shares
        and parent not in cell.task.variants
    }
    return list(cells.values())


@dataclass
class Trial:
    values: Values
    status: str | None = None  # None while in flight
    objective: float = proposals.WORST
    rungs: dict[int, float] = field(default_factory=dict)


@dataclass(eq=False)
class CellSearch:
    cell: Cell
    repeat: int
    ranked: bool
    parent: "CellSearch | None" = None
    children: "list[CellSearch]" = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    settled: int = 0  # trials before this one have all ended
    concluded: bool = False

    def best(self) -> Values:
        """Only a trial that ran to its end can win. Ties keep the earlier."""
        ended = [trial for trial in self.trials if trial.status == "ok"] or self.trials[:1]
        return max(ended, key=lambda trial: trial.objective).values


class Protocol:
    """Asks the agenda for runs as their turn comes, and announces each as an entry."""

    def __init__(
        self,
        prepared: Prepared,
        runs: Runs,
        agenda: Agenda,
        proposed: Callable[[Entry], None],
        ended: Callable[[Entry, Record], None],
    ) -> None:
        self._study, self._search, self._cells = (
            prepared.study,
            prepared.study.search,
            prepared.cells,
        )
        self._runs, self._agenda, self._proposed, self._ended = runs, agenda, proposed, ended
        cells = [(c, True) for c in prepared.cells] + [
            (c, False) for c in unlisted_parents(prepared)
        ]
        self._searches = {
            (cell.task, cell.backbone, cell.variant, repeat): CellSearch(cell, repeat, ranked)
            for repeat in range(self._search.repeats)
            for cell, ranked in cells
        }
        for (task, backbone, variant, repeat), search in self._searches.items():
            if variant.shares and variant.parent:
                search.parent = self._searches[task, backbone, variant.parent, repeat]
                search.parent.children.append(search)

    def start(self) -> None:
        for search in self._searches.values():
            if search.ranked:
                self._final_runs(search.cell, search.repeat, "fixed", {})
            self._advance(search)
        self._agenda.settle()

    def _history_length(self, number: int) -> int:
        """Trial `number` waits for, and learns from, exactly this many earlier trials."""
        length = max(0, number - self._search.parallel + 1)
        return max(length, self._search.startup) if number >= self._search.startup else length

    def _advance(self, search: CellSearch) -> None:
        budget = self._search.trials
        known = len(search.parent.trials) if search.parent else budget
        while (number := len(search.trials)) < known and self._history_length(
            number
        ) <= search.settled:
            self._propose(search, number)
        for child in search.children:
            self._advance(child)
        if search.ranked and search.settled == budget > 0 and not search.concluded:
            search.concluded = True
            self._conclude(search)

    def _propose(self, search: CellSearch, number: int) -> None:
        space, cell = search.cell.variant.searched, search.cell
        seed = FIRST_SEARCH_SEED + self._search.seed * 1000 + search.repeat
        history = search.trials[: self._history_length(number)]
        if number < self._search.startup:
            values = proposals.start_values(space, number, seed)
        else:
            told = [(trial.values, trial.objective) for trial in history]
            values = proposals.tpe_values(space, number, seed, told)
        if search.parent:
            values = as_parent_values(search.parent.trials[number].values) | values
        prunable = self._search.pruning == "asha" and not search.children
        cutoffs = proposals.asha_cutoffs([trial.rungs for trial in history]) if prunable else ()
        search.trials.append(trial := Trial(values))
        run = self._runs.make(cell, values, seed, final=False, cutoffs=cutoffs)
        details = {
            "repeat": search.repeat,
            "trial": number,
            "params": values,
            "ranked": search.ranked,
        }
        self._request(run, details, partial(self._trial_ended, search, trial))

    def _trial_ended(self, search: CellSearch, trial: Trial, record: Record) -> None:
        trial.status = record["status"]
        if trial.status in ("ok", "pruned"):
            trial.objective = record["objective"]
            scores, rule = (
                [row["val"] for row in record["curve"]],
                search.cell.task.config.checkpoint,
            )
            reached = [
                r for r in proposals.asha_rungs(search.cell.variant.epochs) if r <= len(scores)
            ]
            trial.rungs = {rung: objective_at(rule, scores[:rung]) for rung in reached}
        while search.settled < len(search.trials) and search.trials[search.settled].status:
            search.settled += 1
        self._advance(search)

    def _conclude(self, search: CellSearch) -> None:
        cell, best = search.cell, search.best()
        self._final_runs(cell, search.repeat, "tuned", best)
        if cell.variant is cell.task.baseline and "transferred" in arms(self._study, cell):
            for other in self._cells:
                if (other.task, other.backbone) == (cell.task, cell.backbone):
                    values = other.variant.transferred_from(cell.variant, best)
                    self._final_runs(other, search.repeat, "transferred", values)

    def _final_runs(self, cell: Cell, repeat: int, arm: str, values: Values) -> None:
        for number in range(self._study.seeds):
            seed = repeat * SEEDS_PER_REPEAT + number
            run = self._runs.make(cell, values, seed, final=True)
            config = run.job.config
            params = {**vars(config.recipe), **config.method.params} | values
            searched = {
                "lr",
                "weight_decay",
                *cell.variant.searched,
                *(values if arm == "tuned" else ()),
            }
            shown = {name: value for name, value in params.items() if name in searched}
            details: dict[str, Any] = {"repeat": repeat, "arm": arm, "seed": seed, "params": shown}
            if seed == 0:
                details["config"] = config.to_dict()
            self._request(run, details, lambda record: None)

    def _request(self, run: Run, details: Entry, then: Callable[[Record], None]) -> None:
        entry = {**run.cell.names, "ranked": True, **details, "run": run.key}
        self._proposed(entry)

        def ended(record: Record) -> None:
            self._ended(entry, record)
            then(record)

        self._agenda.need(run, ended)
