"""Gradient checkpointing: blocks keep only their inputs, and run again for the backward pass.

timm's and transformers' own switches miss encoders that a method has cut, and would update batch
norm's statistics twice.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from evenhand.trainables.backbones.blocks import repeated_blocks


def recompute_blocks(encoder: nn.Module) -> None:
    for block in repeated_blocks(encoder):
        block.forward = partial(_recomputed, block)  # a deep copy of this binds the block's copy


def _recomputed(block: nn.Module, *arguments: Any, **options: Any) -> Any:
    forward = partial(type(block).forward, block, **options)
    if not torch.is_grad_enabled():
        return forward(*arguments)
    contexts = nullcontext(), _SpareStatistics(block)
    return checkpoint(forward, *arguments, use_reentrant=False, context_fn=lambda: contexts)


class _SpareStatistics:
    """Meanwhile, batch norm updates copies of its statistics. It can be entered again."""

    def __init__(self, block: nn.Module) -> None:
        self._block = block

    def __enter__(self) -> None:
        self._own = list(self._statistics())
        for layer, name, values in self._own:
            setattr(layer, name, values.clone())

    def __exit__(self, *error: object) -> None:
        for layer, name, values in self._own:
            setattr(layer, name, values)

    def _statistics(self) -> Iterator[tuple[nn.Module, str, Tensor]]:
        for layer in self._block.modules():
            if hasattr(layer, "running_mean"):
                yield from ((layer, *each) for each in layer.named_buffers(recurse=False))
