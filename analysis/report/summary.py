"""The verdict that opens the page and ends the terminal's output.

It says four things, each in a plain sentence: who wins, how sure that is, what tuning changed, and
what to do next. With a `focus`, the first three are about that method.
"""

import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from evenhand.analysis.report import focus, settling
from evenhand.analysis.report.verdict import test_set_margin
from evenhand.analysis.report.words import ONE_RUN, counted, listed, percent, score_name, signed
from evenhand.analysis.stats.findings import Findings

NAMED_TASKS = 3  # more than these are counted
TRAINING_LIBRARIES = ("torch", "torchvision", "timm", "transformers")


@dataclass(frozen=True)
class Summary:
    sentences: list[str]
    command: str | None = None  # what the last sentence advises


def summarise(found: list[Findings], folder: Path = Path()) -> Summary:
    """`folder` is the study's, as seen from where the command will be typed."""
    if not found:
        return Summary(["There is no score yet, so there is no verdict."])
    sentences = focus.verdict(found) or [_winners(found), _certainty(found), _change(found)]
    advice, command = _next_step(found, folder)
    return Summary(list(filter(None, [*sentences, _unlike(found), advice])), command)


def _unlike(found: list[Findings]) -> str:
    """Scores from two kinds of device, or two versions of a library, can differ by that alone."""
    ways = [
        f"on {_name(each, found)}, {listed(methods, 3)} ran on {device}"
        for each in [each for each in found if each.devices][:NAMED_TASKS]
        for device, methods in each.devices.items()
    ]
    versions = found[0].study.manifest.versions
    ways += [
        f"runs used {n} {versions[n]}" for n in TRAINING_LIBRARIES if " and " in versions.get(n, "")
    ]
    if not ways:
        return ""
    return f"The methods did not all run alike, which can itself move a lead: {'; '.join(ways)}."


def _leader(found: Findings) -> pd.Series:
    return found.ranked[found.last.name].iloc[0]


def _name(found: Findings, among: list[Findings]) -> str:
    one_backbone = len({each.block.backbone for each in among}) == 1
    return found.block.task if one_backbone else f"{found.block.task} with {found.block.backbone}"


def _winners(found: list[Findings]) -> str:
    if all(len(each.block.methods) < 2 for each in found):
        return f"With one method, {_leader(found[0]).name}, there is no ranking to test."
    tuned = all(each.last.name == "tuned" for each in found)
    opening = "With every method tuned alike, " if tuned else "The highest score belongs to "
    if len(found) > NAMED_TASKS:
        wins = Counter(_leader(each).name for each in found).most_common()
        counts = listed((f"{name} on {count}" for name, count in wins), 3)
        return f"Of {len(found)} rankings, the highest score went to {counts}."
    places = [
        f"{_leader(each).name} {'scored highest ' * (tuned and each is found[0])}on "
        f"{_name(each, found)} ({percent(_leader(each)['mean'])}% {score_name(each.metric)})"
        for each in found
    ]
    return f"{opening}{listed(places)}."


def _doubt(found: Findings) -> str | None:
    """Why the highest score may not mark the best method, if there is a reason."""
    top, table = _leader(found), found.ranked[found.last.name]
    if top["failed"] or top["diverged"]:
        return f"some runs of {top.name} diverged or failed, so do not rely on it"
    if top["n"] < 2:
        return "there is only one run of each method"
    gaps = found.block.gaps(found.last, str(top.name))
    if close := found.unbeaten:
        return f"{listed(close, 3)} could be as good"
    margins = {name: test_set_margin(found, str(top.name), name) for name in table.index[1:]}
    small = [name for name, margin in margins.items() if gaps["lead"][name] < margin]
    return f"the test set is too small to rule out {listed(small, 3)}" if small else None


def _certainty(found: list[Findings]) -> str:
    ranked = [each for each in found if len(each.ranked[each.last.name]) > 1]
    if not ranked:
        return ""
    if all(_leader(each)["n"] < 2 for each in ranked):
        return ONE_RUN
    doubts = {_name(each, found): _doubt(each) for each in ranked}
    sure = [name for name, doubt in doubts.items() if doubt is None]
    if len(sure) == len(doubts):
        lead = "That lead is" if len(doubts) == 1 else "Each of those leads is"
        return f"{lead} larger than the noise between runs, against every other method."
    if len(found) == 1:
        return f"That is not certain: {doubts.popitem()[1]}."
    if len(found) > NAMED_TASKS:
        return f"The lead is clear in {len(sure)} of them, and uncertain in the rest."
    reasons = "; ".join(f"on {name}, {doubt}" for name, doubt in doubts.items() if doubt)
    opening = f"The lead on {listed(sure)} is clear, but" if sure else "That is not certain:"
    return f"{opening} {reasons}."


