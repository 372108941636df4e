"""What the commands print. Users' text is never read as markup."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from evenhand.analysis.folder import read_study
from evenhand.analysis.report import settling
from evenhand.analysis.report.search_flags import doubts, fruitless_searches
from evenhand.analysis.report.summary import summarise
from evenhand.analysis.report.words import FLIPPED, counted, percent, with_margin
from evenhand.analysis.stats.blocks import split
from evenhand.analysis.stats.findings import Findings
from evenhand.analysis.stats.rankings import standings
from evenhand.analysis.stats.search import missing_finals
from evenhand.studies.results.folder import Status
from evenhand.studies.results.review import REVIEW

if TYPE_CHECKING:
    from evenhand.studies.config.cells import PreparedStudy

STAND_IN = "STAND-IN DATA: these are not medical images, so the ranking says nothing about yours."
FAILURES_SHOWN = 10


def new_console(quiet: bool = False) -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=quiet)


def new_table(*columns: str, left: int = 1) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for position, column in enumerate(columns):
        table.add_column(column, justify="left" if position < left else "right", overflow="fold")
    return table


def warn_of_slow_precision(used: str, fastest: str, console: Console) -> None:
    """A file written on another machine can ask for bfloat16 where torch has to emulate it."""
    if used == "bfloat16" != fastest:
        console.print(
            "Warning: this hardware has no fast bfloat16, so training can take over ten times as "
            f"long. To avoid that, write `precision: {fastest}` in the study or configuration. "
            "Its scores will then differ a little, and a study trains its finished runs again.",
            style="yellow",
        )


def print_prepared(prepared: "PreparedStudy", console: Console) -> None:
    console.print(f"Study {prepared.study.name}", style="bold")
    for task in prepared.tasks:
        config = task.config
        console.print(f"\nTask {task.name}: {config.metric}, {config.checkpoint}", style="bold")
        for step in task.data.steps:
            console.print(f"  {step}")
        for warning in (*[STAND_IN] * task.data.stand_in, *task.data.warnings):
            console.print(f"  Warning: {warning}", style="yellow")
        console.print(f"  Methods: {', '.join(spec.name for spec in task.specs)}")
    if prepared.absent:
        console.print("\nLeft out, since their data is not here:", style="bold")
        for line in prepared.absent:
            console.print(f"  {line}", soft_wrap=True)
    console.print()
    for backbone in dict.fromkeys(cell.backbone for cell in prepared.cells):
        height, width = backbone.size
        console.print(
            f"Backbone {backbone.name} at {height}×{width}: {backbone.origin.rstrip('.')}."
        )


def print_budget(prepared: "PreparedStudy", console: Console) -> None:
    study, search = prepared.study, prepared.study.search
    folded = [task for task in prepared.tasks if task.folds]
    each_fold = "trials and seeds are" if search.per_fold else "seeds are"
    repeats = f", all {search.repeats} times over" if search.repeats > 1 else ""
    console.print(
        f"Each of {counted(len(prepared.cells), 'cell')} gets {counted(search.trials, 'trial')}, "
        f"then {counted(study.seeds, 'fresh seed')} per arm{repeats}."
        + f" Under cross-validation, the {each_fold} for each fold."
        * bool(folded)
    )


def print_status(status: Status, console: Console) -> None:
    name = status.manifest.settings["name"]
    trials, finals = status.manifest.planned
    missing = missing_finals(status.trials, status.results, status.manifest)
    finished = len(status.trials) == trials and not missing
    state = "running" if status.running else "finished" if finished else "stopped"
    console.print(
        f"Study {name} is {state}: {len(status.trials)} of {trials} trials, "
        f"{len(status.results)} of {finals} final runs, {len(status.failures)} failed."
    )
    print_standings(status, console, with_search=not finished)
    print_failures(status, console)


def print_standings(status: Status, console: Console, with_search: bool = False) -> None:
    ranks = standings(status.results) if status.results["score"].notna().any() else None
    cells = pd.DataFrame(status.manifest.cells)
    for (task, backbone), block in cells.groupby(["task", "backbone"], sort=False):
        about = status.manifest.tasks[task]
        arms = block["arms"].iloc[0]
        label = " (stand-in data)" if about.stand_in else ""
        console.print(
            f"\n{task}, {backbone}{label}: test {FLIPPED.get(about.metric, about.metric)} in %, "
            "± 95% interval, and rank",
            style="bold",
        )
        table = new_table("method", *arms, *["trials", "best validation"] * with_search)
        rows = []
        for method in block["method"]:
            where = {"task": task, "backbone": backbone, "method": method}
            own = (
                {} if ranks is None else {row.arm: row for row in _rows(ranks, where).itertuples()}
            )
            results, trials = _rows(status.results, where), _rows(status.trials, where)
            texts = [_score(own.get(arm), results[results["arm"] == arm]) for arm in arms]
            if _rows(status.results, {"task": task, "backbone": backbone})["device"].nunique() > 1:
                texts = [
                    f"{text} (on {own[arm].device})" if arm in own else text
                    for text, arm in zip(texts, arms, strict=True)
                ]
            best = trials.loc[trials["status"] == "ok", "objective"].max()
            search = [str(len(trials)), "" if pd.isna(best) else f"{100 * best:.1f}"] * with_search
            rank = own["fixed"].rank if "fixed" in own else pd.NA
            rows.append((len(block) if pd.isna(rank) else rank, [method, *texts, *search]))
        for _, row in sorted(rows, key=lambda row: row[0]):
            table.add_row(*row)
        console.print(table)
        own_cells = {c.method: c for c in status.manifest.cells if c.name[:2] == (task, backbone)}
        place = {"task": task, "backbone": backbone}
        for doubt in doubts(_rows(status.trials, place), _rows(status.results, place), own_cells):
            console.print(f"Note: {doubt}", style="yellow")


def print_failures(status: Status, console: Console) -> None:
    for name, traceback in list(status.failures.items())[:FAILURES_SHOWN]:
        console.print(f"Failed: {name}. See {traceback}", style="red")
    if status.failures:
        console.print(f"{len(status.failures)} runs failed. The same command tries them again.")
    if status.short_of_memory:
        console.print(
            "Some ran out of GPU memory. That does not count against a configuration, so their "
            "searches wait. Raise `gpus_per_run` or lower `recipe.batch_size`, and run again."
        )
    for sentence in fruitless_searches(status.trials, status.manifest):
        console.print(sentence, style="red")


def print_verdict(folder: Path, console: Console) -> None:
    summary = summarise(_findings(folder), folder)
    console.print("\nVerdict", style="bold")
    for sentence in summary.sentences:
        console.print(sentence)
    if summary.command:
        console.print(f"  {summary.command}", style="bold")


def print_open_comparisons(folder: Path, console: Console) -> None:
    for found in _findings(folder):
        if lines := list(settling.lines(found, folder)):
            console.print(
                f"\nWhat would settle the open comparisons on {found.block.title}", style="bold"
            )
            for line in lines:
                console.print(f"  {line}")


def _findings(folder: Path) -> list[Findings]:
    study = read_study(folder)
    return [Findings(study, block) for block in split(study.results) if block.arms]


def print_paths(folder: Path, console: Console) -> None:
    console.print(f"Report:       {folder / 'report.html'}")
    console.print(f"Curves:       tensorboard --logdir {shlex.quote(str(folder / 'tensorboard'))}")
    if (folder / "best_configs").exists():
        console.print(f"Best configs: {folder / 'best_configs'}")
    if (folder / REVIEW).exists():
        console.print(f"Labels to review: {folder / REVIEW}")


def _rows(table: pd.DataFrame, where: dict[str, object]) -> pd.DataFrame:
    return table[(table[list(where)] == pd.Series(where)).all(axis=1)]


def _score(standing: "pd.Series | None", runs: pd.DataFrame) -> str:
    flags = "".join(f" ({n} {s})" for s, n in runs["status"].value_counts().items() if s != "ok")
    if standing is None or pd.isna(standing.mean):
        return flags.strip()
    score = with_margin(percent(standing.mean), standing.high - standing.mean)
    return f"{score}  #{standing.rank:g}{flags}"
