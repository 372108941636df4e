"""Intervals and tests that hold with few seeds; docs/explanation/statistics.md gives the methods.

`scores` is always (..., methods, units), with NaN where a run is missing. A unit is a seed, a
repeat of the search or a fold. Leading axes are independent studies, so simulations test this very
code.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, ndtr, ndtri, stdtr, stdtrit

from evenhand.analysis.metrics import divide

ALPHA = 0.05
PRIOR_WEIGHT = 6
CAUTION = 3  # an unsteady method can look steady in few runs, so pairs borrow 1 + this / df as much
# Scores that agree to this many decimals differ by floating-point error alone.
DECIMALS = 12


@dataclass(frozen=True)
class Estimate:
    """Values with one test, which gives their intervals, their p-values and what is clear.

    Attributes:
        se: The standard error from the runs. It and `df` are NaN where there are too few units.
        test: The standard error from the choice of test patients.
        alpha: The level of the test. For leads, it allows for the number of methods.
        credible: False where the method in front is no better than a constant answer.
    """

    value: np.ndarray
    se: np.ndarray
    df: np.ndarray
    test: np.ndarray | float = 0.0
    alpha: float = ALPHA
    credible: np.ndarray | bool = True

    def widened(self, factor: float) -> "Estimate":
        return replace(self, se=self.se * factor)

    @property
    def test_margin(self) -> np.ndarray:
        return ndtri(1 - self.alpha / 2) * np.asarray(self.test)

    @property
    def margin(self) -> np.ndarray:
        """Half the interval. As Banerjee's does, it adds the two half-widths in squares."""
        return np.hypot(stdtrit(self.df, 1 - self.alpha / 2) * self.se, self.test_margin)

    @property
    def clear(self) -> np.ndarray:
        return (np.abs(self.value) > (margin := self.margin)) & (margin > 0) & self.credible

    def within(self, limit: float) -> np.ndarray:
        """Whether the whole interval lies within `limit` of zero."""
        return np.abs(self.value) + self.margin <= limit

    @property
    def p(self) -> np.ndarray:
        """The level at which the interval just reaches zero; 1 where nothing can be tested."""
        size = np.abs(self.value)
        p = 2 * stdtr(self.df, -divide(size, self.se))
        if np.any(self.test):
            low, high = np.zeros(size.shape), np.full(size.shape, 20.0)  # as normal quantiles
            for _ in range(30):
                z = (low + high) / 2
                reaches = np.hypot(stdtrit(self.df, ndtr(-z)) * self.se, z * self.test) >= size
                low, high = np.where(reaches, low, z), np.where(reaches, z, high)
            p = np.where(np.isnan(self.se * size), np.nan, 2 * ndtr(-low))
        return np.where(np.isnan(p), 1.0, p)


def fold_widening(folds: int) -> float:
    """Folds share training images, so their scores vary less than independent ones would.

    This is Nadeau and Bengio's correction of the standard error.
    """
    return float(np.sqrt(1 + folds / (folds - 1)))


def means(scores: np.ndarray) -> Estimate:
    count = np.isfinite(scores).sum(-1)
    mean = divide(np.nansum(scores, -1), count)
    df = np.where(count > 1, count - 1, np.nan)
    variance = np.nansum((scores - mean[..., None]) ** 2, -1) / df
    return Estimate(mean, np.sqrt(divide(variance, count)).round(DECIMALS), df)


def pairs(methods: int) -> tuple[np.ndarray, ...]:
    """The first and the second method of each pair, in the order that `differences` uses."""
    return np.triu_indices(methods, 1)


