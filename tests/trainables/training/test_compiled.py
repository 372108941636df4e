"""The study key `compile`. Building kernels takes a minute, so most tests only trace."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from evenhand.trainables.config import Compute
from evenhand.trainables.training import compiled
from tests.support import make_config, make_context, prepare


def trained(name, compile, seed=0, model="tiny", **recipe):
    config = make_config(name, epochs=2, **recipe)
    config = replace(config, compute=Compute(1, "float32", compile), seed=seed)
    return prepare(config, make_context(model=model)).run()


@pytest.fixture
def traced(monkeypatch):
    """How often each compiled graph has run."""
    runs = []

    def backend(graph, _):
        runs.append(0)
        place = len(runs) - 1

        def counted(*inputs):
            runs[place] += 1
            return graph(*inputs)

        return counted

    torch.compiler.reset()
    monkeypatch.setattr(compiled, "BACKEND", backend)
    return runs


def test_a_worker_compiles_once_for_all_its_trials_and_methods(traced):
    runs = [("erm", {}), ("erm", {"seed": 1, "lr": 1e-2}), ("coteaching", {})]
    for name, changes in runs:
        plain = trained(name, False, **changes)
        assert np.allclose(trained(name, True, **changes).test_probs, plain.test_probs, atol=1e-5)
    steps, networks = 2 * 3, 1 + 1 + 2
    assert traced == [steps * networks]


def test_adapters_learn_through_the_compiled_encoder(traced):
    plain, fast = (trained("erm", on, model="slim_vit", finetune="lora") for on in (False, True))
    assert np.allclose(fast.test_probs, plain.test_probs, atol=1e-5)
    assert traced == [2 * 3]


@pytest.mark.exhaustive
def test_real_kernels_give_the_same_result_on_each_run_and_nearly_that_of_plain_torch():
    options = {"optimizer": "sgd", "lr": 1e-2}
    first, again = (trained("erm", True, **options).test_probs for _ in range(2))
    assert np.array_equal(first, again)
    assert np.allclose(first, trained("erm", False, **options).test_probs, atol=1e-3)
