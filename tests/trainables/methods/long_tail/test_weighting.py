import math

import numpy as np
import pytest
import torch
from pytest import approx

from tests.support import build
from tests.trainables.methods.long_tail.worked import (
    COUNTS,
    HOT,
    LABELS,
    LOGITS,
    class_shares,
    cross_entropies,
    effective_weights,
    loss_of,
    sigmoid,
    tensor,
    weighted_mean,
)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_rs_draws_each_class_by_a_power_of_its_count(power):
    mass = COUNTS ** (1.0 - power)
    assert class_shares(build("rs", {"sampling_power": power})) == approx(
        mass / mass.sum(), abs=0.02
    )


@pytest.mark.parametrize(
    ("name", "params", "weights"),
    [
        ("rw", {}, 1 / COUNTS),
        ("rw", {"weight_power": 0.5}, 1 / np.sqrt(COUNTS)),
        ("rw", {"weight_power": 0}, np.ones(4)),
        ("weighted_softmax", {}, 1 + np.log([1, 2, 3, 6])),
        ("weighted_softmax", {"log_weight": 2}, 1 + np.log([1, 4, 9, 36])),
        ("cb", {}, effective_weights(0.9999)),
        ("cb", {"beta": 0.9}, effective_weights(0.9)),
        ("cb", {"beta": 0}, np.ones(4)),
    ],
)
def test_class_weights(name, params, weights):
    assert loss_of(build(name, params)) == approx(weighted_mean(cross_entropies(LOGITS), weights))


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_focal(gamma):
    expected = 0.6**gamma * -math.log(0.4)
    assert loss_of(build("focal", {"gamma": gamma}), np.log([[4, 3, 2, 1]]), [0]) == approx(
        expected
    )


@pytest.mark.parametrize("name", ["focal", "cb_focal"])
def test_focal_gradient_is_finite_at_certainty(name):
    logits = tensor([[200, -200, -200, -200]] * 2).requires_grad_()
    build(name, {"gamma": 0.3}).criterion(logits, torch.tensor([0, 1])).backward()
    assert logits.grad.isfinite().all() and logits.grad[1, 1] < 0


def test_cb_focal_sums_one_sigmoid_loss_per_class():
    right = np.where(HOT, sigmoid(LOGITS), sigmoid(-LOGITS))
    losses = (-((1 - right) ** 2) * np.log(right)).sum(1)
    method = build("cb_focal", {"beta": 0.9})
    assert loss_of(method, LOGITS, LABELS) == approx(weighted_mean(losses, effective_weights(0.9)))
    assert method.net.head.bias.sigmoid().tolist() == approx([0.25] * 4)
