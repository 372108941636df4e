"""What becomes of each pair's order from one arm to another."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from evenhand.analysis.stats.blocks import Arm, Block
from evenhand.analysis.stats.inference import ALPHA, Estimate, holm, kendall_tau, pairs

COLUMNS = ["arm_a", "arm_b", "method_a", "method_b", "lead_a", "lead_b", "margin_b"]
COLUMNS += ["outcome", "p", "p_holm"]
OUTCOMES = ("held", "reversed", "vanished", "shrank", "unconfirmed", "emerged", "noise")
SHUFFLES = 500
POWER = 0.8


def judge(arms: Sequence[Estimate], tie: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each arm's pair differences: the position in `OUTCOMES`, p and Holm's p.

    The last axis runs over the pairs of methods, for each pair of arms in turn. They are all one
    family, so that a third arm does not raise the chance of a false reversal.
    """
    own = [np.where(np.isnan(arm.value), np.nan, arm.p) for arm in arms]
    clear = [arm.clear for arm in arms]
    couples = list(combinations(range(len(arms)), 2))
    p = np.concatenate([np.maximum(own[a], own[b]) for a, b in couples], -1)
    adjusted = holm(p)
    outcomes = []
    for (a, b), both in zip(couples, np.split(adjusted < ALPHA, len(couples), -1), strict=True):
        agree = arms[a].value * arms[b].value > 0
        kept, shrank = clear[a] & clear[b], _shrank(arms[a], arms[b], clear[a])
        conditions = [
            agree & kept,
            both & kept,
            shrank & arms[b].within(tie),
            shrank,
            clear[a],
            clear[b],
        ]
        outcomes.append(np.select(conditions, range(len(conditions)), len(conditions)))
    return np.concatenate(outcomes, -1), p, adjusted


def pair_outcomes(block: Block, tie: float) -> pd.DataFrame:
    """A row for each pair that two arms scored. `method_a` is the one ahead in `arm_a`."""
    if len(block.arms) < 2 or len(block.methods) < 2:
        return pd.DataFrame(columns=COLUMNS)
    first, second = (block.methods[side] for side in pairs(len(block.methods)))
    tables = []
    for a, b in combinations(block.arms, 2):
        sign = np.where(a.pairs.value < 0, -1, 1)
        columns = {
            "arm_a": a.name,
            "arm_b": b.name,
            "method_a": np.where(sign > 0, first, second),
            "method_b": np.where(sign > 0, second, first),
            "lead_a": sign * a.pairs.value,
            "lead_b": sign * b.pairs.value,
            "margin_b": b.pairs.margin,
        }
        tables.append(pd.DataFrame(columns))
    outcome, p, adjusted = judge([arm.pairs for arm in block.arms], tie)
    table = pd.concat(tables).assign(outcome=np.array(OUTCOMES)[outcome], p=p, p_holm=adjusted)
    return table.dropna(subset="p").reset_index(drop=True)


def agreement(block: Block, outcomes: pd.DataFrame) -> pd.DataFrame:
    """For each two arms: Kendall's tau, that of noise alone, and what could have been seen."""
    rows = []
    for a, b in combinations(block.arms, 2):
        own = outcomes["outcome"][(outcomes["arm_a"] == a.name) & (outcomes["arm_b"] == b.name)]
        if own.empty:
            continue
        # A reversal must be seen twice, once in each arm.
        sizes = [detectable(arm.pairs, len(outcomes), np.sqrt(POWER)) for arm in (a, b)]
        rows.append(
            {
                "arm_a": a.name,
                "arm_b": b.name,
                "tau": float(kendall_tau(a.means.value, b.means.value)),
                **_tau_of_noise(a, b),
                **own.value_counts().reindex(OUTCOMES, fill_value=0),
                "detectable": np.max(sizes),
            }
        )
    return pd.DataFrame(rows)


def detectable(gaps: Estimate, tests: int, power: float = POWER) -> float:
    """The true difference that a typical pair shows with chance `power`, among `tests` tests."""
    sizes = visible_gaps(gaps, tests, power)
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else np.nan


def visible_gaps(gaps: Estimate, tests: int, power: float = POWER) -> np.ndarray:
    """The same for each pair, by the normal approximation to the noncentral t."""
    critical = stdtrit(gaps.df, 1 - ALPHA / 2 / max(tests, 1))
    of_runs = (critical + ndtri(power) * np.sqrt(1 + critical**2 / (2 * gaps.df))) * gaps.se
    return np.hypot(of_runs, (ndtri(1 - ALPHA / 2 / max(tests, 1)) + ndtri(power)) * gaps.test)


def _shrank(a: Estimate, b: Estimate, leads: np.ndarray) -> np.ndarray:
    """Losing significance proves nothing, so the fall of each lead is itself tested."""
    fall = np.sign(a.value) * (a.value - b.value)
    p = Estimate(fall, np.hypot(a.se, b.se), np.minimum(a.df, b.df), np.hypot(a.test, b.test)).p
    return (fall > 0) & (holm(np.where(leads, p, np.nan)) < ALPHA)


def _tau_of_noise(a: Arm, b: Arm) -> dict[str, float]:
    """Tau between two resamples of one arm's own units, pooled over both arms."""
    taus, generator = [np.empty(0)], np.random.default_rng(0)
    for arm in (a, b):
        scores = arm.scores[a.scored & b.scored]
        if (units := scores.shape[1]) > 1:
            centre = np.nanmean(scores, 1, keepdims=True)
            # A resample of few units varies too little, by this factor.
            noise = np.nan_to_num(scores - centre) * np.sqrt(units / (units - 1)) * arm.widening
            drawn = noise[:, generator.integers(units, size=(2, SHUFFLES, units))].mean(-1)
            taus.append(kendall_tau(*np.moveaxis(centre[..., None] + drawn, 0, -1)))
    spread = pd.Series(np.concatenate(taus))
    return {"tau_noise": spread.mean(), "tau_noise_low": spread.quantile(ALPHA)}
