"""What each task and backbone shows, in sentences. `summary` has the answer for the whole study."""

import numpy as np
import pandas as pd

from evenhand.analysis.report.words import (
    ONE_SEARCH,
    counted,
    duration,
    listed,
    number,
    percent,
    score_name,
    signed,
)
from evenhand.analysis.stats.findings import Findings
from evenhand.analysis.stats.inference import ALPHA, DECIMALS, holm

# A rival is named as cheaper only if its slowest run is this much faster than the best's fastest.
CHEAPER, LEAST_SECONDS_SAVED = 2, 10
FATES = {
    "held": "held",
    "reversed": "reversed",
    "vanished": "vanished",
    "shrank": "shrank",
    "unconfirmed": "could be neither confirmed nor refuted",
}


def one_search(found: Findings) -> bool:
    """Whether a study's intervals show configurations, and not methods, to differ."""
    return bool(found.cells) and not found.about_methods


def overview(found: list[Findings]) -> list[str]:
    """What holds for the study as a whole; with one block, its own verdict says the rest."""
    compared = [each for each in found if len(each.main_pairs) and each.testable]
    sentences = []
    if len(compared) > 1:
        main = pd.concat([each.main_pairs for each in compared])
        sentences.append(f"In all, of {_fates(main, compared)}")
        pairs = pd.concat(
            [
                each.pairs.assign(main=each.pairs.index.isin(each.main_pairs.index))
                for each in compared
            ]
        )
        reported = (pairs["main"] & (pairs["outcome"] == "reversed")).to_numpy()
        if reported.any():
            strict = (holm(pairs["p"].to_numpy(float))[reported] < ALPHA).sum()
            sentences.append(
                "Each task and backbone is tested on its own; one correction for the whole study "
                f"would leave {counted(strict, 'reversal')}."
            )
    if any(len(each.block.arms) > 1 for each in found):
        sentences.append(
            "The search was repeated and its luck is in the intervals, so this verdict is about "
            "the methods."
            if all(each.about_methods for each in found)
            else "This verdict is about the configurations found, not the methods: seeds don't "
            "measure how lucky one search was. Repeats of the search do."
        )
    return sentences


def overall_winner(overall: pd.DataFrame) -> list[str]:
    """Only where the tasks share one list of methods."""
    if overall.empty or overall["pool"].nunique() > 1:
        return []
    arm = overall["arm"].iloc[-1]
    rank = overall[overall["arm"] == arm].set_index("method")["overall_rank"].round(DECIMALS)
    best = listed(rank.index[rank == rank.min()])
    return [
        f"Among the {len(rank)} methods common to the tasks, the best overall rank in the {arm} "
        f"arm, {number(rank.min())}, belongs to {best}."
    ]


def survival(found: Findings) -> list[str]:
    pairs = found.main_pairs
    if pairs.empty or not found.testable:
        return []
    sentences = [f"Of {_fates(pairs, [found])}"]
    if found.untuned:
        sentences.append(
            f"No trial beat the fixed configuration of {listed(found.untuned)}, so there the two "
            "arms are the same runs."
        )
    for pair in pairs[pairs["outcome"] == "reversed"].nsmallest(1, "p").itertuples():
        sentences.append(
            f"In the clearest reversal, {pair.method_a} led {pair.method_b} by "
            f"{percent(pair.lead_a)} points, and trails by {percent(-pair.lead_b)} in the "
            f"{found.last.name} arm."
        )
    if np.isfinite(size := found.main_agreement["detectable"]):
        sentences.append(
            f"A reversal of less than about {percent(size)} points each way could have been missed."
            if size < 1
            else "With so few runs, no reversal of any size was likely to be seen."
        )
    return sentences


