"""Training one configuration from its own files, with no study around it."""

from collections.abc import Callable
from dataclasses import replace

from trainables.backbones.factory import NetworkFactory, input_size, starting_weights
from trainables.config import RunConfig
from trainables.data.dataset import Dataset
from trainables.device import configure, pick_device
from trainables.loop import Outcome, Training
from trainables.materials import Materials


def load_materials(config: RunConfig, data: Dataset, final: bool) -> Materials:
    configure(config.compute)
    size = input_size(config.backbone, data.train.pixels.shape[1:3])
    weights, _ = starting_weights(config.backbone, size)
    networks = NetworkFactory(config.backbone.model, size, weights, pick_device())
    return Materials(data.splits_for(final), data.classes, networks)


def train_with_parent(
    config: RunConfig,
    materials: Materials,
    after_epoch: Callable[[Training], None],
    rank_suspects: bool = False,
) -> Outcome:
    parent_config = config.parent_config()
    parent = Training(parent_config, materials).run(after_epoch) if parent_config else None
    training = Training(config, materials, parent.method if parent else None, rank_suspects)
    outcome = training.run(after_epoch)
    return (
        replace(outcome, status="diverged") if parent and parent.status == "diverged" else outcome
    )
