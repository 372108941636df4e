"""A run's epochs so far, and what the checkpoint rule makes of them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from trainables.config import Checkpoint

LAST_EPOCHS = 5


def rule_epochs(rule: Checkpoint, validation: list[float]) -> list[int]:
    """The positions of the epochs whose mean is the score."""
    count = len(validation)
    if rule == "best_val":
        return [int(np.argmax(validation))]  # ties keep the earlier
    return list(range(count - min(LAST_EPOCHS, (count + 1) // 2), count))


def objective_at(rule: Checkpoint, validation: list[float]) -> float:
    return float(np.mean([validation[epoch] for epoch in rule_epochs(rule, validation)]))


@dataclass
class History:
    """Holds only tensors and plain values, so that it loads without unpickling code."""

    curve: list[dict[str, Any]] = field(default_factory=list)
    test_probs: dict[int, Tensor] = field(default_factory=dict)  # of epochs that a rule may use
    val_probs: Tensor | None = None  # of the last epoch
    train_probs_sum: Tensor | None = None
    best_weights: dict[str, Tensor] | None = None
    seconds: float = 0.0

    def scores(self, split: str) -> list[float]:
        return [row[split] for row in self.curve]

    def epochs(self, rule: Checkpoint) -> list[int]:
        return rule_epochs(rule, self.scores("val"))

    def mean(self, split: str, epochs: list[int]) -> float:
        return float(np.mean([self.curve[epoch][split] for epoch in epochs]))

    def add(self, row: dict[str, Any], val_probs: Tensor, test_probs: Tensor | None) -> None:
        self.curve.append(row)
        self.val_probs = val_probs
        if test_probs is not None:
            self.test_probs[len(self.curve) - 1] = test_probs
            needed = {*self.epochs("best_val"), *range(len(self.curve))[-LAST_EPOCHS:]}
            self.test_probs = {epoch: self.test_probs[epoch] for epoch in sorted(needed)}
