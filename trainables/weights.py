"""Tensors as safetensors bytes, which load without running any code, and their digest."""

import hashlib
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

CHECKSUM = "crc32"


def to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    # Copy, since safetensors refuses channels-last tensors and tensors that share memory.
    plain = torch.contiguous_format
    copies = {
        name: value.detach().to("cpu", copy=True, memory_format=plain)
        for name, value in tensors.items()
    }
    return safetensors.torch.save(copies, {CHECKSUM: _checksum(copies)})


def load(path: str | Path) -> dict[str, Tensor]:
    """Raises SafetensorError if the file is damaged. A file without a checksum is accepted."""
    tensors = safetensors.torch.load_file(path)
    with safetensors.safe_open(path, "pt") as file:
        expected = (file.metadata() or {}).get(CHECKSUM)
    if expected and expected != _checksum(tensors):
        raise safetensors.SafetensorError("it is damaged, and fails its checksum")
    return tensors


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    value = 0
    for name in sorted(tensors):
        value = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, value)
    return str(value)


def digest(arrays: Mapping[str, Tensor | np.ndarray]) -> str:
    summary = hashlib.sha256()
    for name in sorted(arrays):
        array = np.asarray(arrays[name])
        summary.update(f"{name} {array.dtype.str} {array.shape}".encode())
        summary.update(array.tobytes())
    return summary.hexdigest()[:24]
