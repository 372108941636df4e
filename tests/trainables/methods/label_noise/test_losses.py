from math import log

import pytest
import torch

from tests.support import build

PROBS, LABELS = [[0.7, 0.1, 0.1, 0.1], [0.4, 0.2, 0.2, 0.2]], [0, 1]
CROSS_ENTROPY = -log(0.7 * 0.2) / 2


@pytest.mark.parametrize(
    ("name", "params", "expected"),
    [
        ("sce", {}, 0.1 * CROSS_ENTROPY + log(1e4) * (0.3 + 0.8) / 2),
        ("sce", {"ce_weight": 1, "reverse_weight": 0}, CROSS_ENTROPY),
        ("gce", {}, (2 - 0.7**0.7 - 0.2**0.7) / 0.7 / 2),
        ("gce", {"q": 1}, (0.3 + 0.8) / 2),
        ("gce", {"q": 0}, CROSS_ENTROPY),
        ("label_smoothing", {}, 0.9 * CROSS_ENTROPY - 0.1 * log(0.7 * 0.1**3 * 0.4 * 0.2**3) / 8),
    ],
)
def test_formula(name, params, expected):
    loss = build(name, params).criterion(torch.tensor(PROBS).log(), torch.tensor(LABELS))
    assert loss.item() == pytest.approx(expected, rel=1e-5)
