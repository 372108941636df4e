"""Sharpness-aware minimisation."""

import torch
from torch import Tensor, nn

from evenhand.trainables.backbones.finetuning import frozen_weights
from evenhand.trainables.data.loader import Batch
from evenhand.trainables.methods.base import Method, register


@register(
    "sam",
    "features",
    "Foret et al. 2021, Sharpness-Aware Minimization for Efficiently Improving Generalization",
)
class SAM(Method):
    multi_label = True
    slot = "update"

    def step(self, batch: Batch) -> Tensor:
        # Both passes must see one loss: the same augmentation, blend and dropout.
        _ = batch.images
        accelerators = [] if self.device.type == "cpu" else [self.device]
        with torch.random.fork_rng(accelerators, device_type=self.device.type):
            loss = self.loss(batch)
            self._backward(loss)
        # Undo afterwards all that the second pass changes, such as the batch-norm statistics.
        kept = [value.detach().clone() for value in self._state()]
        events = dict(self.events)
        self._climb()
        self.zero_grad()
        self._backward(self.loss(batch))
        with torch.no_grad():
            for value, before in zip(self._state(), kept, strict=True):
                value.copy_(before)
        self.events = events
        self.apply_gradients()
        return loss

    def _state(self) -> list[Tensor]:
        frozen = frozen_weights(self)
        return [*self.parameters(), *(each for each in self.buffers() if id(each) not in frozen)]

    @torch.no_grad()
    def _climb(self) -> None:
        slopes = {each: each.grad for each in self.parameters() if each.grad is not None}
        length = nn.utils.get_total_norm(slopes.values())
        stride = self.params["sam_radius"] / length.clamp(min=1e-12)
        for parameter, slope in slopes.items():
            parameter.addcmul_(slope, stride)
