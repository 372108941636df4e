"""Pieces that several methods are made of."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class CosineHead(nn.Module):
    """Logits are `scale` times the cosine between the features and each class's row."""

    def __init__(self, width: int, num_classes: int, scale: float) -> None:
        super().__init__()
        self.scale = scale
        # Unit rows, as in LDAM's code: their length sets how fast their direction learns.
        self.weight = nn.Parameter(F.normalize(torch.empty(num_classes, width).uniform_(-1, 1)))

    def forward(self, features: Tensor) -> Tensor:
        return self.scale * F.linear(F.normalize(features, dim=-1), F.normalize(self.weight))


def class_balanced_weights(counts: Tensor, beta: float) -> Tensor:
    """One over each class's effective number of images, with mean 1. Beta 1 gives 1 / count."""
    exact = counts.cpu().double()  # 1 - beta ** n cancels in single precision
    weights = 1 / (exact if beta == 1 else 1 - beta**exact)
    return (weights / weights.mean()).float().to(counts.device)


def resample(labels: Tensor, class_weights: Tensor) -> Tensor:
    """As many indices as images, drawn with replacement. Each image has its class's weight."""
    return draw_by_weight(class_weights[labels])


def draw_by_weight(weights: Tensor) -> Tensor:
    exact = weights.cpu().double()  # a long running sum in single precision loses small weights
    return torch.multinomial(exact, len(weights), replacement=True).to(weights.device)


def ldam_margins(counts: Tensor, largest: float) -> Tensor:
    """Margins that fall with the fourth root of the count, from `largest` for the rarest class."""
    return largest * (counts.min() / counts) ** 0.25


def draw_beta(alpha: float) -> float:
    """One draw from Beta(alpha, alpha), made on the CPU. Alpha 0 gives 1: no mixing."""
    if alpha == 0:
        return 1.0
    # In single precision both gamma draws can underflow at a small alpha.
    concentration = torch.tensor(alpha, dtype=torch.float64)
    return torch.distributions.Beta(concentration, concentration).sample().item()
