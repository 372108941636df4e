"""Methods that train on the images of each batch whose loss is smallest."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from evenhand.trainables.data.loader import Batch
from evenhand.trainables.methods.base import Method, register
from evenhand.trainables.methods.parts import count_small_set

LARGEST_DROP_SHARE = 0.95


class RateAware(Method):
    """A method that discards a share of something, set by the stated noise rate."""

    needs_noise_rate = True

    def drop_share(self) -> float:
        """The share to discard. Over `ramp` it rises from 0 to `rate_scale` times the rate."""
        assert self.setting.noise_rate is not None
        final = min(self.setting.noise_rate * self.params["rate_scale"], LARGEST_DROP_SHARE)
        ramp_end = self.epoch_at(self.params["ramp"])
        return final if self.epoch >= ramp_end else final * self.epoch / ramp_end


class Selecting(RateAware):
    def lowest(self, scores: Tensor, among: Tensor | None = None) -> Tensor:
        """A mask of the candidates left after dropping the highest scores. One always stays."""
        if among is None:
            among = torch.ones_like(scores, dtype=torch.bool)
        ranks = scores.detach().where(among, math.inf).argsort(stable=True).argsort()
        # The margin keeps a whole number, such as (1 - 0.9) * 10, from being rounded down.
        count = (among.sum() * (1 - self.drop_share()) + 1e-3).floor().clamp(min=1)
        return (ranks < count) & among

    def note_kept(self, batch: Batch, kept: Tensor) -> None:
        self.note_selection(batch.indices, kept)
        count_small_set(self, "selection", kept)

    def mean_of_lowest(self, batch: Batch, losses: Tensor) -> Tensor:
        kept = self.lowest(losses)
        self.note_kept(batch, kept)
        return masked_mean(losses, kept)


@register("small_loss", "label noise", "Co-teaching's selection with one network, as a control")
class SmallLoss(Selecting):
    def loss(self, batch: Batch) -> Tensor:
        losses = F.cross_entropy(self.net(batch.images), batch.labels, reduction="none")
        return self.mean_of_lowest(batch, losses)


class TwoNetworks(Selecting):
    """The first network predicts, so that the method does not gain from being an ensemble."""

    def build(self) -> None:
        super().build()
        self.peer = self.setting.new_network()

    def both(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each network's log-probabilities (2, B, K) and cross-entropies (2, B)."""
        log_probs = torch.stack([self.net(batch.images), self.peer(batch.images)]).log_softmax(2)
        return log_probs, -log_probs.gather(2, batch.labels.expand(2, -1)[..., None])[..., 0]


@register(
    "coteaching",
    "label noise",
    "Han et al. 2018, Co-teaching: Robust Training of Deep Neural Networks with Extremely Noisy "
    "Labels",
)
class CoTeaching(TwoNetworks):
    def loss(self, batch: Batch) -> Tensor:
        log_probs, losses = self.both(batch)
        scores, among = self.scores(log_probs, losses), self.candidates(log_probs)
        by_net, by_peer = (self.lowest(each, among) for each in scores)
        self.note_kept(batch, by_peer)
        return masked_mean(scores[0], by_peer) + masked_mean(scores[1], by_net)

    def scores(self, log_probs: Tensor, losses: Tensor) -> Tensor:
        """(2, B). Each network selects by these, and minimises them on its peer's picks."""
        return losses

    def candidates(self, log_probs: Tensor) -> Tensor | None:
        """A mask of the images that may be picked, or None for all."""
        return None


@register(
    "coteaching_plus",
    "label noise",
    "Yu et al. 2019, How does Disagreement Help Generalization against Label Corruption?",
)
class CoTeachingPlus(CoTeaching):
    def candidates(self, log_probs: Tensor) -> Tensor | None:
        if self.epoch < self.epoch_at(self.params["warm_up"]):
            return None
        first, second = log_probs.argmax(2)
        return first != second


@register(
    "codis",
    "label noise",
    "Xia et al. 2023, Combating Noisy Labels with Sample Selection by Mining High-Discrepancy "
    "Examples",
)
class CoDis(CoTeaching):
    def scores(self, log_probs: Tensor, losses: Tensor) -> Tensor:
        log_mean = log_probs.logsumexp(0) - math.log(2)
        jensen_shannon = divergence(log_probs, log_mean).mean(0)
        return losses - self.params["discrepancy_weight"] * jensen_shannon


@register(
    "jocor",
    "label noise",
    "Wei et al. 2020, Combating Noisy Labels by Agreement: A Joint Training Method with "
    "Co-Regularization",
)
class JoCoR(TwoNetworks):
    def loss(self, batch: Batch) -> Tensor:
        log_probs, losses = self.both(batch)
        weight = self.params["agreement_weight"]
        joint = ((1 - weight) * losses + weight * divergence(log_probs, log_probs.flip(0))).sum(0)
        return self.mean_of_lowest(batch, joint)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of the marked values, or 0 if none is. Indexing would wait for the device."""
    return values.where(mask, 0).sum() / mask.sum().clamp(min=1)


def divergence(log_p: Tensor, log_q: Tensor) -> Tensor:
    """KL(p ‖ q) over the last dimension, with gradients to both."""
    return (log_p.exp() * (log_p - log_q)).sum(-1)
