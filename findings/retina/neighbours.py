"""A vote among the nearest training images. The built-in `knn` compares with class means."""

import torch
from torch import Tensor
from torch.nn import functional as F

from evenhand import Method, Range
from evenhand.trainables.data.loader import Batch


class Neighbours(Method):
    space = {"k": Range(11, 1, 201, "log")}  # noqa: RUF012

    def build(self) -> None:
        super().build()
        self.register_buffer("known", torch.zeros(len(self.labels), self.net.width))

    def start(self) -> None:
        batches = self.train_loader.plain_batches()
        self.known = torch.cat([self.net.features(batch.images) for batch in batches])

    def logits(self, batch: Batch) -> Tensor:
        distances = torch.cdist(self.net.features(batch.images), self.known)
        nearest = distances.topk(
            min(round(self.params["k"]), len(self.known)), largest=False
        ).indices
        votes = F.one_hot(self.labels[nearest], self.num_classes).sum(1)
        return (votes + 1e-6).log()
