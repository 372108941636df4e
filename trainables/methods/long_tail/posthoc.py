"""Derived methods that change the parent's predictions without any training."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from evenhand.trainables.methods.base import register
from evenhand.trainables.methods.derived import Derived, required_head
from evenhand.trainables.methods.long_tail.priors import MENON
from evenhand.trainables.methods.long_tail.weighting import KANG


@register("posthoc_la", "derived", MENON)
class PosthocAdjustment(Derived):
    trains = False
    prediction_params = ("tau",)

    def classify(self, features: Tensor) -> Tensor:
        return self.net.head(features) - self.params["tau"] * self.log_prior


@register("tau_norm", "derived", KANG)
class TauNorm(Derived):
    trains = False
    prediction_params = ("tau",)

    def build(self) -> None:
        super().build()
        self.set_prediction({})

    @torch.no_grad()
    def set_prediction(self, values: Mapping[str, Any]) -> None:
        super().set_prediction(values)
        head, trained = required_head(self, nn.Linear), self.parent.net.get_parameter("head.weight")
        lengths = trained.norm(dim=1, keepdim=True).clamp(min=1e-12)
        head.weight.copy_(trained / lengths ** self.params["tau"])
        head.bias.zero_()


@register("knn", "derived", KANG)
class NearestClassMean(Derived):
    trains = False
    prediction_params = ("features",)

    def build(self) -> None:
        super().build()
        self.origin: Tensor = nn.Buffer(torch.zeros(self.net.width))
        self.class_means: Tensor = nn.Buffer(torch.zeros(self.num_classes, self.net.width))
        self.unseen: Tensor = nn.Buffer(torch.zeros(self.num_classes, dtype=torch.bool))

    def start(self) -> None:
        features = self.plain_features(self.train_loader)
        self.origin = features.mean(0) * (self.params["features"] == "centred_unit")
        members = F.one_hot(self.labels, self.num_classes).T.float()
        self.class_means = members @ self._transform(features) / self.counts[:, None]
        self.unseen = members.sum(1) == 0

    def set_prediction(self, values: Mapping[str, Any]) -> None:
        super().set_prediction(values)
        self.start()

    def classify(self, features: Tensor) -> Tensor:
        distances = torch.cdist(self._transform(features), self.class_means)
        return -distances.square().masked_fill(self.unseen, math.inf)

    def _transform(self, features: Tensor) -> Tensor:
        return features if self.params["features"] == "raw" else F.normalize(features - self.origin)
