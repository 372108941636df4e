"""The uncertainty that comes from having only so many test patients.

A score's influence says how far it moves when one image counts twice. Summed by patient, it gives
in closed form the standard error that resampling the patients would give.
"""

import numpy as np
from scipy.special import ndtri

from analysis.inference import ALPHA, Estimate, divide
from analysis.metrics import GROUPS, Scores


def influence(scores: Scores, metric: str) -> np.ndarray:
    """One value for each test image."""
    truth, predicted = scores.truth, scores.predicted
    if metric == "accuracy":
        right = predicted == truth
        share = right.mean(1) if scores.multilabel else right.all(1)
        return (share - share.mean()) / len(share)

    name, _, group = metric.partition("_")
    if name == "f1":
        called = truth.astype(float) + predicted
        per_class = divide(2 * (truth & predicted) - scores.f1 * called, called.sum(0))
    elif name in ("auroc", "auprc"):
        of_class = _auroc if name == "auroc" else _auprc
        per_class = np.stack(list(map(of_class, scores.probs.T, truth.T)), axis=1)
    else:
        per_class, group = _rate(predicted, truth), metric
        if scores.multilabel:
            per_class = (per_class + _rate(~predicted, ~truth)) / 2

    weights = np.isfinite(per_class[0]).astype(float)
    if group in GROUPS:
        weights *= scores.groups == GROUPS.index(group)
    elif metric == "group_accuracy":
        weights /= np.maximum(np.bincount(scores.groups, weights), 1)[scores.groups]
    return divide(per_class[:, weights > 0] @ weights[weights > 0], weights.sum())


def margin(influences: np.ndarray, patients: np.ndarray) -> float:
    """Half the 95% interval. `patients` numbers each image's patient from 0."""
    sums = np.bincount(patients, influences)
    df = np.array(len(sums) - 1 or np.nan)
    return float(Estimate(sums.sum(), np.sqrt(len(sums) / df * (sums**2).sum()), df).margin)


def wilson(rate: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% score interval, which stays wide for a rate of 0 or 1 in a small class."""
    pull = divide(ndtri(1 - ALPHA / 2) ** 2, count)
    centre, half = rate + pull / 2, np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return (centre - half) / (1 + pull), (centre + half) / (1 + pull)


def _rate(hits: np.ndarray, among: np.ndarray) -> np.ndarray:
    count = among.sum(0)
    return divide(among * (hits - divide((hits & among).sum(0), count)), count)


def _auroc(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """DeLong's placements: the share of the other side that each image is in order with."""
    if truth.all() or not truth.any():
        return np.full(len(truth), np.nan)
    result = np.empty(len(truth))
    for side, sign in ((truth, 1), (~truth, -1)):
        others = np.sort(scores[~side])
        below = sum(np.searchsorted(others, scores[side], end) for end in ("left", "right"))
        share = below / (2 * len(others))
        result[side] = sign * (share - np.mean(share)) / side.sum()
    return result


def _auprc(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    if not truth.any():
        return np.full(len(truth), np.nan)
    hits = np.sort(scores[truth])
    called = len(scores) - np.searchsorted(np.sort(scores), hits)
    precision = (len(hits) - np.searchsorted(hits, hits)) / called
    # An image changes the precision at every threshold that it reaches.
    reached = np.searchsorted(hits, scores, "right")
    gain, loss = (np.append(0, np.cumsum(top / called))[reached] for top in (1, precision))
    own = precision[reached - 1] - precision.mean()
    return (truth * (own + gain) - loss) / len(hits)
