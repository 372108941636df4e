"""Margins on a cosine classifier."""

from torch import Tensor
from torch.nn import functional as F

from trainables.methods.base import Method
from trainables.methods.parts import CosineHead, class_balanced_weights, ldam_margins
from trainables.methods.registry import register

FAMILY = "logits, margins"


@register(
    "ldam_drw",
    FAMILY,
    "Cao et al. 2019, Learning Imbalanced Datasets with Label-Distribution-Aware Margin Loss",
)
class LDAMDRW(Method):
    slot = "criterion"
    margins: Tensor
    deferred_weights: Tensor

    def build(self) -> None:
        super().build()
        self.net.head = CosineHead(self.net.width, self.num_classes, self.params["scale"])
        margins = ldam_margins(self.counts, self.params["max_margin"])
        weights = class_balanced_weights(self.counts, self.params["beta"])
        self.register_buffer("margins", margins, persistent=False)
        self.register_buffer("deferred_weights", weights, persistent=False)

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        """`logits` come from a cosine head, so they are already scaled."""
        margins = self.params["scale"] * self.margins * F.one_hot(labels, self.num_classes)
        reweighting = self.epoch >= self.epoch_at(self.params["reweight_from"])
        return F.cross_entropy(
            logits - margins, labels, self.deferred_weights if reweighting else None
        )
