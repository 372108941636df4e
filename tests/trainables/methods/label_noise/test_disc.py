from math import log

import pytest
import torch
from pytest import approx

from tests.trainables.methods.label_noise.scripted import scripted, two_classes

# Clean, hard, relabelled and unused, at a threshold of 0.4.
WEAK, STRONG = two_classes(0.8, 0.6, 0.05, 0.3), two_classes(0.7, 0.2, 0.1, 0.2)


def divided(thresholds=0.4, epochs=50):
    params = {"mixup_alpha": 0, "hard_weight": 0.5, "warm_up": 0.02}
    method, batch = scripted(
        "disc", params, labels=[0] * 4, net=WEAK + STRONG, epochs=epochs, epoch=1
    )
    method.probs[:] = torch.tensor([WEAK, STRONG])
    method.thresholds[:] = torch.tensor(thresholds)
    method.before_epoch(None)
    return method, batch


def test_the_three_sets():
    method, _ = divided()
    sets = torch.stack([method.clean, method.hard, method.relabelled])
    assert sets.equal(torch.eye(3, 4, dtype=torch.bool))
    assert method.targets.tolist() == [0, 0, 1, 0]
    assert method.selection.tolist() == [True, True, False, False]


@pytest.mark.parametrize(("epochs", "momentum"), [(50, 0.99), (10, 0.99**5)])
def test_thresholds_follow_the_confidence_at_the_pace_of_the_run(epochs, momentum):
    method, _ = divided(epochs=epochs)
    expected = [0.4 * momentum + (1 - momentum) * max(probs) for probs in WEAK + STRONG]
    assert method.thresholds.flatten().tolist() == approx(expected)


def test_warm_up_is_cross_entropy_on_both_views_and_stores_the_predictions():
    method, batch = scripted("disc", labels=[0] * 4, net=WEAK + STRONG, epoch=0)
    assert method.loss(batch).item() == approx(-sum(log(p) for p, _ in WEAK + STRONG) / 4)
    torch.testing.assert_close(method.probs, torch.tensor([WEAK, STRONG]))


def test_each_set_has_its_loss():
    method, batch = divided()
    clean, hard = -log(0.8 * 0.7), (2 - 0.6**0.7 - 0.2**0.7) / 0.7
    # The second pass gets the script's first six rows: labels 0, 0 and 1, in each view.
    mixed = -log(0.8 * 0.6 * 0.95 * 0.3 * 0.7 * 0.8) / 3
    assert method.loss(batch).item() == approx((clean + 0.5 * hard) / 4 + mixed)


@pytest.mark.parametrize(
    ("first_threshold", "event", "expected"), [(1, "empty", 0), (0.4, "single", -log(0.56) / 4)]
)
def test_a_tiny_selection_skips_mixup_and_is_counted(first_threshold, event, expected):
    method, batch = divided([first_threshold, 1, 1, 1])
    assert method.step(batch).item() == approx(expected)
    assert method.events[f"selection_{event}"] == method.events[f"mixup_{event}"] == 1
