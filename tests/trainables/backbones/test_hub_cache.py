"""Models in a Hub cache that this test lays out, with no network."""

import json
import shutil

import pytest

from evenhand.studies.config.backbones import prepare_backbone
from evenhand.trainables.backbones import encoders
from evenhand.trainables.config import Backbone

transformers = pytest.importorskip("transformers")
COMMIT = "ab" * 20


@pytest.fixture
def siglip(tmp_path, monkeypatch):
    """Its size is no multiple of its patch, and it has only `processor_config.json`."""
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "patch_size": 14}
    config = transformers.SiglipVisionConfig(num_attention_heads=2, image_size=32, **shape)
    transformers.SiglipVisionModel(config).save_pretrained(tmp_path / "saved")
    repository = tmp_path / "models--lab--siglip"
    folder = shutil.move(tmp_path / "saved", repository / "snapshots" / COMMIT)
    images = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3, "size": {"height": 32, "width": 32}}
    (folder / "processor_config.json").write_text(json.dumps({"image_processor": images}))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(COMMIT)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return Backbone("lab/siglip")


def test_it_loads_offline_at_its_own_size_and_its_commit_is_recorded(siglip):
    architecture = encoders.describe(siglip)
    prepared, networks = prepare_backbone("s", siglip, architecture, architecture.own_size, "")
    assert (networks.size, networks.std) == ((32, 32), (0.25,) * 3)
    assert prepared.hub_commit == f"lab/siglip@{COMMIT}"
