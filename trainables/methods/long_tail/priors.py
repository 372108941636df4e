"""Losses that add the class prior to the logits in training, and predict without it."""

from torch import Tensor
from torch.nn import functional as F

from trainables.methods.base import Method
from trainables.methods.registry import register

FAMILY = "logits, margins"
MENON = "Menon et al. 2021, Long-tail Learning via Logit Adjustment"


@register(
    "balanced_softmax",
    FAMILY,
    "Ren et al. 2020, Balanced Meta-Softmax for Long-Tailed Visual Recognition",
)
class BalancedSoftmax(Method):
    slot = "criterion"

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits + self.log_prior, labels)
