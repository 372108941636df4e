"""Losses that are less sensitive to wrong labels than cross-entropy is."""

import math

from torch import Tensor
from torch.nn import functional as F

from evenhand.trainables.methods.base import Method, register

LOG_OF_ZERO = math.log(1e-4)


def reverse_cross_entropy(losses: Tensor) -> Tensor:
    """Takes each image's cross-entropy, which is -ln p of its label."""
    return LOG_OF_ZERO * (-losses).expm1()


def generalised_cross_entropy(losses: Tensor, q: float) -> Tensor:
    """(1 - p^q) / q, from each image's cross-entropy -ln p. At q = 0 it is that cross-entropy."""
    return -(-q * losses).expm1() / q if q else losses


@register(
    "sce",
    "label noise",
    "Wang et al. 2019, Symmetric Cross Entropy for Robust Learning with Noisy Labels",
)
class SCE(Method):
    slot = "criterion"

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = F.cross_entropy(logits, labels, reduction="none")
        reverse = reverse_cross_entropy(losses)
        return (self.params["ce_weight"] * losses + self.params["reverse_weight"] * reverse).mean()


@register(
    "gce",
    "label noise",
    "Zhang and Sabuncu 2018, Generalized Cross Entropy Loss for Training Deep Neural Networks "
    "with Noisy Labels",
)
class GCE(Method):
    slot = "criterion"

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = F.cross_entropy(logits, labels, reduction="none")
        return generalised_cross_entropy(losses, self.params["q"]).mean()


@register(
    "label_smoothing",
    "label noise",
    "Szegedy et al. 2016, Rethinking the Inception Architecture for Computer Vision",
)
class LabelSmoothing(Method):
    slot = "criterion"

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels, label_smoothing=self.params["smoothing"])
