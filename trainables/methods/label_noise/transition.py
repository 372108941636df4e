"""Methods that estimate T, where T[i, j] is the chance that class i is labelled j."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from evenhand.trainables.methods.base import Method, Validation, register

SMALLEST_NOISY_PROBABILITY = 1e-6


@register(
    "volminnet",
    "label noise",
    "Li et al. 2021, Provably End-to-end Label-Noise Learning without Anchor Points",
)
class VolMinNet(Method):
    def build(self) -> None:
        super().build()
        shape = (self.num_classes, self.num_classes)
        self.flip_logits = nn.Parameter(torch.full(shape, float(self.params["initial_logit"])))

    def make_optimizers(self) -> list[Optimizer]:
        return [
            self.optimizer(self.net.parameters()),
            self.optimizer([self.flip_logits], lr=self.params["transition_lr"], weight_decay=0),
        ]

    def log_transition(self) -> Tensor:
        """Before the rows are normalised, the diagonal is 1 and the rest are sigmoids."""
        off_diagonal = 1 - torch.eye(self.num_classes, device=self.device)
        return (F.logsigmoid(self.flip_logits) * off_diagonal).log_softmax(1)

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_transition = self.log_transition()
        log_likelihood = (logits.log_softmax(1) + log_transition.T[labels]).logsumexp(1)
        log_volume = log_transition.exp().slogdet().logabsdet
        return self.params["volume_weight"] * log_volume - log_likelihood.mean()


@register(
    "t_revision",
    "label noise",
    "Xia et al. 2019, Are Anchor Points Really Indispensable in Label-Noise Learning?",
)
class TRevision(Method):
    """Estimates T, re-weights by it, then revises it. A stage starts from the last one's best."""

    def build(self) -> None:
        super().build()
        self.best = copy.deepcopy(self.net).requires_grad_(False)
        self.best_accuracy = nn.Buffer(torch.tensor(-1.0))
        self.transition = nn.Buffer(torch.eye(self.num_classes))
        self.revision = nn.Parameter(torch.zeros(self.num_classes, self.num_classes))
        warm_up = self.params["warm_up"]
        self.reweight_from = max(1, self.epoch_at(warm_up))
        revise_at = 1 - (1 - warm_up) * self.params["revision_share"]
        self.revise_from = max(self.reweight_from + 1, self.epoch_at(revise_at))

    def make_optimizers(self) -> list[Optimizer]:
        revised = {"params": [*self.net.parameters(), self.revision], "scheduled": False}
        decay = self.setting.recipe.weight_decay
        return [
            self.optimizer(self.net.parameters()),
            torch.optim.Adam([revised], lr=self.params["revision_lr"], weight_decay=decay),
        ]

    def before_epoch(self, validation: Validation | None) -> None:
        if validation is None or self.epoch > self.revise_from:
            return
        noisy_probs = validation.probs @ self.transition.cpu().numpy()
        accuracy = self.best_accuracy.new_tensor(
            (noisy_probs.argmax(1) == validation.labels).mean()
        )
        if accuracy > self.best_accuracy:
            self.best_accuracy.copy_(accuracy)
            self.best.load_state_dict(self.net.state_dict())
        if self.epoch in (self.reweight_from, self.revise_from):
            self.net.load_state_dict(self.best.state_dict())
            self.best_accuracy.fill_(-1)
            self.optimizers[0].state.clear()
        if self.epoch == self.reweight_from:
            logits = torch.cat([self.logits(batch) for batch in self.train_loader.plain_batches()])
            self.transition.copy_(anchor_rows(logits.softmax(1), self.params["anchor_quantile"]))

    def apply_gradients(self) -> None:
        self.optimizers[self.epoch >= self.revise_from].step()

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = F.cross_entropy(logits, labels, reduction="none")
        if self.epoch < self.reweight_from:
            return losses.mean()
        noisy = (logits.softmax(1) * (self.transition + self.revision).T[labels]).sum(1)
        weights = (-losses).exp() / noisy.clamp(min=SMALLEST_NOISY_PROBABILITY)
        # The revision learns only through the weights.
        return (losses * (weights if self.epoch >= self.revise_from else weights.detach())).mean()


def anchor_rows(probs: Tensor, quantile: float) -> Tensor:
    """Row i is the prediction for the image whose probability of class i is at that quantile.

    For a rare class, that image would belong to another class. So the anchor is kept within the
    likelier half of the images predicted as i.
    """
    predicted = F.one_hot(probs.argmax(1), probs.shape[1]).sum(0)
    from_top = (predicted // 2).clamp(max=round((1 - quantile) * (len(probs) - 1)))
    return probs[probs.argsort(dim=0, descending=True, stable=True).gather(0, from_top[None])[0]]
