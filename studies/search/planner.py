"""The protocol: each cell's search, and the final runs of its arms."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product

from evenhand.search_spaces.ranges import Searched
from evenhand.studies.config.cells import Cell, PreparedStudy
from evenhand.studies.config.method_specs import as_parent_values, values_in_effect
from evenhand.studies.config.schema import SEEDS_PER_REPEAT
from evenhand.studies.search.budget import Budget, budgets
from evenhand.studies.search.entries import Entry, FinalRun, Trial, best_observed
from evenhand.studies.search.grid import grid
from evenhand.studies.search.proposals import StoredSampler
from evenhand.studies.search.pruning import asha_cutoffs
from evenhand.studies.search.runs import Run, RunFactory
from evenhand.studies.search.samplers.base import PARENT_TRIAL, Turn
from evenhand.trainables.config import Values

# Asks for an entry's run. The callback follows once the entry has its record.
Request = Callable[[Entry, Run, Callable[[], None]], None]


@dataclass(eq=False)
class CellSearch:
    """One repeat of one cell's search, for one fold or for all."""

    budget: Budget
    repeat: int
    cell: Cell  # with the data that this search has
    parent: "CellSearch | None" = None
    children: "list[CellSearch]" = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    settled: int = 0  # trials before this one have all ended
    concluded: bool = False

    @property
    def fold(self) -> int | None:
        return self.cell.task.config.fold