def differences(
    scores: np.ndarray, moderated: bool = True, first_stage: int | None = None
) -> Estimate:
    """First minus second method of every pair: paired if both have the same units, else not.

    With `first_stage`, only that many units measure the noise. That is Stein's two-stage rule, for
    a study whose size was chosen from them.
    """
    if first_stage and first_stage < scores.shape[-1]:
        early, whole = differences(scores[..., :first_stage]), differences(scores)
        se = early.se * np.sqrt(first_stage / scores.shape[-1])
        return replace(whole, se=se, df=early.df)
    first, second = pairs(scores.shape[-2])
    own = means(scores)
    present = np.isfinite(scores).astype(float)
    count = present.sum(-1)
    common = (present @ present.swapaxes(-1, -2))[..., first, second]
    paired = (common == count[..., first]) & (common == count[..., second])

    centred = np.nan_to_num(scores - own.value[..., None])
    products = (centred @ centred.swapaxes(-1, -2))[..., first, second]
    df = np.minimum(own.df[..., first], own.df[..., second])
    squared = own.se[..., first] ** 2 + own.se[..., second] ** 2
    squared = np.maximum(squared - np.where(paired, 2 * divide(products, common * df), 0), 0)

    if moderated and len(first):
        units = df + 1
        variance, df = _borrow(squared * units, df, paired, (count > 1).sum(-1, keepdims=True))
        # Equal differences on every seed show a coarse score, not an absence of noise.
        squared = np.maximum(variance, _smallest_step(scores) ** 2 / 6) / units
    gap = own.value[..., first] - own.value[..., second]
    rivals = max(1, (count > 0).sum(-1).max() - 1)  # Bonferroni's correction
    return Estimate(gap.round(DECIMALS), np.sqrt(squared), df, alpha=ALPHA / rivals)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values along the last axis. NaN marks what is not in the family."""
    order = np.argsort(p, axis=-1)
    remaining = np.isfinite(p).sum(-1, keepdims=True) - np.arange(p.shape[-1])
    stepped = np.maximum.accumulate(np.take_along_axis(p, order, -1) * remaining, axis=-1)
    adjusted = np.empty_like(stepped)
    np.put_along_axis(adjusted, order, np.minimum(stepped, 1), -1)
    return adjusted


def kendall_tau(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Tau-b along the last axis, over the methods that both have; NaN if either is all ties."""
    first, second = pairs(a.shape[-1])
    order_a, order_b = (np.sign((x[..., first] - x[..., second]).round(DECIMALS)) for x in (a, b))
    agreement = order_a * order_b
    known = np.isfinite(agreement)
    untied = ((order_a != 0) & known).sum(-1) * ((order_b != 0) & known).sum(-1)
    return divide(np.nansum(agreement, -1), np.sqrt(untied))


def ranks(values: np.ndarray) -> np.ndarray:
    """1 for the highest along the last axis. Ties share the better rank; NaN has none."""
    ahead = (values[..., None, :] - values[..., None]).round(DECIMALS) > 0
    return np.where(np.isnan(values), np.nan, 1 + ahead.sum(-1))


def _borrow(
    variance: np.ndarray, df: np.ndarray, paired: np.ndarray, methods: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Raise each pair's variance towards a cautious guess, for more degrees of freedom."""
    informative = paired & (variance > 10.0**-DECIMALS)
    distinct, index = np.unique(df, return_inverse=True)
    median = (chdtri(distinct, 0.5) / distinct)[index]
    found = informative.any(-1, keepdims=True)
    candidates = np.where(informative | ~found, np.nan_to_num(variance / median), np.nan)
    typical = np.nanmedian(candidates, -1, keepdims=True)
    # A pair that is noisier than the typical one borrows less, and no variance is lowered.
    alike = (paired & found) * np.fmin(1, divide(typical, variance)) ** 2
    weight = np.clip(methods - 2, 0, np.minimum(2 * df, PRIOR_WEIGHT)) * alike
    pooled = (weight * (1 + CAUTION / df) * typical + df * variance) / (weight + df)
    return np.maximum(variance, pooled), df + weight


def _smallest_step(scores: np.ndarray) -> np.ndarray:
    steps = np.diff(np.sort(scores.reshape(*scores.shape[:-2], -1)))
    smallest = np.min(steps, -1, where=steps > 10.0**-DECIMALS, initial=np.inf, keepdims=True)
    return np.where(np.isfinite(smallest), smallest, 0)
