"""Tensors as safetensors bytes, which load without running any code."""

from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor


def to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    # The format takes neither channels-last tensors nor two names for one.
    plain = torch.contiguous_format
    return safetensors.torch.save(
        {
            name: value.detach().to("cpu", copy=True, memory_format=plain)
            for name, value in tensors.items()
        }
    )
