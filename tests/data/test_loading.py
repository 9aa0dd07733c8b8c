import errno

import numpy as np
import pytest

from tfhpc import data
from tfhpc.data import weights
from tfhpc.errors import UserError

GOOD = {
    "x_train": np.zeros((4, 5, 5), np.uint8),
    "y_train": np.array([[0], [1], [2], [1]]),
    "x_test": np.zeros((2, 5, 5), np.uint8),
    "y_test": np.array([0.0, 1.0]),
}


def test_sample_is_small_stratified_and_mixed():
    (x_train, y_train), (x_test, y_test) = data.load()
    assert (x_train.shape, x_test.shape) == ((12000, 28, 28, 1), (2000, 28, 28, 1))
    assert np.bincount(y_train).tolist() == [1200] * 10
    assert np.bincount(y_test).tolist() == [200] * 10
    assert len(set(y_train[:100])) == 10
    assert data.staged_path(data.SAMPLE).stat().st_size < 8e6
    assert data.class_names()[9] == "Ankle boot"


def test_missing_data_names_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("TFHPC_DATA", str(tmp_path))
    with pytest.raises(UserError, match="On a login node, run: tfhpc fetch cifar10"):
        data.load("cifar10")


def test_own_arrays_load_from_a_file_or_its_folder(tmp_path):
    np.savez(tmp_path / "mine.npz", **GOOD)
    for name in (tmp_path, tmp_path / "mine.npz"):
        (images, labels), (_, test_labels) = data.load(name)
        assert images.shape == (4, 5, 5, 1)
        assert labels.tolist() == [0, 1, 2, 1] and test_labels.dtype == np.int64
    assert data.class_names(tmp_path) == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "newer tfhpc"),
        ({"x_train": np.zeros((4, 5, 5))}, "must be uint8"),
        ({"y_train": np.eye(4)}, "one class number"),
        ({"y_train": np.array(list("abcd"))}, "one class number"),
        ({"y_test": np.array([0, -1])}, "one class number"),
    ],
)
def test_unusable_arrays_name_the_cause(tmp_path, change, cause):
    np.savez(tmp_path / "mine.npz", **GOOD | change)
    with pytest.raises(UserError, match=cause):
        data.load(tmp_path)


def test_truncated_file_says_how_to_replace_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TFHPC_DATA", str(tmp_path))
    (tmp_path / "mnist.npz").write_bytes(data.staged_path(data.SAMPLE).read_bytes()[:5000])
    with pytest.raises(UserError, match=r"damaged.*tfhpc fetch mnist"):
        data.load("mnist")


def test_a_class_of_the_test_part_alone_is_counted_and_named(tmp_path, capsys):
    np.savez(tmp_path / "mine.npz", **GOOD | {"y_test": np.array([0, 3])})
    data.load(tmp_path)
    assert data.class_names(tmp_path) == ["0", "1", "2", "3"]
    assert capsys.readouterr().err.count("classes [3] occur only in y_test") == 1


def test_a_lack_of_memory_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(np.lib.format, "read_array", lambda *args, **options: np.empty(2**58))
    with pytest.raises(UserError, match="Out of memory while loading"):
        data.load()


def test_a_full_disk_is_not_blamed_on_the_network(tmp_path, monkeypatch):
    def full(*args, **options):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setenv("TFHPC_DATA", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", full)
    with pytest.raises(UserError, match=r"Cannot write .*resnet18: Disk quota exceeded"):
        weights.fetch("resnet18")
