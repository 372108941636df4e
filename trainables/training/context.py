"""A task's data and a backbone's weights, ready on the device, and the method built from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from evenhand.analysis.metrics import class_groups
from evenhand.trainables.backbones.factory import HeadFactory, NetworkFactory
from evenhand.trainables.backbones.network import Network
from evenhand.trainables.config import RunConfig, stated_rate
from evenhand.trainables.data.augment import from_file
from evenhand.trainables.data.augment.views import evaluated_as
from evenhand.trainables.data.dataset import Split
from evenhand.trainables.data.loader import (
    FeatureLoader,
    Loader,
    Views,
    cut_into_batches,
    label_tensor,
    on_device_if_room,
)
from evenhand.trainables.errors import InputError
from evenhand.trainables.features.cache import FeatureCache
from evenhand.trainables.features.encoding import encoder_of
from evenhand.trainables.methods.base import Method, Setting
from evenhand.trainables.methods.registry import method_class
from evenhand.trainables.recipe import Recipe
from evenhand.trainables.training import compiled
from evenhand.trainables.training.device import seed_everything, settle_precision
from evenhand.trainables.training.optimizers import make_optimizer


@dataclass(eq=False)
class RunContext:
    """Runs may share one of these. A trial's has no `test` and no `ood` split.

    `features` gives a split's features for `finetune: head`. Without it, they come from this
    machine's cache, and are computed where they are missing.
    """

    splits: dict[str, Split]
    classes: tuple[str, ...]
    networks: NetworkFactory | HeadFactory
    features: Callable[[str, Views], np.ndarray] | None = None
    _loaders: dict[tuple[str, str], Loader] = field(default_factory=dict)
    _features: dict[tuple[str, Views, bool], torch.Tensor] = field(default_factory=dict)

    def loader_for(self, split: str, config: RunConfig) -> Loader:
        """The split as this run sees it: as images, or as features."""
        method = method_class(config.method)
        recipe, device = method.own_recipe(config.recipe), self.networks.device
        if recipe.finetune != "head":
            return self.loader(split, recipe.augment)
        reduced = settle_precision(config.compute.precision, device) == "bfloat16"
        features = {
            name: self._features_of(split, views, reduced)
            for name, views in cached_views(method, recipe, split).items()
        }
        labels = self.splits[split].labels if split == "train" else None
        return FeatureLoader(labels, features, recipe.augment, device, not method.blends_features)

    def loader(self, split: str, augment: str) -> Loader:
        if (split, augment) not in self._loaders:
            # A search over augmentations would otherwise hold one copy of the images for each.
            self._loaders = {
                key: loader for key, loader in self._loaders.items() if key[1] == augment
            }
            size, device = self.networks.size, self.networks.device
            loader = Loader(self.splits[split], size, augment, device, labelled=split == "train")
            self._loaders[split, augment] = loader
        return self._loaders[split, augment]

    def untrained(self, config: RunConfig, parent: Method | None = None) -> Method:
        labels = self.splits["train"].labels
        return build_method(config, self.classes, labels, self.networks, parent)

    def _features_of(self, split: str, views: Views, reduced: bool) -> torch.Tensor:
        if (split, views, reduced) not in self._features:
            if self.features:
                found = self.features(split, views)
            else:
                networks: Any = self.networks
                cache = FeatureCache(
                    networks.architecture, networks.features_digest, networks.size, reduced
                )
                found = cache.gather(self.splits[split], views, encoder_of(networks, reduced))
            self._features[split, views, reduced] = on_device_if_room(found, self.networks.device)
        return self._features[split, views, reduced]


def cached_views(method: type[Method], recipe: Recipe, split: str) -> dict[str | None, Views]:
    """The features that a head reads of a split, by augmentation. None is evaluation's view."""
    views: dict[str | None, Views] = {None: Views(evaluated_as(recipe.augment))}
    for name in sorted(method.augmentations(recipe)) if split == "train" else ():
        views[name] = Views(name, 0 if name == "none" else recipe.cached_views)
    return views


def unsuited(method: type[Method], multilabel: bool, noise: dict | None) -> str | None:
    """Why the method cannot run on such a task, if it cannot."""
    if not (method.multi_label if multilabel else method.single_label):
        return f"it has no {'multi' if multilabel else 'single'}-label form"
    if method.needs_noise_rate and (not noise or stated_rate(noise) is None):
        return "it needs a noise rate: give the task `noise: {kind: real, assumed_rate: ...}`"
    return None


def unsuited_finetune(method: type[Method], recipe: Recipe) -> str | None:
    """Why the method cannot run with this way of fine-tuning, if it cannot."""
    reason = method.cannot_finetune.get(recipe.finetune)
    return reason and f"{reason}, which `finetune: {recipe.finetune}` does not allow"


def in_float16(config: RunConfig, device: torch.device) -> bool:
    """A user's own `step` does not scale its loss, so that method stays in float32."""
    method = method_class(config.method)
    steps = (vars(each)["step"] for each in method.__mro__ if "step" in vars(each))
    return (
        settle_precision(config.compute.precision, device) == "float16"
        and method.own_recipe(config.recipe).finetune != "head"
        and all(step.__module__.startswith("evenhand.trainables.methods.") for step in steps)
    )


def build_method(
    config: RunConfig,
    classes: tuple[str, ...],
    labels: np.ndarray,
    networks: NetworkFactory | HeadFactory,
    parent: Method | None = None,
) -> Method:
    """The untrained method. Without `parent`, a derived one stands on an untrained parent."""
    for texts in config.augment_sources:
        from_file.register(texts)
    method, noise, device = method_class(config.method), config.task.noise, networks.device
    if reason := unsuited(method, labels.ndim == 2, noise):
        raise InputError(f"'{method.name}' cannot run on this task: {reason}.")
    recipe = method.own_recipe(config.recipe)
    if reason := unsuited_finetune(method, recipe):
        raise InputError(f"'{method.name}' cannot run: {reason}.")
    parent_config = config.parent_config()
    if (parent_config is None) != (method.default_parent is None):
        raise InputError(f"'{method.name}' {'takes no' if parent_config else 'needs a'} `parent`.")
    if parent_config and parent is None:
        parent = build_method(parent_config, classes, labels, networks)
    if parent and parent.setting.recipe.finetune != recipe.finetune:
        raise InputError(
            f"'{method.name}' stands on its parent's network, so it needs the parent's "
            f"`finetune: {parent.setting.recipe.finetune}`."
        )
    counts = labels.sum(0) if labels.ndim == 2 else np.bincount(labels, minlength=len(classes))
    reduced = settle_precision(config.compute.precision, device) == "bfloat16"

    def new_network(own: Recipe = recipe) -> Network:
        network = networks(len(classes), reduced, own)
        if in_float16(config, device):
            network.reduced_precision, network.reduced_dtype = True, torch.float16
        if config.compute.compile:
            batches = cut_into_batches(torch.arange(len(labels)), recipe.batch_size)
            network.compiled_call = partial(compiled.encode, frozenset(map(len, batches)))
        return network

    setting = Setting(
        params=config.method.params,
        recipe=recipe,
        classes=classes,
        labels=label_tensor(labels).to(device),
        class_groups=torch.tensor(class_groups(counts.astype(int), config.task.groups)).to(device),
        noise_rate=stated_rate(noise) if noise and method.needs_noise_rate else None,
        input_size=networks.size,
        new_network=new_network,
        new_optimizer=partial(make_optimizer, recipe=recipe),
        parent=parent,
    )
    seed_everything(config.seed, 0, parent is not None)
    return method(setting)
