import safetensors.torch
import torch

from evenhand.trainables import weights


def test_a_file_without_a_checksum_loads(tmp_path):
    safetensors.torch.save_file({"bias": torch.ones(2)}, tmp_path / "plain.safetensors")
    assert weights.load(tmp_path / "plain.safetensors")["bias"].tolist() == [1, 1]
