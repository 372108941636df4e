"""Training on blends of two images."""

from functools import partial

import torch
from torch import Tensor

from evenhand.trainables.data.loader import Batch
from evenhand.trainables.methods.base import BLENDED, Method, register
from evenhand.trainables.methods.parts import draw_beta


class Mixing(Method):
    """Trains on a blend of each image with another image of its batch."""

    blends_features = True
    head_note = BLENDED

    def loss(self, batch: Batch) -> Tensor:
        images, share = batch.images, draw_beta(self.params["mixup_alpha"])
        partners = torch.randperm(len(batch), device=self.device)
        features = self.net.features(images[partners].lerp(images, share))
        loss = partial(self.objective, features)
        if type(self).objective is Method.objective:  # then both labels can use the same logits
            loss = partial(self.criterion, self.net.head(features))
        return share * loss(batch.labels) + (1 - share) * loss(batch.labels[partners])


@register("mixup", "features", "Zhang et al. 2018, mixup: Beyond Empirical Risk Minimization")
class MixUp(Mixing):
    multi_label = True
    slot = "input"
