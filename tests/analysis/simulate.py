"""Simulated studies with a known truth, in units of the average seed SD."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from evenhand.analysis.manifest import FIRST_REPEATS, MOST_REPEATS
from evenhand.analysis.stats.blocks import Arm, Block, Tested
from evenhand.analysis.stats.findings import FEW_METHODS
from evenhand.analysis.stats.inference import differences, means, ranks
from evenhand.analysis.stats.rankings import beats
from evenhand.analysis.stats.reversals import OUTCOMES, judge
from evenhand.analysis.stats.settling import needed_repeats

STUDIES, TIE = 1000, 2
# The SDs of a lead in points: from the seed, from the search and the draw, and from the test set.
LUCKS = ((1, 1, 0.3), (1, 1, 1), (1.5, 2.5, 0.7), (2, 2, 2), (1, 3, 0.3))
REVERSED = OUTCOMES.index("reversed")


def seed_sds(methods, ratio):
    """Every other method is `ratio` times as noisy."""
    sds = np.where(np.arange(methods) % 2, ratio, 1.0)
    return sds / sds.mean()


def draw(rng, truth, units, ratio=1, luck=0.0, seeds_per_unit=1):
    """(studies, methods, units) scores, with an effect that each seed has on all methods."""
    shape = (STUDIES, len(truth), units)
    noise = rng.normal(size=shape) * seed_sds(len(truth), ratio)[:, None]
    noise += rng.normal(size=(STUDIES, 1, units))
    return truth[:, None] + noise / np.sqrt(seeds_per_unit) + luck * rng.normal(size=shape)


def coverage(scores, truth):
    estimate = means(scores)
    return (np.abs(estimate.value - truth) <= estimate.margin).mean()


def rank_coverage(scores, truth):
    count = len(truth)
    ahead = beats(differences(scores), count)
    return ((1 + ahead.sum(-2) <= ranks(truth)) & (ranks(truth) <= count - ahead.sum(-1))).mean()


def reversals(*arms):
    """(studies, pairs): which are reported as reversed."""
    return judge([differences(arm) for arm in arms], TIE)[0] == REVERSED


def hardest_null(rng, methods, units, ratio, **tied_arm):
    """The share of studies with a reversal, and the intervals' coverage.

    The methods are far apart in one arm and tied in the other.
    """
    apart, tied = 50.0 * np.arange(methods), np.zeros(methods)
    scores = draw(rng, tied, units, ratio, **tied_arm)
    reported = reversals(draw(rng, apart, units, ratio), scores)
    return reported.any(-1).mean(), coverage(scores, tied)


def power(rng, methods, units, gap, ratio=1):
    """How often the first pair, `gap` apart in opposite order, is reported; the rest are tied."""
    truth = np.zeros(methods)
    truth[:2] = gap / 2, -gap / 2
    return reversals(draw(rng, truth, units, ratio), draw(rng, -truth, units, ratio))[:, 0].mean()


def near_copies(rng, units):
    """The hardest null, where eight of ten methods share their noise, as derived methods do."""
    tied = draw(rng, np.zeros(10), units)
    tied[:, 2:] = tied[:, [2]] + 0.05 * tied[:, 2:]
    return reversals(draw(rng, 50.0 * np.arange(10), units), tied).any(-1).mean()


def called_different(rng, luck, methods=2, lead=0.0, auto=False, ratio=1, studies=STUDIES):
    """The share of default studies in which the first method clearly differs from the second."""
    seed, search, test = np.array(luck) / np.sqrt(2) / 100  # those of one method's score
    names = np.array([f"m{n}" for n in range(methods)], dtype=object)
    sds = np.hypot(seed / np.sqrt(2), search) * np.r_[ratio, np.ones(methods - 1)]
    tested = Tested(errors=dict(zip(names, test * np.eye(methods), strict=True)))
    clear = []
    for _ in range(studies):
        truth = rng.normal(0, test, methods) + np.eye(methods)[0] * lead / 100
        scores = rng.normal(truth, sds, (MOST_REPEATS, methods)).T
        stage = FIRST_REPEATS if auto and methods <= FEW_METHODS else None
        arm = Arm("tuned", "repeat", names, pd.RangeIndex(3), scores[:, :3], tested, stage)
        if auto:
            count = needed_repeats(Block("", "", names, pd.DataFrame(), [arm]), "m1", TIE / 100)
            arm = replace(arm, units=pd.RangeIndex(count), scores=scores[:, :count])
        clear.append(arm.pairs.clear[0])
    return np.mean(clear)


def print_figures():
    """The figures of docs/explanation/statistics.md."""
    rng = np.random.default_rng(0)
    for lead, auto, methods in product((0, 6), (False, True), (2, 6)):
        shares = (called_different(rng, luck, methods, lead, auto, studies=2000) for luck in LUCKS)
        cells = " | ".join(f"{100 * share:.{0 if lead else 1}f}" for share in shares)
        print(f"| {lead} | {'`auto`' if auto else 3} | {methods} | {cells} |")
    for methods in (2, 3, 10, 35):
        for units in (3, 5, 10):
            nulls = [
                hardest_null(rng, methods, units, ratio, **search)
                for search in ({}, {"luck": 1, "seeds_per_unit": 3})
                for ratio in (1, 3)
            ]
            false, covered = 100 * np.array(nulls).T
            found = [100 * power(rng, methods, units, *case) for case in ((3, 1), (5, 1), (5, 3))]
            print(
                f"| {methods} | {units} | {covered.min():.1f}–{covered.max():.1f} | "
                f"{false[:2].max():.1f} | {false[2:].max():.1f} | {found[0]:.0f} | "
                f"{found[1]:.0f} | {found[2]:.0f} |"
            )
    print("near-copies:", {units: float(near_copies(rng, units)) for units in (2, 3, 5)})


if __name__ == "__main__":
    print_figures()