def _change(found: list[Findings]) -> str:
    compared = [each for each in found if len(each.main_pairs)]
    if not compared:
        if all(len(each.block.arms) == 1 for each in found):
            arms = listed(dict.fromkeys(each.first.name for each in found))
            return f"Only the {arms} arm has scores, so its ranking has met no second test."
        return "No two methods have scores in two arms, so no lead can be tested again."
    if all(len(each.untuned) == len(each.block.methods) for each in compared):
        return "No search beat its fixed configuration, so the ranking has met no second test."
    first, last = compared[0].first.name, compared[0].last.name
    cause = "Tuning" if (first, last) == ("fixed", "tuned") else f"Going from {first} to {last}"
    gain = np.mean([np.nanmean(e.last.means.value - e.first.means.value) for e in compared])
    moved = f"{cause} moved the average score by {signed(float(gain))} points"
    return f"{moved}{_leads_moved(compared)}{_swaps(compared)}.{_vanished(compared)}"


def _leads_moved(compared: list[Findings]) -> str:
    means = [
        each.leads.pivot(index="method", columns="arm", values="lead")
        .reindex(columns=[each.first.name, each.last.name])
        .dropna()
        .mean()
        .to_numpy()
        for each in compared
        if len(each.leads)
    ]
    if not means or np.isnan(means).any():
        return ""
    before, after = np.mean(means, axis=0)
    baseline = listed(dict.fromkeys(each.baseline for each in compared if each.baseline))
    return f", and the average lead over {baseline} from {percent(before)} to {percent(after)}"


def _swaps(compared: list[Findings]) -> str:
    tested = [each for each in compared if each.testable]
    if not tested:
        return ""
    pairs = pd.concat([each.main_pairs for each in tested])
    if len(swapped := pairs[pairs["outcome"] == "reversed"]):
        clearest = swapped.nsmallest(1, "p").iloc[0]
        return (
            f"; {counted(len(swapped), 'pair')} of methods clearly changed places, as "
            f"{clearest['method_b']} overtook {clearest['method_a']}"
        )
    sizes = pd.Series([each.main_agreement["detectable"] for each in tested], dtype=float)
    if not sizes.median() < 0.25:
        return "; there are too few runs to see whether methods changed places"
    # The noisiest task bounds what the study could have missed.
    size, noisiest = sizes.max(), tested[int(sizes.argmax())]
    swap = f"under {100 * size:.0f} points each way" if size < 1 else "any size"
    place = f" on {_name(noisiest, compared)}" if len(compared) > 1 else ""
    return (
        f"; no two methods clearly changed places, though a swap of {swap} "
        f"could have been missed{place}"
    )


def _vanished(compared: list[Findings]) -> str:
    each_task = (each.main_pairs.assign(place=_name(each, compared)) for each in compared)
    pairs = pd.concat(each_task, ignore_index=True)
    if (gone := pairs[pairs["outcome"] == "vanished"]).empty:
        return ""
    worst = gone.loc[(gone["lead_a"] - gone["lead_b"]).idxmax()]
    return (
        f" {counted(len(gone), 'clear lead')} vanished: on {worst['place']}, that of "
        f"{worst['method_a']} over {worst['method_b']} went from {signed(worst['lead_a'])} to "
        f"{signed(worst['lead_b'])} points."
    )


def _next_step(found: list[Findings], folder: Path) -> tuple[str, str | None]:
    manifest = found[0].study.manifest
    if manifest.cells and not manifest.planned[0]:
        return "Next, give every method the same search:", settling.command(folder, "--trials 12")
    if step := settling.next_step(found, folder):
        return step
    if not all(each.about_methods or len(each.block.arms) == 1 for each in found):
        advice = "One search can be lucky, so repeat it before you claim this for the methods"
        if any(each.last.unit == "fold" for each in found):
            return f"{advice}: run the study with `search.per_fold: true` and a new --out.", None
        if not manifest.cells:
            return f"{advice}.", None
        return f"{advice}:", settling.command(folder, "--set search.repeats=5")
    own, top = found[0].block, _leader(found[0])
    method = manifest.focus if manifest.focus in set(own.methods) else top.name
    if not manifest.cells or found[0].last.name != "tuned" or top["failed"] or top["diverged"]:
        return "", None
    config = folder / f"best_configs/{own.task}/{own.backbone}/{method}.yaml"
    advice = f"More runs would change little, so you can report this, and train {method}:"
    return advice, f"evenhand train {shlex.quote(str(config))} --out model"
