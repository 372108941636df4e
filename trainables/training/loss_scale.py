"""Loss scaling, which keeps small gradients from rounding to zero in float16."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

FIRST_SCALE = 2.0**16


class Backward:
    """Takes a loss and the tensors that learn, and adds to their gradients."""

    scale = 1.0  # by which a hook sees the gradients multiplied

    def backward(self, loss: Tensor, leaves: Iterable[Tensor]) -> None:
        loss.backward()


def backward_pass(float16: bool) -> Backward:
    return LossScale() if float16 else Backward()


class LossScale(Backward):
    """Stores unscaled gradients, so a method may read or change them as in any precision.

    After an overflow it repeats the backward pass at half the scale, where torch's `GradScaler`
    would skip the step. The loop makes a new one for each epoch, so the scale need not be saved.
    """

    def __init__(self) -> None:
        self.scale = FIRST_SCALE

    def backward(self, loss: Tensor, leaves: Iterable[Tensor]) -> None:
        """Adds to the `grad` of those of `leaves` that the loss depends on."""
        learning = [leaf for leaf in leaves if leaf.requires_grad]
        while True:
            found = torch.autograd.grad(
                loss * self.scale, learning, retain_graph=True, allow_unused=True
            )
            gradients = {leaf: g for leaf, g in zip(learning, found, strict=True) if g is not None}
            if self.scale <= 1 or nn.utils.get_total_norm(gradients.values(), math.inf).isfinite():
                break  # an overflow at a scale of 1 means that the run diverged
            self.scale /= 2
        for leaf, gradient in gradients.items():
            # Fused optimizers need a gradient with the same memory layout as its weight.
            unscaled = torch.div(gradient, self.scale, out=torch.empty_like(leaf))
            leaf.grad = unscaled if leaf.grad is None else leaf.grad.add_(unscaled)
