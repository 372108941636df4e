"""Methods whose networks return given logits, so that a formula can be checked by hand."""

import torch
from torch import nn

from tests.support import build, make_materials
from trainables.data.feed import Batch


class Scripted(nn.Module):
    """Returns the first rows of its logits, whatever the images."""

    def __init__(self, probs):
        super().__init__()
        self.logits = nn.Parameter(torch.tensor(probs).log())

    def forward(self, images):
        return self.logits[: len(images)]


def scripted(name, params=None, *, labels, net=None, peer=None, classes=2, epoch=3, **options):
    """The method in a given epoch, and its whole training set as one batch."""
    materials = make_materials(counts=(len(labels),) + (0,) * (classes - 1))
    materials.splits["train"].labels[:] = labels
    method = build(name, params, materials, **options)
    method.epoch, method.progress = epoch, epoch / method.epochs
    for attribute, probs in {"net": net, "peer": peer}.items():
        if probs is not None:
            setattr(method, attribute, Scripted(probs))
    return method, Batch(method.train_feed, torch.arange(len(labels)), training=True)


def two_classes(*first):
    return [[p, 1 - p] for p in first]


def rows_with_gradient(network):
    return network.logits.grad.any(1).nonzero().flatten().tolist()
