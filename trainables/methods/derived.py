"""The base of methods that start from another's trained network."""

import copy
from functools import cached_property
from typing import ClassVar, Self
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.optim import Optimizer

from trainables.data.feed import Batch, Feed
from trainables.errors import InputError
from trainables.methods.base import Method

# Siblings that stand on one parent share its features for as long as a worker keeps it.
_FEATURES: WeakKeyDictionary[Method, WeakKeyDictionary[Feed, Tensor]] = WeakKeyDictionary()


class Derived(Method):
    """Works on a frozen copy of the parent's network. Its encoder cannot learn."""

    family = "derived"
    default_parent: ClassVar[str | None] = "erm"
    can_be_parent = False
    trains: ClassVar[bool] = True

    @property
    def parent(self) -> Method:
        assert self.setting.parent is not None
        return self.setting.parent

    @property
    def epochs(self) -> int:
        recipe = self.setting.recipe
        return (recipe.stage2_epochs or recipe.epochs) if self.trains else 0

    def build(self) -> None:
        if not self.parent.can_be_parent:
            raise InputError(
                f"'{self.parent.name}' cannot be a parent: it is derived itself, or its "
                "predictions do not come from one encoder and one classifier."
            )
        self.net = copy.deepcopy(self.parent.net).requires_grad_(False)

    def make_optimizers(self) -> list[Optimizer]:
        learning = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return [self.optimizer(learning, lr_scale=self.params["lr_scale"])] if self.trains else []

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.net.encoder.eval()  # frozen includes the batch-norm statistics
        return self

    def classify(self, features: Tensor) -> Tensor:
        return self.net.head(features)

    def loss(self, batch: Batch) -> Tensor:
        return self.criterion(self.classify(self.features(batch)), batch.labels)

    def logits(self, batch: Batch) -> Tensor:
        return self.classify(self.features(batch))

    @torch.no_grad()
    def features(self, batch: Batch) -> Tensor:
        if batch.training and self.setting.recipe.stage2_features == "augmented":
            return self.net.features(batch.images)
        return self.plain_features(batch.feed)[batch.indices]

    @torch.no_grad()
    def plain_features(self, feed: Feed) -> Tensor:
        """The features of a whole split, without augmentation, computed once."""
        if feed not in self._known_features:
            parts = [self.net.features(batch.images) for batch in feed.plain_batches()]
            self._known_features[feed] = torch.cat(parts)
        return self._known_features[feed]

    @cached_property
    def _known_features(self) -> WeakKeyDictionary[Feed, Tensor]:
        """The siblings' too, unless this encoder was changed, or loaded from a saved model."""
        own, parents = self.net.encoder.state_dict(), self.parent.net.encoder.state_dict()
        same = own.keys() == parents.keys() and all(own[name].equal(parents[name]) for name in own)
        return _FEATURES.setdefault(self.parent if same else self, WeakKeyDictionary())
