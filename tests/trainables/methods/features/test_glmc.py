import numpy as np
import pytest
import torch

from evenhand.trainables.methods.long_tail.glmc import cut_mix
from tests.support import build


def test_the_loss_moves_from_the_plain_to_the_weighted_head():
    method = build("glmc")
    method.epoch, share = 2, 0.25  # of four epochs, so the weighted part has a quarter
    features = list(torch.randn(2, 3, method.net.width, generator=torch.Generator().manual_seed(0)))
    own, other = [0, 1, 3], [2, 1, 0]
    weights = 1 / np.array([24, 12, 8, 4])
    targets = share * np.eye(4)[own] + (1 - share) * np.eye(4)[other]

    def through(layer, values):
        return values @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()

    def entropy(head, targets):
        logits = np.stack([through(head, each.numpy()) for each in features])
        logs = logits - np.log(np.exp(logits).sum(2, keepdims=True))
        return -(targets * logs).sum() / 3

    z = [through(method.projector, each.numpy()) for each in features]
    pairs = [(through(method.predictor, z[i]), z[1 - i]) for i in (0, 1)]
    cosines = [(a * b).sum(1) / np.hypot.reduce(a, 1) / np.hypot.reduce(b, 1) for a, b in pairs]
    expected = 0.75 * entropy(method.plain_head, targets) - 10 * np.sum(cosines) / 3
    expected += 0.25 * entropy(method.net.head, targets * weights / weights.mean())
    loss = method.mixture_loss(features, torch.tensor(own), torch.tensor(other), share)
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_the_pasted_box_covers_at_most_the_other_images_share():
    torch.manual_seed(0)
    zeros = torch.zeros(1, 3, 16, 16)
    covered = [cut_mix(zeros, zeros + 1, 0.75).mean().item() for _ in range(50)]
    assert max(covered) == 0.25
    assert min(covered) >= 0.25 / 4
