import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from evenhand.trainables.checkpoint_rules import rule_epochs
from evenhand.trainables.config import Compute
from evenhand.trainables.data import loader as loader
from evenhand.trainables.data.loader import cut_into_batches
from evenhand.trainables.methods.base import Method
from evenhand.trainables.recipe import Recipe
from evenhand.trainables.training import diagnostics
from evenhand.trainables.training.loop import predict
from evenhand.trainables.training.optimizers import lr_factor, make_optimizer
from tests.support import make_config, make_context, prepare, train


def test_training_learns_and_repeats_exactly():
    first, second = train("erm", epochs=8), train("erm", epochs=8)
    assert first.metrics["score"] > 0.8
    assert first.curve == second.curve
    assert prepare(replace(make_config("erm", epochs=8), seed=1)).run().curve != first.curve


def test_every_step_runs_in_training_mode(monkeypatch):
    modes, loss = [], Method.loss
    monkeypatch.setattr(Method, "loss", lambda m, b: modes.append(m.net.training) or loss(m, b))
    train("erm")
    assert modes == [True] * 12


@pytest.mark.parametrize(
    ("rule", "scores", "epochs"),
    [
        ("best_val", [0.1, 0.5, 0.5, 0.2], [1]),
        ("last5", [0.0], [0]),
        ("last5", [0.0] * 4, [2, 3]),
        ("last5", [0.0] * 30, [25, 26, 27, 28, 29]),
    ],
)
def test_checkpoint_rules(rule, scores, epochs):
    assert rule_epochs(rule, scores) == epochs


def test_best_val_keeps_the_best_network():
    training = prepare(make_config("erm", checkpoint="best_val", epochs=12))
    outcome = training.run()
    assert training.history.epochs("best_val") != [11]
    kept = predict(outcome.method, training.context.loader("test", "flips"))
    np.testing.assert_array_equal(kept, outcome.test_probs[0])


def test_a_diverged_run_is_scored_as_its_last_finite_state(monkeypatch):
    sound, loss = train("erm", epochs=2), Method.loss
    monkeypatch.setattr(Method, "loss", lambda m, b: loss(m, b) * (np.nan if m.epoch == 2 else 1))
    diverged = train("erm", epochs=4)
    assert (diverged.status, diverged.metrics["score"]) == ("diverged", sound.curve[-1].test)
    torch.testing.assert_close(diverged.method.state_dict(), sound.method.state_dict())


def test_a_run_stops_at_a_cutoff_that_it_misses():
    outcome = prepare(replace(make_config("erm"), cutoffs=((1, 0.0), (2, 1.1)))).run()
    assert (outcome.status, len(outcome.curve)) == ("pruned", 2)


@pytest.mark.parametrize(("images", "size"), [(129, 128), (3, 2), (256, 128), (5, 128)])
def test_batches_cover_every_image_and_none_has_just_one(images, size):
    batches = cut_into_batches(torch.arange(images), size)
    assert torch.cat(batches).tolist() == list(range(images))
    assert all(2 <= len(batch) <= max(size, 3) for batch in batches)


def test_memory_mapped_images_train_as_resident_ones(monkeypatch):
    resident = train("erm")
    monkeypatch.setattr(loader, "HOST_BYTES", 0)
    assert train("erm").curve == resident.curve


def test_only_training_batches_carry_labels():
    with pytest.raises(AttributeError, match="training split"):
        _ = next(make_context().loader("val", "none").plain_batches()).labels


def test_reduced_precision_is_used_when_asked_and_stays_close():
    config = make_config("erm", epochs=1)
    full = prepare(config).run().curve[0].loss
    reduced = prepare(replace(config, compute=Compute(precision="bfloat16"))).run().curve[0].loss
    assert reduced != full
    assert reduced == pytest.approx(full, rel=0.05)


def test_cached_features_train_a_classifier_as_fresh_ones():
    cached, fresh = (
        train("crt", augment="none", stage2_features=s) for s in ("cached", "augmented")
    )
    np.testing.assert_allclose(cached.test_probs, fresh.test_probs, atol=1e-4)


def test_fused_adam_steps_channels_last_weights_as_plain_adam():
    start = torch.randn(4, 3, 3, 3).contiguous(memory_format=torch.channels_last)
    fused, plain = torch.nn.Parameter(start.clone()), torch.nn.Parameter(start.clone())
    optimizers = [make_optimizer([fused], Recipe(lr=0.1)), torch.optim.Adam([plain], 0.1)]
    for _ in range(3):
        fused.grad = plain.grad = torch.randn_like(start)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(fused, plain)


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        ("constant", [1, 1, 1]),
        ("cosine", [1, 0.5, 0.02447]),
        ("step", [1, 0.1, 0.01]),
        ("linear", [1, 0.5 / 0.6, 0.1 / 0.6]),
    ],
)
def test_schedules(schedule, factors):
    recipe = Recipe(schedule=schedule, milestones=(0.4, 0.8))
    assert [lr_factor(recipe, share) for share in (0, 0.5, 0.9)] == pytest.approx(factors, rel=1e-3)


def test_the_schedule_reaches_the_optimizer():
    training = prepare(make_config("erm", schedule="step", milestones=(0.5,), lr=0.01))
    rates = []
    training.run(lambda now: rates.append(now.method.optimizers[0].param_groups[0]["lr"]))
    assert rates == pytest.approx([0.01, 0.01, 0.001, 0.001])


def test_diagnostics_against_values_worked_by_hand():
    split = make_context().splits["train"].take(np.arange(5))
    split = replace(split, labels=np.array([0, 0, 1, 1, 1]), true_labels=np.array([0, 1, 1, 1, -1]))
    quality = diagnostics.selection_quality(split, np.array([1, 1, 1, 0, 1], bool), "ab")
    assert (quality["selection/precision"], quality["selection/recall"]) == (2 / 3, 2 / 3)
    assert (quality["selection_precision/a"], quality["selection_recall/b"]) == (0.5, 0.5)
    assert sorted(diagnostics.watched_images(split)) == [0, 1, 2, 3]
    assert diagnostics.memorisation(split, np.arange(4), np.eye(2)[[0, 0, 1, 0]]) == {
        "memorisation/corrupted_given_label": 1,
        "memorisation/corrupted_true_label": 0,
        "memorisation/untouched": 2 / 3,
    }


def test_a_saved_state_without_validation_probabilities_resumes():
    states = []
    whole = prepare(make_config("erm")).run(lambda now: states.append(copy.deepcopy(now.state())))
    del states[2]["history"]["kept_val_probs"]
    resumed = prepare(make_config("erm"))
    resumed.restore(states[2])
    outcome = resumed.run()
    assert outcome.curve == whole.curve and outcome.val_probs is None
