"""The statistics' promises, on 1,000 seeded studies for each scenario."""

import numpy as np
import pytest

from evenhand.analysis.stats.inference import differences
from evenhand.analysis.stats.rankings import chance_of_first
from evenhand.analysis.stats.reversals import OUTCOMES, POWER, detectable, judge
from tests.analysis.simulate import (
    LUCKS,
    called_different,
    draw,
    hardest_null,
    near_copies,
    power,
    rank_coverage,
    reversals,
)
from tests.analysis.simulate_folds import coverages


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.exhaustive
@pytest.mark.parametrize("ratio", [1, 3])
@pytest.mark.parametrize("units", [3, 5, 10])
@pytest.mark.parametrize("methods", [2, 10, 35])
@pytest.mark.parametrize("search", [{}, {"luck": 1, "seeds_per_unit": 3}], ids=["seeds", "repeats"])
def test_intervals_cover_and_false_reversals_are_rare(rng, search, methods, units, ratio):
    false_reversals, coverage = hardest_null(rng, methods, units, ratio, **search)
    assert 0.93 <= coverage <= 0.97
    assert false_reversals <= 0.05


def test_seeds_alone_are_fooled_by_search_luck(rng):
    lucky = draw(rng, np.zeros(10), 5) + rng.normal(size=(1000, 10, 1))
    assert reversals(draw(rng, 50.0 * np.arange(10), 5), lucky).any(-1).mean() > 0.1


@pytest.mark.parametrize("methods", [2, 3, 10])
def test_a_third_arm_keeps_the_limit(rng, methods):
    tied = (draw(rng, np.zeros(methods), 5, 3) for _ in range(2))
    assert reversals(draw(rng, 50.0 * np.arange(methods), 5, 3), *tied).any(-1).mean() <= 0.05


@pytest.mark.parametrize("units", [3, 5])
def test_near_copies_of_one_method_keep_the_limit(rng, units):
    assert near_copies(rng, units) <= 0.05


def test_diverged_and_missing_runs_keep_the_limit(rng):
    tied = draw(rng, np.zeros(10), 5)
    tied[rng.random(tied.shape) < 0.03] -= 30
    tied[rng.random(tied.shape) < 0.05] = np.nan
    assert reversals(draw(rng, 50.0 * np.arange(10), 5), tied).any(-1).mean() <= 0.05


@pytest.mark.parametrize("ratio", [1, 3])
def test_a_real_reversal_is_found(rng, ratio):
    assert power(rng, methods=10, units=5, gap=6, ratio=ratio) >= 0.75


def test_the_stated_detectable_size_is_about_right(rng):
    size = detectable(differences(draw(rng, np.zeros(10), 5)), 45, np.sqrt(POWER))
    assert 0.65 <= power(rng, methods=10, units=5, gap=size) <= 0.95


def test_an_unchanged_lead_seldom_vanishes(rng):
    arms = [differences(draw(rng, np.arange(10) / 2, 5)) for _ in range(2)]
    outcomes = judge(arms, tie=2)[0]
    assert (outcomes == OUTCOMES.index("unconfirmed")).any(-1).mean() > 0.5
    assert (
        np.isin(outcomes, [OUTCOMES.index(name) for name in ("vanished", "shrank")]).any(-1).mean()
        <= 0.05
    )


@pytest.mark.parametrize("step", [0.001, 1])
@pytest.mark.parametrize("units", [3, 5])
def test_rank_intervals_cover(rng, units, step):
    truth = step * np.arange(10)
    assert rank_coverage(draw(rng, truth, units, 3), truth) >= 0.95


def test_the_favourite_is_first_about_as_often_as_stated(rng):
    truth = rng.normal(size=(200, 5))
    scores = draw(rng, np.zeros(5), 5)[:200] + truth[..., None]
    chances = np.array([chance_of_first(study) for study in scores])
    right = chances.argmax(1) == truth.argmax(1)
    assert chances.max(1).mean() == pytest.approx(right.mean(), abs=0.08)


@pytest.mark.parametrize("folds", [5, 10])
def test_intervals_over_folds_cover_where_plain_ones_do_not(rng, folds):
    assert min(coverages(rng, 100, folds)) >= 0.95
    assert min(coverages(rng, 100, folds, unit="seed")) < 0.94


@pytest.mark.parametrize("luck", LUCKS)
def test_three_repeats_seldom_call_equal_methods_different(rng, luck):
    assert called_different(rng, luck, studies=2500) <= 0.06


@pytest.mark.parametrize("methods", [2, 6])
def test_automatic_repeats_keep_the_limit_and_find_six_points(rng, methods):
    assert called_different(rng, LUCKS[4], methods, auto=True, studies=400) <= 0.07
    assert called_different(rng, LUCKS[2], methods, lead=6, auto=True, studies=100) >= 0.8


def test_an_unsteady_method_is_not_lent_the_steadiness_of_the_others(rng):
    assert called_different(rng, (1, 1, 0.01), methods=6, ratio=4) <= 0.06
