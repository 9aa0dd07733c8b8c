"""The public data sets: where they come from, their checksums and how to read their archives."""

import gzip
import pickle
import struct
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]
KEYS = ("x_train", "y_train", "x_test", "y_test")


@dataclass(frozen=True)
class Download:
    """One file of a data set, as its makers publish it."""

    url: str
    sha256: str
    # Mirrors compress the same data differently, so some checksums are of the unzipped bytes.
    hash_unzipped: bool = False

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class DataSet:
    """A data set's files, the function that turns them into the four arrays, and its classes."""

    downloads: tuple[Download, ...]
    read: Callable[[list[Path]], Arrays]
    classes: tuple[str, ...]


def read_idx(paths: list[Path]) -> Arrays:
    """Read four IDX files, which are in the order of KEYS."""
    arrays = {}
    for key, path in zip(KEYS, paths, strict=True):
        content = gzip.decompress(path.read_bytes())
        # The fourth byte counts the axes. The length of each follows, and then the values.
        axes = content[3]
        shape = struct.unpack_from(f">{axes}I", content, offset=4)
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * axes)
        arrays[key] = values.reshape(shape)
    return arrays


def read_npz(paths: list[Path]) -> Arrays:
    with np.load(paths[0]) as archive:
        return {key: archive[key] for key in KEYS}


def read_cifar(paths: list[Path]) -> Arrays:
    """Read CIFAR-10's archive of pickled batches, which store each image as three planes."""
    batches = {}
    with tarfile.open(paths[0]) as archive:
        for member in archive:
            name = Path(member.name).name
            stream = archive.extractfile(member)
            if "_batch" in name and stream:
                # Unpickling is safe only because the archive has passed its checksum.
                batches[name] = pickle.load(stream, encoding="bytes")
    arrays = {}
    for split, prefix in (("train", "data_batch"), ("test", "test_batch")):
        chosen = [batches[name] for name in sorted(batches) if name.startswith(prefix)]
        planes = np.concatenate([batch[b"data"] for batch in chosen]).reshape(-1, 3, 32, 32)
        arrays[f"x_{split}"] = np.ascontiguousarray(planes.transpose(0, 2, 3, 1))
        arrays[f"y_{split}"] = np.concatenate([batch[b"labels"] for batch in chosen])
    return arrays


_KERAS = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
_FASHION_FILES = {
    "train-images-idx3-ubyte.gz":
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1-ubyte.gz":
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3-ubyte.gz":
        "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte.gz":
        "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}  # fmt: skip

DATA_SETS = {
    "fashion-mnist": DataSet(
        tuple(
            Download(_KERAS + name, sha256, hash_unzipped=True)
            for name, sha256 in _FASHION_FILES.items()
        ),
        read_idx,
        ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
         "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    ),
    "mnist": DataSet(
        (Download(_KERAS + "mnist.npz",
                  "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"),),
        read_npz,
        tuple("0123456789"),
    ),
    "cifar10": DataSet(
        (Download("https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz",
                  "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce"),),
        read_cifar,
        ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
    ),
}  # fmt: skip
