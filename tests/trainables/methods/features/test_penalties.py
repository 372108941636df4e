import pytest
import torch

from tests.support import build


def points(*positions):
    """Features that differ along one axis."""
    features = torch.zeros(len(positions), 128)
    features[:, 0] = torch.tensor(positions)
    return features.requires_grad_()


def penalty(method, features, labels):
    labels = torch.tensor(labels)
    return method.objective(features, labels) - method.criterion(method.net.head(features), labels)


RANGE = {"intra_weight": 0.5, "inter_weight": 0.25, "range_margin": 100}


def test_range_loss_by_hand():
    # Class 0 has squared distances 1, 9 and 16, class 1 has one of 4, class 2 has none.
    # The nearest means are 5/3 and 9.
    value = penalty(build("range", RANGE), points(0, 8, 1, 30, 4, 10), [0, 1, 0, 2, 0, 1])
    expected = 0.5 * (2 / (1 / 16 + 1 / 9) + 4) + 0.25 * (100 - (9 - 5 / 3) ** 2)
    assert value.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("labels", "expected"), [([1, 1], 0), ([0, 1], 25)])
def test_range_loss_has_finite_gradients_on_identical_images(labels, expected):
    features = points(3, 3)
    value = penalty(build("range", RANGE), features, labels)
    value.backward()
    assert value.item() == pytest.approx(expected, abs=1e-5)
    assert features.grad.isfinite().all()


def test_center_loss_and_its_update_by_hand():
    method = build("center", {"center_weight": 0.1})
    method.centers[1, 0] = 1
    value = penalty(method, points(2, 4, 5), [0, 0, 1])
    assert value.item() == pytest.approx(0.1 / 2 * (4 + 16 + 16) / 3, rel=1e-5)
    value.backward()
    assert method.centers[:, 0].tolist() == pytest.approx([0.5 * 6 / 3, 1 + 0.5 * 4 / 2, 0, 0])


def test_a_mixed_image_moves_each_center_by_its_share():
    method, features = build("center"), points(4, 4)
    (0.75 * penalty(method, features, [0, 0]) + 0.25 * penalty(method, features, [1, 1])).backward()
    assert method.centers[:2, 0].tolist() == pytest.approx([1, 1 / 3])
