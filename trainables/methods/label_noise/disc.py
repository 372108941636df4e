"""DISC: each image has its own confidence threshold, in a weak and in a strong view."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from evenhand.trainables.data.loader import Batch
from evenhand.trainables.data.transfer import sent
from evenhand.trainables.methods.base import BLENDED, Method, Validation, register
from evenhand.trainables.methods.label_noise.losses import generalised_cross_entropy
from evenhand.trainables.methods.parts import count_small_set, mix_up
from evenhand.trainables.recipe import Recipe

VIEWS = ("weak", "strong")
HARD_SET_Q = 0.7
HIGHEST_RELABEL_THRESHOLD = 0.99
BENCHMARK_EPOCHS = 50


@register(
    "disc",
    "label noise",
    "Li et al. 2023, DISC: Learning from Noisy Labels via Dynamic Instance-Specific Selection "
    "and Correction",
)
class DISC(Method):
    blends_features = True
    head_note = BLENDED

    @classmethod
    def augmentations(cls, recipe: Recipe) -> set[str]:
        return set(VIEWS)

    def build(self) -> None:
        super().build()
        count = len(self.labels)
        # The predictions made in training during the last epoch: (view, image, class).
        self.probs = nn.Buffer(torch.zeros(len(VIEWS), count, self.num_classes))
        self.thresholds = nn.Buffer(torch.full((len(VIEWS), count), 1 / count))  # (view, image)
        self.select_from = max(1, self.epoch_at(self.params["warm_up"]))

    def before_epoch(self, validation: Validation | None) -> None:
        if not self.epoch:
            return
        # Make as many threshold updates as the benchmark does in this share of its epochs.
        # As there, the last of them comes after the images are divided.
        updates = BENCHMARK_EPOCHS / self.epochs
        self.raise_thresholds(max(updates - 1, 0))
        if self.epoch >= self.select_from:
            self.divide()
        self.raise_thresholds(min(updates, 1))

    def raise_thresholds(self, updates: float) -> None:
        self.thresholds.lerp_(self.probs.amax(2), 1 - self.params["threshold_momentum"] ** updates)

    def divide(self) -> None:
        everyone = torch.arange(len(self.labels), device=self.device)
        passed = self.probs[:, everyone, self.labels] > self.selection_thresholds()
        trusted = passed.any(0)
        confidence, predicted = self.probs.mean(0).max(1)
        needed = self.thresholds.mean(0) + self.params["relabel_margin"]
        self.clean = passed.all(0)
        self.hard = trusted & ~self.clean
        self.relabelled = ~trusted & (confidence > needed.clamp(max=HIGHEST_RELABEL_THRESHOLD))
        self.targets = predicted.where(self.relabelled, self.labels)
        self.used = (trusted | self.relabelled).cpu()  # on the host, so that no step waits for it
        self.note_selection(everyone, trusted)
        count_small_set(self, "selection", trusted)
        self.count_event("relabelled", self.relabelled.sum())

    def loss(self, batch: Batch) -> Tensor:
        rows = batch.indices
        views = torch.stack([batch.view(name) for name in VIEWS])
        logits = self.forward_views(views)
        self.probs[:, rows] = logits.detach().softmax(2)
        losses = torch.stack([F.cross_entropy(z, batch.labels, reduction="none") for z in logits])
        if self.epoch < self.select_from:
            return self.warm_up_losses(logits, losses).sum(0).mean()
        robust = self.params["hard_weight"] * generalised_cross_entropy(losses, HARD_SET_Q)
        supervised = self.clean_losses(losses) * self.clean[rows] + robust * self.hard[rows]
        return supervised.sum(0).mean() + self.mixed_loss(views, batch)

    def selection_thresholds(self) -> Tensor:
        """(view, image): an image is trusted if its label's probability exceeds this."""
        return self.thresholds

    def warm_up_losses(self, logits: Tensor, losses: Tensor) -> Tensor:
        """`losses` are the cross-entropies of `logits`. They and the result are (view, image)."""
        return losses

    def clean_losses(self, losses: Tensor) -> Tensor:
        return losses

    def mixed_loss(self, views: Tensor, batch: Batch) -> Tensor | float:
        used = self.used[batch.host_indices]
        count_small_set(self, "mixup", used)
        # Unused images must stay out of the batch statistics, so a mask would not do.
        positions = sent(used.nonzero()[:, 0], self.device)
        if len(positions) < 2:
            return 0.0
        hot = F.one_hot(self.targets[batch.indices[positions]], self.num_classes).float()
        mixed = [mix_up(view[positions], hot, self.params["mixup_alpha"]) for view in views]
        images, targets = (torch.stack(each) for each in zip(*mixed, strict=True))
        return -(targets * self.forward_views(images).log_softmax(2)).sum((0, 2)).mean()

    def forward_views(self, views: Tensor) -> Tensor:
        return self.net(views.flatten(0, 1)).unflatten(0, views.shape[:2])
