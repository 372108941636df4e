from math import log

import pytest
import torch

from tests.support import build
from tests.trainables.methods.label_noise.scripted import scripted, two_classes

PROBS, LABELS = [[0.7, 0.1, 0.1, 0.1], [0.4, 0.2, 0.2, 0.2]], [0, 1]
CROSS_ENTROPY = -log(0.7 * 0.2) / 2
NCE = (log(0.7) / log(0.7 * 0.1**3) + log(0.2) / log(0.4 * 0.2**3)) / 2
NNCE = 1 - (log(0.7e7) / log(0.7e7 * 0.1e7**3) + log(0.2e7) / log(0.4e7 * 0.2e7**3)) / 2


@pytest.mark.parametrize(
    ("name", "params", "expected"),
    [
        ("sce", {}, 0.1 * CROSS_ENTROPY + log(1e4) * (0.3 + 0.8) / 2),
        ("sce", {"ce_weight": 1, "reverse_weight": 0}, CROSS_ENTROPY),
        ("nce_rce", {"active_weight": 2}, 2 * NCE + log(1e4) * (0.3 + 0.8) / 2),
        ("anl", {"passive_weight": 3, "l1_weight": 0}, 5 * NCE + 3 * NNCE),
        ("los", {}, 0.02 * CROSS_ENTROPY - 0.98 * log(0.7 * 0.1**3 * 0.4 * 0.2**3) / 8),
        ("gce", {}, (2 - 0.7**0.7 - 0.2**0.7) / 0.7 / 2),
        ("gce", {"q": 1}, (0.3 + 0.8) / 2),
        ("gce", {"q": 0}, CROSS_ENTROPY),
        ("label_smoothing", {}, 0.9 * CROSS_ENTROPY - 0.1 * log(0.7 * 0.1**3 * 0.4 * 0.2**3) / 8),
    ],
)
def test_formula(name, params, expected):
    loss = build(name, params).criterion(torch.tensor(PROBS).log(), torch.tensor(LABELS))
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_anl_pulls_every_weight_towards_zero():
    method = build("anl")
    method.criterion(torch.tensor(PROBS).log(), torch.tensor(LABELS)).backward()
    for weights in method.net.parameters():
        torch.testing.assert_close(weights.grad, 5e-5 * weights.sign())


def test_soft_labels_are_the_shares_of_the_votes_and_no_other_method_sees_them():
    method, batch = scripted("soft_labels", labels=[0, 1], net=two_classes(0.7, 0.4))
    method.setting.votes[:] = torch.tensor([[2, 1], [0, 5]])
    expected = -(2 / 3 * log(0.7) + 1 / 3 * log(0.3) + log(0.6)) / 2
    assert method.loss(batch).item() == pytest.approx(expected, rel=1e-5)
    assert build("erm").setting.votes is None
