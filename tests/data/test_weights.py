"""Staging pretrained weights."""

import pytest

from tfhpc.data import weights
from tfhpc.errors import UserError


@pytest.fixture
def real(tmp_path, monkeypatch):
    """The real ResNet-18 folder, with the staging folder then moved to an empty one."""
    folder = weights.path("resnet18")
    monkeypatch.setenv("TFHPC_DATA", str(tmp_path / "staged"))
    return folder


def test_missing_weights_name_the_command(real):
    with pytest.raises(UserError, match="tfhpc fetch resnet18"):
        weights.path("resnet18")
    with pytest.raises(UserError, match="neither a folder nor one of: resnet18, resnet50"):
        weights.path("resnet19")


def test_staging_from_a_folder(real):
    staged = weights.fetch("resnet18", real)
    assert staged == weights.path("resnet18") != real == weights.path(real)
    assert weights.pixel_statistics(staged) == ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def test_other_weights_are_not_staged_under_a_known_name(real):
    with pytest.raises(UserError, match="not the one from timm/resnet50"):
        weights.fetch("resnet50", real)
    with pytest.raises(UserError, match="not staged"):
        weights.path("resnet50")


def test_a_folder_without_weights(real, tmp_path):
    with pytest.raises(UserError, match=r"no config\.json or model\.safetensors"):
        weights.fetch("resnet18", tmp_path)


@pytest.mark.full
def test_staging_from_the_hub(real):
    staged = weights.fetch("resnet18")
    assert sorted(file.name for file in staged.iterdir()) == list(weights.FILES)
