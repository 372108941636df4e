"""RoLT: finds wrong labels by the distance to their class's prototype, which suits rare classes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from evenhand.trainables.data.loader import Batch
from evenhand.trainables.methods.base import Method, Validation, register
from evenhand.trainables.methods.label_noise.dividemix import clean_probability
from evenhand.trainables.methods.parts import class_balanced_weights

FEWEST = 3  # a class with fewer images fits no mixture, and is trusted
# A doubted image's target: the classifier's guess, the nearest prototype, its label, and uniform.
SHARES = (0.4, 0.2, 0.2, 0.2)


@register("rolt", "label noise", "Wei et al. 2021, Robust Long-Tailed Learning under Label Noise")
class RoLT(Method):
    """With deferred re-weighting, as the paper's RoLT-DRW."""

    version = 2

    def build(self) -> None:
        super().build()
        self.targets = nn.Buffer(F.one_hot(self.labels, self.num_classes).float())
        self.guesses = nn.Buffer(torch.zeros(2, *self.targets.shape))  # classifier and prototypes
        self.weights = nn.Buffer(torch.ones(self.num_classes))

    def before_epoch(self, validation: Validation | None) -> None:
        start = self.epoch_at(self.params["warm_up"])
        if self.epoch >= max(1, start):
            batches = self.train_loader.plain_batches()
            features = torch.cat([self.net.features(batch.images) for batch in batches])
            self.relabel(F.normalize(features), self.net.head(features))

    def relabel(self, features: Tensor, logits: Tensor) -> None:
        clean = torch.ones_like(self.labels, dtype=torch.bool)
        for _ in range(2):  # the prototypes are made again from the images that seem clean
            distances = torch.cdist(features, self._prototypes(features, clean)).square()
            clean = self._near_their_prototype(distances)
        self.guesses.lerp_(torch.stack([logits, -distances]), 1 - self.params["guess_momentum"])
        votes = F.one_hot(torch.cat([self.guesses.argmax(2), self.labels[None]]), self.num_classes)
        soft = torch.einsum("v,vnk->nk", logits.new_tensor(SHARES[:3]), votes.float())
        soft += SHARES[3] / self.num_classes
        self.targets.copy_(torch.where(clean[:, None], votes[2], soft))
        self.note_selection(torch.arange(len(clean), device=self.device), clean)
        if self.epoch >= self.epoch_at(self.params["reweight_from"]):
            corrected = torch.where(clean, self.labels, self.guesses[0].argmax(1))
            counts = corrected.bincount(minlength=self.num_classes).clamp(min=1)
            self.weights.copy_(class_balanced_weights(counts.float(), self.params["beta"]))

    def loss(self, batch: Batch) -> Tensor:
        targets = self.targets[batch.indices]
        total = F.cross_entropy(self.net(batch.images), targets, self.weights, reduction="sum")
        return total / (targets @ self.weights).sum()

    def _prototypes(self, features: Tensor, clean: Tensor) -> Tensor:
        members = F.one_hot(self.labels, self.num_classes) * clean[:, None]
        return F.normalize(members.T.float() @ features)

    def _near_their_prototype(self, distances: Tensor) -> Tensor:
        clean = torch.ones_like(self.labels, dtype=torch.bool)
        for label in range(self.num_classes):
            if (members := self.labels == label).sum() >= FEWEST:
                clean[members] = clean_probability(distances[members, label]) > 0.5
        return clean
