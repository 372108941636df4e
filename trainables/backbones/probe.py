"""What a network gives for a fixed image. That shows a change which its weights and code hide."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

VALUES = 64


@torch.no_grad()
def response(network: Callable[[Tensor], Tensor], size: tuple[int, int]) -> tuple[float, ...]:
    """Empty if the network is random. One thread gives the same digits every time."""
    images = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(0))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng([]):
            first, second = (network(images.clone()).flatten()[:VALUES].tolist() for _ in range(2))
    finally:
        torch.set_num_threads(threads)
    return tuple(first) if alike(first, second) else ()


def alike(a: Sequence[float], b: Sequence[float], tolerance: float = 1e-4) -> bool:
    """Whether they differ by no more than the rounding of two kinds of CPU."""
    scale = np.abs(a).max(initial=0)
    return len(a) == len(b) and np.allclose(a, b, rtol=0, atol=tolerance * scale)
