"""The tables of docs/findings.md, one for each question that the page asks."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from runs import ALL, ARMS, BASELINE, DEEP, HAM, LONGER, NOISY_HAM, NOISY_PBC, PBC, Runs

from evenhand.analysis.report.table import score_text
from evenhand.analysis.report.words import MISSING, number, percent, signed, with_margin
from evenhand.analysis.stats.inference import kendall_tau, means
from evenhand.trainables.methods.registry import registered

LADDER = 5  # the first trials of `gp` differ only in the learning rate
BUDGETS = (1, 5, 10, 15)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def by_task(rows: dict[str, Any]) -> str:
    """A column for each task. Each row's function gives its cell."""
    cells = ([name, *map(cell, ALL)] for name, cell in rows.items())
    return markdown(["", *(runs.title for runs in ALL)], cells)


def over_repeats(values: pd.Series) -> str:
    """The mean over methods, with a 95% interval whose unit is a repeat of the searches."""
    mean = means(values.groupby("repeat").mean().to_numpy())
    return with_margin(signed(float(mean.value)), float(mean.margin))


def lead_text(runs: Runs, arm: str, method: str) -> str:
    if method == BASELINE:
        return score_text(next(runs.standings.loc[[(arm, method)]].itertuples()))
    lead = runs.leads.loc[arm, method]
    text = with_margin(signed(lead["lead"]), lead["high"] - lead["lead"])
    return f"**{text}**" if lead["clear"] else text


def by_method(columns: dict[str, tuple[Runs, str]]) -> str:
    """Each column is an arm of a task. There is a row for each method of the first."""
    arms = list(columns.values())
    rows = (
        [f"`{name}`" + "'s score" * (name == BASELINE), *(lead_text(*arm, name) for arm in arms)]
        for name in (BASELINE, *arms[0][0].rivals)
    )
    return markdown(["method", *columns], rows)


def leads(*tasks: Runs) -> str:
    return by_method({f"{runs.title}, {arm}": (runs, arm) for runs in tasks for arm in ARMS})


def survival() -> str:
    def ahead(runs: Runs, arm: str) -> set[str]:
        own = runs.leads.loc[arm]
        return set(own.index[own["clear"] & (own["lead"] > 0)])

    def median_lead(runs: Runs, arm: str) -> str:
        return signed(runs.leads.loc[arm, "lead"].median())

    return by_task(
        {"methods besides `erm`": lambda runs: str(len(runs.rivals))}
        | {f"median lead, {a}": lambda runs, a=a: median_lead(runs, a) for a in ARMS}
        | {f"clearly ahead, {a}": lambda runs, a=a: str(len(ahead(runs, a))) for a in ARMS}
        | {"ahead both fixed and tuned": lambda r: str(len(ahead(r, "fixed") & ahead(r, "tuned")))}
    )


def rankings(arm: str) -> str:
    def row(runs: Runs) -> pd.Series:
        return runs.agreement.loc[arm, "tuned"]

    outcomes = ("held", "reversed", "vanished", "shrank", "unconfirmed")
    return by_task(
        {"Kendall's tau": lambda runs: number(row(runs)["tau"])}
        | {"tau from noise alone": lambda runs: number(row(runs)["tau_noise"])}
        | {f"clear leads, {o}": lambda runs, o=o: f"{row(runs)[o]:.0f}" for o in outcomes}
        | {"smallest visible reversal": lambda runs: percent(row(runs)["detectable"])}
    )


def rate_only(runs: Runs) -> list[str]:
    """The methods whose first trials vary their own learning rate, and nothing else."""
    first = runs.trials.query(f"trial < {LADDER}")
    values = pd.DataFrame(map(json.loads, first["params"]), first["method"])
    varied = values.groupby("method").nunique() > 1
    names = varied.index[varied.pop("lr") & ~varied.any(axis=1)]
    return [name for name in names if not registered()[name].default_parent]


def sources_of_gain() -> str:
    def on_test(runs: Runs, start: str, end: str) -> str:
        return over_repeats(runs.scores[end] - runs.scores[start])

    def on_validation(runs: Runs, start: int, end: int) -> str:
        best = runs.best.loc[rate_only(runs)]
        return over_repeats(best.iloc[:, end] - best.iloc[:, start])

    return by_task(
        {
            "validation: methods counted": lambda runs: str(len(rate_only(runs))),
            "validation: the learning rate alone": lambda r: on_validation(r, 0, LADDER - 1),
            "validation: all further trials": lambda r: on_validation(r, LADDER - 1, -1),
            "test: fixed to transferred": lambda r: on_test(r, "fixed", "transferred"),
            "test: transferred to tuned": lambda r: on_test(r, "transferred", "tuned"),
        }
    )


def budgets() -> str:
    def cell(runs: Runs, trials: int) -> str:
        best = runs.best
        if trials >= best.columns[-1]:
            return MISSING
        ranked = best.groupby("method").mean().to_numpy().T
        tau = number(float(kendall_tau(ranked[trials - 1], ranked[-1])))
        return f"{over_repeats(best[trials] - best.iloc[:, -1])} ({tau})"

    return by_task({f"after {n}": lambda runs, n=n: cell(runs, n) for n in BUDGETS})


def tables() -> dict[str, str]:
    return {
        "survival": survival(),
        "long tails": leads(PBC, HAM),
        "noise": leads(NOISY_PBC, NOISY_HAM),
        "fixed to tuned": rankings("fixed"),
        "transferred to tuned": rankings("transferred"),
        "gains": sources_of_gain(),
        "budgets": budgets(),
        "deep and frozen": leads(DEEP, PBC),
        "longer": by_method({"10 epochs": (DEEP, "fixed"), "30 epochs": (LONGER, "fixed")}),
    }
