"""Every method, way of fine-tuning and augmentation on a real GPU. Skipped without one."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch

from evenhand.trainables.backbones.factory import NetworkFactory
from evenhand.trainables.config import Compute
from evenhand.trainables.data.augment.views import AUGMENTATIONS
from evenhand.trainables.methods.registry import registered
from evenhand.trainables.training.context import RunContext
from evenhand.trainables.training.gpu_faults import probe
from evenhand.trainables.training.loop import Trainer
from tests.support import NEED_A_TRANSFORMER, make_config, make_context, prepare

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CASES = [
    (name, finetune)
    for name, method in sorted(registered().items())
    for finetune in ("full", "head", "lora")
    if finetune not in method.cannot_finetune
]


def on_gpu(name, precision="auto", compile=False, **recipe):
    plain = recipe.get("finetune", "full") == "full" and name not in NEED_A_TRANSFORMER
    model = "tiny" if plain else "slim_vit"
    here = make_context(multilabel=not registered()[name].single_label, model=model)
    networks = NetworkFactory(model, (16, 16), None, torch.device("cuda"))
    config = replace(make_config(name, **recipe), compute=Compute(1, precision, compile))
    return prepare(config, RunContext(here.splits, here.classes, networks))


def assert_finished(outcome):
    assert (outcome.status, outcome.device) == ("ok", "cuda")
    assert np.isfinite(outcome.test_probs).all()


def test_the_probe_passes():
    assert probe() is None


@pytest.mark.parametrize(("name", "finetune"), CASES)
def test_a_method_finishes_and_resumes(name, finetune):
    first, states = on_gpu(name, finetune=finetune), []

    def save(trainer):
        states.append(io.BytesIO())
        torch.save(trainer.state(), states[-1])
        states[-1].seek(0)

    assert_finished(first.run(save))
    if states:
        resumed = Trainer(first.config, first.context, first.method.setting.parent)
        resumed.restore(torch.load(states[0], map_location="cpu", weights_only=True))
        assert_finished(resumed.run())


@pytest.mark.parametrize("augment", sorted(AUGMENTATIONS))
def test_an_augmentation_runs(augment):
    assert_finished(on_gpu("erm", augment=augment).run())


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_it_learns(precision):
    assert on_gpu("erm", precision, epochs=20).run().metrics["score"] > 0.7


@pytest.mark.parametrize("name", [name for name, finetune in CASES if finetune == "full"])
def test_a_method_finishes_with_cuda_graphs(name):
    assert_finished(on_gpu(name, compile=True).run())
