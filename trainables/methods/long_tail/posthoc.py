"""Derived methods that change the parent's predictions without any training."""

from torch import Tensor

from trainables.methods.derived import Derived
from trainables.methods.long_tail.priors import MENON
from trainables.methods.registry import register


@register("posthoc_la", "derived", MENON)
class PosthocAdjustment(Derived):
    trains = False

    def classify(self, features: Tensor) -> Tensor:
        return self.net.head(features) - self.params["tau"] * self.log_prior
