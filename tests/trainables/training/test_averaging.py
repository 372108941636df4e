import io

import pytest
import torch

from evenhand.trainables.methods.registry import registered
from tests.support import NEED_A_TRANSFORMER, make_config, make_context, prepare, train

BIAS = "net.head.bias"


@pytest.mark.parametrize("name", ["erm", "sam"])  # the loop takes one's step, and not the other's
def test_the_kept_weights_are_the_weighted_mean_of_the_steps(name):
    options, steps = {"epochs": 3, "batch_size": 64}, []  # one step in each epoch
    plain = prepare(make_config(name, **options))
    plain.run(lambda now: steps.append({k: v.clone() for k, v in now.method.state_dict().items()}))
    averaged = train(name, ema=0.5, **options)
    statistic = next(key for key in steps[0] if key.endswith("running_var"))
    for key in (BIAS, statistic):
        expected = (steps[0][key] + 2 * steps[1][key] + 4 * steps[2][key]) / 7
        torch.testing.assert_close(averaged.method.state_dict()[key], expected)
    assert [e.loss for e in averaged.curve] == [e.loss for e in plain.history.curve]
    assert averaged.curve[-1].figures != plain.history.curve[-1].figures


def test_an_averaged_run_resumes_exactly():
    config, states = make_config("erm", ema=0.9), []

    def save(trainer):
        torch.save(trainer.state(), buffer := io.BytesIO())
        states.append(buffer.getvalue())

    whole, resumed = prepare(config).run(save), prepare(config)
    resumed.restore(torch.load(io.BytesIO(states[1]), weights_only=True))
    assert (resumed.run().test_probs == whole.test_probs).all()


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", [name for name, kind in registered().items() if kind.single_label])
def test_every_method_can_be_averaged(name):
    context = make_context(model="slim_vit" if name in NEED_A_TRANSFORMER else "tiny")
    plain, averaged = (train(name, context=context, ema=ema) for ema in (None, 0.9))
    assert averaged.status == "ok"
    assert name == "class_mean" or (averaged.test_probs != plain.test_probs).any()
