"""The answer for a method's author: does mine beat each rival when all are tuned alike?"""

from collections.abc import Iterator

import pandas as pd

from evenhand.analysis.report.panel import Panel
from evenhand.analysis.report.table import Table, method_column
from evenhand.analysis.report.verdict import one_search
from evenhand.analysis.report.words import (
    MISSING,
    ONE_RUN,
    ONE_SEARCH,
    counted,
    listed,
    p_value,
    percent,
    signed,
    with_margin,
)
from evenhand.analysis.stats.findings import Findings
from evenhand.analysis.stats.focus import ALL_TASKS, across_tasks
from evenhand.analysis.stats.sweeps import by_value

TITLES = {"rival": ("focus", "its rivals"), "ablation": ("ablations", "its ablations")}


def overall(found: list[Findings]) -> pd.DataFrame:
    """Empty where that would be a mean over the values of a sweep."""
    own = [each for each in found if len(each.focus)] * (len(by_value(found)) < 2)
    return across_tasks([each.block.label(each.focus) for each in own])


def verdict(found: list[Findings]) -> list[str]:
    """Three sentences, or none if the study has no focus with a rival."""
    found = [each for each in found if len(each.focus) and "rival" in set(each.focus["role"])]
    if not found:
        return []
    name, first, last = found[0].study.manifest.focus, found[0].first.name, found[0].last.name
    table = found[0].focus if len(found) == 1 else overall(found)
    arms = dict(iter(table[table["role"] == "rival"].set_index("other").groupby("arm")))
    if last not in arms:
        return [f"{name} has no score in the {last} arm, so it cannot be compared."]
    now = arms[last]
    where = f"on {found[0].block.task}" if len(found) == 1 else "on average across the tasks"
    opening = "With every method tuned alike, " if last == "tuned" else f"In the {last} arm, "
    own = [each.ranked[each.last.name]["beats_constant"].get(name, True) for each in found]
    if not any(own):
        return [f"{name} does not clearly beat always giving the same answer, so it wins nothing."]
    if any(map(one_search, found)) and now["low"].notna().any():
        ahead = f"{(now['lead'] > 0).sum()} of {counted(len(now), 'rival')}"
        scored = f"The {last} configuration of {name} scored higher than those of {ahead} {where}."
        return [scored, ONE_SEARCH]
    sentences = [
        f"{opening}{name} {_standing(now, found[0].tie)} {where}.",
        _closest(now, found, str(name)),
    ]
    if first != last and first in arms:
        before = arms[first]
        shared = now.index.intersection(before.index)
        sentences.append(
            f"The {first} arm would have claimed that it {_standing(before, found[0].tie)}, "
            "with a median lead "
            f"of {percent(before['lead'][shared].median())} points where the {last} arm finds "
            f"{percent(now['lead'][shared].median())}."
        )
    return sentences


def panels(found: list[Findings]) -> list[Panel]:
    own = [each for each in found if len(each.focus)]
    tables = {ALL_TASKS.capitalize(): overall(found)} | {e.block.title: e.focus for e in own}
    return [
        Panel(title, [], list(_tables(table, own[0])))
        for title, table in tables.items()
        if len(table)
    ]


def _standing(rivals: pd.DataFrame, tie: float) -> str:
    clear = rivals[rivals["clear"]]
    ties = rivals.index[~rivals["clear"] & (rivals["low"] >= -tie) & (rivals["high"] <= tie)]
    wins, losses = (list(clear.index[side]) for side in (clear["lead"] > 0, clear["lead"] < 0))
    if len(wins) == len(rivals):
        return f"clearly beats {listed(wins) if len(wins) == 1 else f'all {len(wins)} rivals'}"
    beaten = f"clearly beats {len(wins)} of {counted(len(rivals), 'rival')} ({listed(wins, 3)})"
    others = {
        "ties with": list(ties),
        "cannot be told apart from": list(rivals.index.drop([*clear.index, *ties])),
        "clearly loses to": losses,
    }
    rest = (f"{verb} {listed(own, 3)}" for verb, own in others.items() if own)
    return listed([*[beaten] * bool(wins), *rest])


def _closest(rivals: pd.DataFrame, found: list[Findings], name: str) -> str:
    row = rivals.nsmallest(1, "lead").iloc[0]
    if pd.isna(row["low"]):
        return ONE_RUN
    lead = with_margin(percent(abs(row["lead"])), row["high"] - row["lead"])
    text = (
        f"It {'leads' if row['lead'] >= 0 else 'trails'} its strongest rival, {row.name}, by "
        f"{lead} points (95% interval and p {_equals(row['p_adjusted'])}, allowing for the rivals)"
    )
    own = pd.concat([each.standings[each.standings["method"] == name] for each in found])
    if own.loc[own["arm"] == found[0].last.name, ["failed", "diverged"]].any(axis=None):
        return f"{text}, but some of its runs diverged or failed."
    return f"{text}."


def _equals(p: float) -> str:
    return p_value(p).replace("<", "< ") if p < 0.001 else f"= {p_value(p)}"


def _tables(table: pd.DataFrame, found: Findings) -> Iterator[Table]:
    name, table = found.study.manifest.focus, table.rename(columns={"other": "method"})
    for role, (file, whom) in TITLES.items():
        own = table[table["role"] == role]
        if own.empty:
            continue
        arms = list(reversed(own["arm"].unique()))
        order = list(own.groupby("method")["lead"].last().sort_values().index)
        columns = {("", role): order}
        if role == "ablation":
            held = (found.cells[m].held if m in found.cells else {} for m in order)
            shown = (", ".join(f"{key} = {value}" for key, value in each.items()) for each in held)
            columns["", "holds"] = [text or MISSING for text in shown]
        texts = len(columns)
        for arm in arms:
            cells = method_column(order, own, arm=arm)
            columns[arm, "lead"] = cells(
                lambda r: with_margin(signed(r.lead), r.high - r.lead) + "*" * r.clear
            )
            columns[arm, "p"] = cells(
                lambda r: MISSING if pd.isna(r.low) else p_value(r.p_adjusted)
            )
        note = (
            f"The lead of {name} in points, ± half its 95% interval. Intervals and p-values allow "
            "for the number of methods, and * marks a clear lead."
        )
        yield Table(file, f"{name} against {whom}", columns, note, texts)
