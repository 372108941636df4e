"""A task's data and a backbone's weights, ready on the device, and the method built from them."""

from dataclasses import dataclass, field

import numpy as np
import torch

from analysis.metrics import class_groups
from trainables.backbones.factory import NetworkFactory
from trainables.config import RunConfig, stated_rate
from trainables.data.dataset import Split
from trainables.data.feed import Feed, label_tensor
from trainables.device import seed_everything, settle_precision
from trainables.errors import InputError
from trainables.methods.base import Method, Setting
from trainables.methods.registry import method_class


@dataclass(eq=False)
class Materials:
    """Runs may share one of these. A trial's has no `test` and no `ood` split."""

    splits: dict[str, Split]
    classes: tuple[str, ...]
    networks: NetworkFactory
    _feeds: dict[tuple[str, str], Feed] = field(default_factory=dict)

    def feed(self, split: str, augment: str) -> Feed:
        if (split, augment) not in self._feeds:
            # A search over augmentations would otherwise hold one copy of the images for each.
            self._feeds = {key: feed for key, feed in self._feeds.items() if key[1] == augment}
            size, device = self.networks.size, self.networks.device
            feed = Feed(self.splits[split], size, augment, device, labelled=split == "train")
            self._feeds[split, augment] = feed
        return self._feeds[split, augment]

    def untrained(self, config: RunConfig, parent: Method | None = None) -> Method:
        labels = self.splits["train"].labels
        return build_method(config, self.classes, labels, self.networks, parent)


def unsuited(method: type[Method], multilabel: bool, noise: dict | None) -> str | None:
    """Why the method cannot run on such a task, if it cannot."""
    if not (method.multi_label if multilabel else method.single_label):
        return f"it has no {'multi' if multilabel else 'single'}-label form"
    if method.needs_noise_rate and (not noise or stated_rate(noise) is None):
        return "it needs a noise rate: give the task `noise: {kind: real, assumed_rate: ...}`"
    return None


def build_method(
    config: RunConfig,
    classes: tuple[str, ...],
    labels: np.ndarray,
    networks: NetworkFactory,
    parent: Method | None = None,
) -> Method:
    """The untrained method. Without `parent`, a derived one stands on an untrained parent."""
    method, noise, device = method_class(config.method), config.task.noise, networks.device
    if reason := unsuited(method, labels.ndim == 2, noise):
        raise InputError(f"'{method.name}' cannot run on this task: {reason}.")
    parent_config = config.parent_config()
    if (parent_config is None) != (method.default_parent is None):
        raise InputError(f"'{method.name}' {'takes no' if parent_config else 'needs a'} `parent`.")
    if parent_config and parent is None:
        parent = build_method(parent_config, classes, labels, networks)
    counts = labels.sum(0) if labels.ndim == 2 else np.bincount(labels, minlength=len(classes))
    reduced = settle_precision(config.compute.precision, device) == "bfloat16"
    setting = Setting(
        params=config.method.params,
        recipe=config.recipe,
        classes=classes,
        labels=label_tensor(labels).to(device),
        class_groups=torch.tensor(class_groups(counts.astype(int), config.task.groups)).to(device),
        noise_rate=stated_rate(noise) if noise and method.needs_noise_rate else None,
        input_size=networks.size,
        new_network=lambda: networks(len(classes), reduced),
        parent=parent,
    )
    seed_everything(config.seed, 0, parent is not None)
    return method(setting)