def choice(found: Findings) -> list[str]:
    """Which method to use, and at what cost."""
    table = found.ranked[found.last.name]
    best, top = table.index[0], table.iloc[0]
    metric = score_name(found.metric)
    score = f"{percent(top['mean'])}% {metric} in the {found.last.name} arm"
    rivals = found.rivals(found.last.name)
    if not top["beats_constant"]:
        return [
            f"No method wins. The highest score, {score}, is not clearly above that of always "
            f"giving the same answer, {percent(top['constant'])}%."
        ]
    if len(table) == 1:
        sentences = [f"{best} is the only method with a score: {score}."]
    elif top["n"] < 2:
        sentences = [f"{best} scored highest, with {score}, but one run proves no lead."]
    elif top["failed"] or top["diverged"]:
        sentences = [
            f"{best} scored highest, with {score}, but not all of its runs ended well, so do not "
            "rely on it."
        ]
    elif one_search(found):
        return [
            f"The configuration of {best} scored highest, with {score}.",
            ONE_SEARCH,
            *_cost(found, best, []),
        ]
    elif top["rank_high"] == 1:
        sentences = [f"Use {best}: with {score}, it leads every other method beyond noise."]
    elif rivals:
        sentences = [
            f"{best} scored highest, with {score}, but {listed(rivals, 4)} could be as good."
        ]
    else:
        sentences = [
            f"Use {best}: with {score}, it is the only method that no other clearly beats."
        ]
    if len(found.leads):
        leads = found.leads[(found.leads["arm"] == found.last.name)]
        for lead in leads[leads["method"] == best].itertuples():
            noise = "beyond" if lead.clear else "not beyond"
            sentences.append(
                f"Its lead over the baseline, {found.baseline}, is {percent(lead.lead)} points, "
                f"which is {noise} noise."
            )
    if top["n"] > 1 and found.baseline in rivals:
        sentences.append("So these runs give no firm reason to leave the baseline.")
    return sentences + _cost(found, best, rivals if top["n"] > 1 else [])


def correlation(found: Findings) -> list[str]:
    if found.main_pairs.empty or np.isnan(tau := found.main_agreement["tau"]):
        return []
    noise = found.main_agreement["tau_noise"]
    beside = f"; noise alone would give about {number(noise)}"
    return [
        f"Kendall's tau between the {found.first.name} and {found.last.name} rankings is "
        f"{number(tau)}{'' if np.isnan(noise) else beside}."
    ]


def source_of_gain(found: Findings) -> list[str]:
    """Was the shared recipe just bad, or do methods need their own settings?"""
    if found.gains.empty:
        return []
    gains = found.gains.pivot(index="method", columns=["arm_a", "arm_b"], values="gain")
    whole, shared = ("fixed", "tuned"), ("fixed", "transferred")
    if whole not in gains:
        return []
    sentences = [f"Tuning moved the average method by {signed(gains[whole].mean())} points."]
    if shared in gains:
        # The baseline's transferred recipe is its tuned one, so it says nothing here.
        others = gains.loc[gains.index != found.baseline, [whole, shared]].dropna()
        if len(others):
            total, recipe = others.mean()
            sentences.append(
                f"For the methods other than the baseline, taking over its tuned recipe gave "
                f"{signed(recipe)}, and a search of their own a further {signed(total - recipe)}."
            )
    return sentences


def _origin(found: list[Findings]) -> str:
    names = {each.first.name for each in found}
    return f"the {names.pop() if len(names) == 1 else 'first'} arm"


def _fates(pairs: pd.DataFrame, found: list[Findings]) -> str:
    arm, lucky = _origin(found), any(map(one_search, found))
    counts = pairs["outcome"].value_counts()
    claims = sum(counts.get(outcome, 0) for outcome in FATES)
    total = f"{counted(len(pairs), 'pair')} of {'configurations' if lucky else 'methods'}"
    text = f"{total}, {f'{claims:,}' if claims else 'none'} differed beyond noise in {arm}"
    fates = listed(f"{counts[name]:,} {fate}" for name, fate in FATES.items() if name in counts)
    text += f": {fates}." if fates else "."
    if "emerged" in counts:
        text += f" For {counted(counts['emerged'], 'pair')}, a clear lead showed only afterwards."
    return text


def _cost(found: Findings, best: str, rivals: list[str]) -> list[str]:
    if found.compute.empty:
        return []
    compute = found.compute.set_index("method")
    run, search = compute.loc[best, ["run_seconds", "search_seconds"]]
    if pd.isna(run):
        return []
    searched = found.last.name == "tuned" and pd.notna(search)
    after = f", after a search of {duration(search)}" if searched else ""
    sentences = [f"Training {best} takes {duration(run)}{after}."]
    table = found.ranked[found.last.name]
    sound = [name for name in rivals if not table.loc[name, ["failed", "diverged"]].any()]
    fastest, slowest = compute.loc[best, "fastest_seconds"], compute.loc[sound, "slowest_seconds"]
    cheaper = slowest[(slowest * CHEAPER < fastest) & (slowest + LEAST_SECONDS_SAVED < fastest)]
    if len(cheaper):
        name = cheaper.idxmin()
        cost = duration(compute.loc[name, "run_seconds"])
        sentences.append(f"{name} could be as good, and is clearly cheaper at {cost}.")
    return sentences
