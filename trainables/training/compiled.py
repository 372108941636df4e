"""An encoder's training pass through `torch.compile`, for the study key `compile`."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from evenhand.trainables.training.torch_internals import recompile_limit

BACKEND = "inductor"
# Torch compiles one variant for each backbone, `finetune` and batch size. Past this limit it would
# stop compiling, and a run's result would depend on what its worker had run before.
MOST_VARIANTS = 1024


def _encode(encoder: nn.Module, images: Tensor) -> Tensor:
    return encoder(images)


@cache
def _compiled(backend: str, graphs: bool) -> Callable[[nn.Module, Tensor], Tensor]:
    """The weights are inputs of this function, so a worker's later runs reuse its kernels."""
    mode = "reduce-overhead" if graphs and backend == "inductor" else None
    return torch.compile(_encode, backend=backend, dynamic=False, mode=mode)


def encode(batch_sizes: frozenset[int], encoder: nn.Module, images: Tensor) -> Tensor:
    """Compile only for `batch_sizes`. Other sizes are rare, and each takes a minute to compile."""
    if len(images) not in batch_sizes:
        return encoder(images)
    with recompile_limit(MOST_VARIANTS):
        features = _compiled(BACKEND, images.is_cuda)(encoder, images)
    return features.clone()  # a CUDA graph overwrites its output at the next step
