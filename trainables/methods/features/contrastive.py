"""Contrastive losses, and the supervised method that is built on one."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from evenhand.trainables.data.loader import Batch
from evenhand.trainables.methods.base import Method, needs_the_encoder, register
from evenhand.trainables.methods.parts import CosineHead


def projector(inputs: int, hidden: int, outputs: int, batch_norm: bool = True) -> nn.Module:
    norm = nn.BatchNorm1d(hidden) if batch_norm else nn.Identity()
    return nn.Sequential(nn.Linear(inputs, hidden), norm, nn.ReLU(), nn.Linear(hidden, outputs))


def nt_xent(views: Tensor, temperature: float, present: Tensor | None = None) -> Tensor:
    """SimCLR's loss on (2, N, D) embeddings. Those that are not `present` take no part."""
    count, device = views.shape[1], views.device
    keep = torch.ones(count, dtype=torch.bool, device=device) if present is None else present
    keep, units = keep.repeat(2), F.normalize(views.flatten(0, 1))
    excluded = torch.eye(2 * count, dtype=torch.bool, device=device) | ~keep
    logits = (units @ units.T / temperature).masked_fill(excluded, -torch.inf)
    other_view = torch.arange(2 * count, device=device).roll(count)
    return F.cross_entropy(logits, other_view.where(keep, -1), ignore_index=-1)


def balanced_contrast(
    embeddings: Tensor, labels: Tensor, prototypes: Tensor, temperature: float
) -> Tensor:
    """Supervised contrast in which each class, with its prototype, counts once as a negative."""
    classes = torch.cat([labels, torch.arange(len(prototypes), device=labels.device)])
    logits = F.normalize(embeddings) @ F.normalize(torch.cat([embeddings, prototypes])).T
    logits = logits / temperature
    itself = torch.eye(*logits.shape, dtype=torch.bool, device=labels.device)
    positive = ((labels[:, None] == classes) & ~itself).float()
    # An image's own class has one member fewer: the image.
    sizes = (classes[:, None] == classes).sum(1) - positive
    denominator = (logits - sizes.log()).masked_fill(itself, -torch.inf).logsumexp(1)
    return (denominator - (logits * positive).sum(1) / positive.sum(1)).mean()


@register(
    "bcl",
    "features",
    "Zhu et al. 2022, Balanced Contrastive Learning for Long-Tailed Visual Recognition",
)
class BCL(Method):
    cannot_finetune = needs_the_encoder("its contrastive loss moves the features")

    def build(self) -> None:
        super().build()
        width, outputs = self.net.width, self.params["embedding_width"]
        self.net.head = CosineHead(width, self.num_classes, self.params["scale"])
        self.projector = projector(width, width, outputs)
        self.prototype_projector = projector(width, width, outputs)

    def criterion(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits + self.log_prior, labels)

    def loss(self, batch: Batch) -> Tensor:
        views = [batch.images, batch.view("contrastive"), batch.view("contrastive")]
        features = self.net.features(torch.cat(views))
        contrast = balanced_contrast(
            self.projector(features[len(batch) :]),
            batch.labels.repeat(2),
            self.prototype_projector(self.net.head.weight),
            self.params["temperature"],
        )
        fit = self.objective(features[: len(batch)], batch.labels)
        return fit + self.params["contrast_weight"] * contrast
