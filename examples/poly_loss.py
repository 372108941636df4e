"""A method of your own. List this file under `methods` in a study file."""

from torch import Tensor
from torch.nn import functional as F

from evenhand import Method, Range


class PolyLoss(Method):
    """Poly-1 (Leng et al. 2022): cross-entropy plus epsilon × (1 − p of the label)."""

    space = {"epsilon": Range(fixed=2, low=-1, high=5)}  # noqa: RUF012
    slot = "criterion"  # so that it combines with a sampler, or with MixUp

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = F.cross_entropy(logits, labels, reduction="none")
        return (losses + self.params["epsilon"] * (1 - (-losses).exp())).mean()
