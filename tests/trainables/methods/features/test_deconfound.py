import numpy as np
import pytest
import torch

from tests.support import build
from tests.trainables.methods.features.formulas import array, cross_entropy, first_batch, unit


def causal_logits(features, weight, drift, removal):
    total = 0
    for half in (slice(0, 64), slice(64, 128)):
        u, d, w = unit(features[:, half]), unit(drift[half]), weight[:, half]
        total += (u - removal * np.outer(u @ d, d)) @ w.T / (np.linalg.norm(w, axis=1) + 1 / 32)
    return 16 / 2 * total


def test_training_keeps_the_drift_and_prediction_removes_it():
    method = build("deconfound").eval()
    weight, labels = array(method.net.head.weight), torch.tensor([0, 1, 2])
    first, second = torch.rand(2, 3, 128)
    method.objective(first, labels)
    loss = method.objective(second, labels)
    drift = 0.9 * array(first).mean(0) + array(second).mean(0)
    expected = cross_entropy(causal_logits(array(second), weight, drift, 0), labels.numpy())
    assert loss.item() == pytest.approx(expected, rel=1e-5)

    batch = first_batch(method)
    expected = causal_logits(array(method.net.features(batch.images)), weight, drift, 1.5)
    np.testing.assert_allclose(array(method.logits(batch)), expected, atol=1e-4)


def test_chunks_need_not_divide_the_width():
    method = build("deconfound", {"chunks": 3})
    assert method.loss(first_batch(method)).isfinite()
