"""CUFIT: a linear probe picks the images for a first adapter, and that adapter for a second."""

from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from evenhand.trainables.data.loader import Batch
from evenhand.trainables.methods.base import Method, needs_the_encoder, register
from evenhand.trainables.recipe import Finetune


@register(
    "cufit",
    "foundation",
    "Yu et al. 2024, Curriculum Fine-tuning of Vision Foundation Model for Medical Image "
    "Classification Under Label Noise",
)
class CUFIT(Method):
    """`self.net` is the last adapter, which predicts. All three share the frozen weights."""

    finetune_instead: ClassVar[dict[Finetune, Finetune]] = {"full": "adapter"}
    cannot_finetune = needs_the_encoder(
        "its second and third learners are adapters inside the encoder"
    )

    def build(self) -> None:
        super().build()
        self.intermediate = self.setting.new_network()
        self.probe = self.setting.new_network(replace(self.setting.recipe, finetune="head"))

    def step(self, batch: Batch) -> Tensor:
        total = torch.zeros((), device=self.device)
        trusted = torch.ones(len(batch), dtype=torch.bool, device=self.device)
        for learner in (self.probe, self.intermediate, self.net):
            logits = learner(batch.images)
            losses = F.cross_entropy(logits, batch.labels, reduction="none")
            loss = losses.where(trusted, 0).mean()  # over the whole batch, however few are trusted
            self._backward(loss)  # now, so that memory holds one learner's activations
            total += loss.detach()
            if learner is not self.net:
                trusted = logits.argmax(1) == batch.labels
            del logits, losses, loss  # in float16 they would keep those activations alive
        self.note_selection(batch.indices, trusted)
        self.apply_gradients()
        return total
