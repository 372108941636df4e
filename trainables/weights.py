"""Tensors as safetensors bytes, which load without running any code, and their digest."""

import hashlib
from collections.abc import Mapping

import numpy as np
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


def digest(arrays: Mapping[str, Tensor | np.ndarray]) -> str:
    summary = hashlib.sha256()
    for name in sorted(arrays):
        array = np.asarray(arrays[name])
        summary.update(f"{name} {array.dtype.str} {array.shape}".encode())
        summary.update(array.tobytes())
    return summary.hexdigest()[:24]
