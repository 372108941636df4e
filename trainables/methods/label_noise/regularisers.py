"""Methods that keep one network from memorising wrong labels, without dropping any image."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from evenhand.trainables.data.loader import Batch
from evenhand.trainables.methods.base import Method, register
from evenhand.trainables.methods.label_noise.selection import RateAware

SMALLEST_PROBABILITY = 1e-4


@register(
    "cdr",
    "label noise",
    "Xia et al. 2021, Robust Early-Learning: Hindering the Memorization of Noisy Labels",
)
class CDR(RateAware):
    slot = "update"

    def apply_gradients(self) -> None:
        if self.drop_share():
            self.keep_critical_gradients(1 - self.drop_share())
        super().apply_gradients()

    @torch.no_grad()
    def keep_critical_gradients(self, share: float) -> None:
        # Two dimensions or four: the weights of linear layers and of convolutions.
        scored = [
            (weight.grad, (weight.grad * weight).abs())
            for weight in self.net.parameters()
            if weight.ndim in (2, 4) and weight.grad is not None
        ]
        scores = torch.cat([score.flatten() for _, score in scored])
        # On small images most of a late kernel sees only padding. Those weights never learn,
        # and would fill the whole share that is to be held back.
        if not self.params["skip_zero_gradients"]:
            least = _least_of_top(scores, share)
        elif scores.is_cuda:  # count on the GPU, so that no step waits
            last = (share * (scores > 0).sum(0, keepdim=True).double()).long().clamp(min=1) - 1
            least = scores.sort(descending=True).values[last]
        elif len(scores := scores[scores > 0]):
            least = _least_of_top(scores, share)
        else:
            return
        for gradient, score in scored:
            gradient.mul_(share * (score >= least))


def _least_of_top(scores: Tensor, share: float) -> Tensor:
    return scores.topk(max(1, int(share * len(scores))), sorted=False).values.min()


@register(
    "elr",
    "label noise",
    "Liu et al. 2020, Early-Learning Regularization Prevents Memorization of Noisy Labels",
)
class ELR(Method):
    def build(self) -> None:
        super().build()
        self.targets = nn.Buffer(torch.zeros(len(self.labels), self.num_classes))

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.images)
        probs = logits.softmax(1).clamp(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        latest = F.normalize(probs.detach(), p=1)
        targets = latest.lerp(self.targets[batch.indices], self.params["target_momentum"])
        self.targets[batch.indices] = targets
        penalty = (1 - (targets * probs).sum(1)).log().mean()
        return F.cross_entropy(logits, batch.labels) + self.params["strength"] * penalty


@register(
    "sop",
    "label noise",
    "Liu et al. 2022, Robust Training under Label Noise by Over-parameterization",
)
class SOP(Method):
    """`squares` holds the paper's u² in the given label's column and its v² in the others."""

    START = 1e-16
    PUBLISHED_EPOCHS = 300
    PUBLISHED_BATCH_SIZE = 128

    def build(self) -> None:
        super().build()
        shape = (len(self.labels), self.num_classes)
        self.squares = nn.Buffer(torch.full(shape, self.START))

    def step(self, batch: Batch) -> Tensor:
        given = F.one_hot(batch.labels, self.num_classes).bool()
        squares = self.squares[batch.indices].requires_grad_()
        loss = self.joint_loss(self.net(batch.images), given, squares)
        self._backward(loss, squares)
        self.apply_gradients()
        assert squares.grad is not None
        self.squares[batch.indices] = self.descend(squares.detach(), squares.grad, given)
        return loss

    def joint_loss(self, logits: Tensor, given: Tensor, squares: Tensor) -> Tensor:
        added, removed = squares * given, squares * ~given
        noisy = (logits.softmax(1) + added - removed.detach()).clamp(min=SMALLEST_PROBABILITY)
        cross_entropy = noisy.sum(1).log() - (noisy * given).sum(1).log()
        residual = F.one_hot(logits.argmax(1), self.num_classes) + added - removed - given.float()
        return (cross_entropy + residual.square().sum(1)).mean()

    def descend(self, squares: Tensor, gradient: Tensor, given: Tensor) -> Tensor:
        """An SGD step multiplies u or v by a factor. They start tiny, and need many steps to grow.

        An image is seen once an epoch, so the factor is applied once for each published epoch
        that this epoch stands for.
        """
        rates = torch.where(given, self.params["lr_u"], self.params["lr_v"])
        factor = 1 - 2 * rates * gradient * len(squares) / self.PUBLISHED_BATCH_SIZE
        steps = self.PUBLISHED_EPOCHS / self.epochs
        return (squares * factor.clamp(min=0) ** (2 * steps)).clamp(self.START, 1)
