"""Methods that train on the images of each batch whose loss is smallest."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from trainables.data.feed import Batch
from trainables.methods.label_noise.common import FAMILY, RateAware, count_small_set, masked_mean
from trainables.methods.registry import register


class Selecting(RateAware):
    def lowest(self, scores: Tensor, among: Tensor | None = None) -> Tensor:
        """A mask of the candidates left after dropping the highest scores: at least one."""
        if among is None:
            among = torch.ones_like(scores, dtype=torch.bool)
        ranks = scores.detach().where(among, math.inf).argsort(stable=True).argsort()
        # The margin keeps a whole number, such as (1 - 0.9) * 10, from being rounded down.
        count = (among.sum() * (1 - self.drop_share()) + 1e-3).floor().clamp(min=1)
        return ranks < count

    def note_kept(self, batch: Batch, kept: Tensor) -> None:
        # One kept index stands in for the dropped ones, so that no shape depends on the data.
        stand_in = batch.indices[kept.int().argmax(0, keepdim=True)]
        self.note_selection(batch.indices.where(kept, stand_in))
        count_small_set(self, "selection", kept)


@register("small_loss", FAMILY, "Co-teaching's selection with one network, as a control")
class SmallLoss(Selecting):
    def loss(self, batch: Batch) -> Tensor:
        losses = F.cross_entropy(self.net(batch.images), batch.labels, reduction="none")
        kept = self.lowest(losses)
        self.note_kept(batch, kept)
        return masked_mean(losses, kept)


class TwoNetworks(Selecting):
    """The first network predicts, so that no method gains from an ensemble unasked."""

    def build(self) -> None:
        super().build()
        self.peer = self.setting.new_network()

    def both(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each network's log-probabilities (2, B, K) and cross-entropies (2, B)."""
        log_probs = torch.stack([self.net(batch.images), self.peer(batch.images)]).log_softmax(2)
        return log_probs, -log_probs.gather(2, batch.labels.expand(2, -1)[..., None])[..., 0]


@register(
    "coteaching",
    FAMILY,
    "Han et al. 2018, Co-teaching: Robust Training of Deep Neural Networks with Extremely Noisy "
    "Labels",
)
class CoTeaching(TwoNetworks):
    def loss(self, batch: Batch) -> Tensor:
        log_probs, losses = self.both(batch)
        by_net, by_peer = self.picks(log_probs.detach(), losses.detach())
        self.note_kept(batch, by_peer)
        return masked_mean(losses[0], by_peer) + masked_mean(losses[1], by_net)

    def picks(self, log_probs: Tensor, losses: Tensor) -> list[Tensor]:
        """The images that each network hands to the other."""
        return [self.lowest(each) for each in losses]