class StudyPlanner:
    """Requests each trial and each final run of a study when its turn comes."""

    def __init__(
        self, prepared: PreparedStudy, runs: RunFactory, answers: StoredSampler, request: Request
    ) -> None:
        self._settings, self._budgets = prepared.study.search, budgets(prepared)
        self._runs, self._answers, self._request = runs, answers, request
        self._sampler, self._same_parent = answers.sampler, self._settings.parent_trial == "same"
        self._searched_parent = self._settings.parent_trial == "searched"
        self._searches = {
            (part, each.cell.backbone, each.cell.spec, repeat): CellSearch(
                each, repeat, each.cell.on(part)
            )
            for repeat in range(prepared.repeats)
            for each in self._budgets
            for part in each.cell.task.drawn(repeat).searched
        }
        for (task, backbone, spec, repeat), search in self._searches.items():
            if spec.shares and spec.parent:
                search.parent = self._searches[task, backbone, spec.parent, repeat]
                search.parent.children.append(search)

    def start(self) -> None:
        for search in self._searches.values():
            self._final_runs(search.budget, search, "fixed", {})
            self._advance(search)

    def _advance(self, search: CellSearch) -> None:
        for trial in search.trials[search.settled :]:
            # Too little memory says nothing of a configuration, so the search waits for a retry.
            if trial.record is None or trial.record.out_of_memory:
                break
            search.settled += 1
        while self._can_propose(search):
            self._propose(search)
        for child in search.children:
            self._advance(child)
        if search.settled == search.budget.trials > 0 and not search.concluded:
            search.concluded = True
            self._conclude(search)

    def _can_propose(self, search: CellSearch) -> bool:
        number, known = len(search.trials), search.budget.trials
        if parent := search.parent:
            known = len(parent.trials) if self._same_parent else parent.settled
        return number < known and self._sampler.history_length(number) <= search.settled

    def _propose(self, search: CellSearch) -> None:
        cell, number = search.cell, len(search.trials)
        parent, others = self._parent_trials(search)
        # Each fold draws its own start trials, so that the folds sample the luck of the search.
        draw = search.repeat * len(search.budget.cell.task.searched) + (search.fold or 0)
        turn = self._sampler.turn(search.trials, draw, None if self._same_parent else parent)
        proposed = self._answers.propose(
            self._proposed_space(search), replace(turn, parents=others)
        )
        if others and search.parent:
            chosen = proposed.pop(PARENT_TRIAL, None)
            parent = _in_turn(turn) if chosen is None else search.parent.trials[chosen]
            parent = parent or search.parent.trials[0]
        guide = None if self._same_parent else parent
        fixed = {name: parameter.fixed for name, parameter in cell.spec.searched.items()}
        values = as_parent_values(parent.values if parent else {}) | fixed | proposed
        prunable = self._settings.pruning == "asha" and not search.children
        cutoffs = asha_cutoffs(cell, turn.history) if prunable else ()
        candidates = grid(self._swept(search)) if number or self._searched_parent else ()
        run = self._runs.make(cell, values, turn.seed, False, cutoffs, candidates)
        ranked = search.budget.ranked
        trial = Trial(cell.name, search.repeat, number, values, run.key, ranked, guide)
        trial.fold = search.fold
        search.trials.append(trial)
        self._request(trial, run, lambda: self._advance(search))

    def _parent_trials(self, search: CellSearch) -> tuple[Trial | None, list[Trial]]:
        """The usual parent of trial i, and all that its search may choose instead.

        Only the parent's trials up to i count, so that more budget changes no earlier trial.
        """
        if (parent := search.parent) is None:
            return None, []
        so_far = parent.trials[: len(search.trials) + 1]
        # A method that trains nothing costs so little that it is scored on every parent.
        every = self._searched_parent and not search.cell.spec.kind.trains
        if self._same_parent or every or len(so_far) == 1:
            return so_far[-1], []
        ended = [trial for trial in so_far if trial.status == "ok"] * self._searched_parent
        return self._answers.select(self._proposed_space(parent), so_far), ended

    def _swept(self, search: CellSearch) -> Searched:
        """The parameters of which each trial tries many values, since they cost no training."""
        spec = search.cell.spec
        if self._same_parent or search.children:
            return {}
        return {n: p for n, p in spec.searched.items() if n in spec.kind.prediction_params}

    def _proposed_space(self, search: CellSearch) -> Searched:
        swept = self._swept(search)
        return {n: p for n, p in search.cell.spec.searched.items() if n not in swept}

    def _conclude(self, search: CellSearch) -> None:
        cell = search.budget.cell
        best = self._answers.select(self._proposed_space(search), search.trials)
        if best.status != "ok":  # nothing was found, so there is no tuned arm
            return
        self._final_runs(search.budget, search, "tuned", best.values, best.number)
        if cell.spec is cell.task.baseline:
            for other in self._budgets:
                if (other.cell.task, other.cell.backbone) == (cell.task, cell.backbone):
                    values = other.cell.spec.transferred_from(cell.spec, best.values)
                    self._final_runs(other, search, "transferred", values)

    def _final_runs(
        self, budget: Budget, search: CellSearch, arm: str, values: Values, trial: int | None = None
    ) -> None:
        if arm not in budget.arms:
            return
        repeat, folds = search.repeat, budget.cell.task.drawn(search.repeat).tested
        searched = {"lr", "weight_decay", *budget.cell.spec.searched}
        searched |= {*values} if arm == "tuned" else set()
        served = [budget.cell.on(f) for f in folds if search.fold in (None, f.config.fold)]
        for cell, number in product(served, range(budget.seeds)):
            fold = cell.task.config.fold
            seed = repeat * SEEDS_PER_REPEAT + number * len(folds) + (fold or 0)
            run = self._runs.make(cell, values, seed, final=True)
            config = run.job.config
            params = values_in_effect(config) | values
            shown = {name: value for name, value in params.items() if name in searched}
            exported = config if seed == 0 else None
            entry = FinalRun(cell.name, repeat, arm, seed, shown, run.key, exported, trial)
            entry.fold = fold
            self._request(entry, run, lambda: None)


def _in_turn(turn: Turn) -> Trial | None:
    """Where the sampler chooses none: by turns the parent's best, and that of the best so far."""
    if turn.number % 2:
        return turn.parent
    return turn.history[best_observed(turn.history)].parent if turn.history else None
