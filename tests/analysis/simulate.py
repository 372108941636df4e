"""Simulated studies with a known truth, in units of the average seed SD."""

import numpy as np

from evenhand.analysis.stats.inference import differences, means, ranks
from evenhand.analysis.stats.rankings import beats
from evenhand.analysis.stats.reversals import OUTCOMES, judge

STUDIES = 1000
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
    ahead = beats(differences(scores), count, count)
    return ((1 + ahead.sum(-2) <= ranks(truth)) & (ranks(truth) <= count - ahead.sum(-1))).mean()


def reversals(*arms):
    """(studies, pairs): which are reported as reversed."""
    return judge([differences(arm) for arm in arms])[0] == REVERSED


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


def print_figures():
    """The figures of docs/explanation/statistics.md."""
    rng = np.random.default_rng(0)
    for methods in (2, 3, 10, 35):
        for units in (2, 3, 5, 10):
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
