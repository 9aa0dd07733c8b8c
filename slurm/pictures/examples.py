"""Labelled images from a folder or a named data set, streamed through tf.data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pictures import depth, folders, images
from pictures.folders.survey import shown_path
from slurmfit import devices
from tfhpc import data
from tfhpc.errors import UserError


@dataclass
class Examples:
    """Images that are read only when a batch needs them."""

    sources: Sequence[str | np.ndarray]  # paths, or small images that are in memory already
    labels: np.ndarray
    names: Sequence[str]
    scale: depth.Scale = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def pixels(self, rows: np.ndarray, size: int) -> np.ndarray:
        """Return these rows as uint8 pixels, shaped (rows, size, size, 3)."""
        return np.stack([self._read(self.sources[row], size) for row in rows])

    def sample(self, limit: int, seed: int) -> "Examples":
        """Return at most `limit` images, taken from the classes in turn."""
        shuffled = np.random.default_rng(seed).permutation(len(self))
        place_in_class = np.empty(len(self), dtype=int)
        for label in np.unique(self.labels):
            its_rows = shuffled[self.labels[shuffled] == label]
            place_in_class[its_rows] = np.arange(len(its_rows))
        rows = np.sort(np.argsort(place_in_class, kind="stable")[:limit])

        sources = [self.sources[row] for row in rows]
        names = [self.names[row] for row in rows]
        return Examples(sources, self.labels[rows], names, self.scale)

    def _read(self, source: str | np.ndarray, size: int) -> np.ndarray:
        if not isinstance(source, np.ndarray):
            return images.read_again(source, size, self.scale)
        is_grey = source.shape[2] == 1
        picture = Image.fromarray(source[..., 0] if is_grey else source)
        return np.asarray(images.square(picture, size).convert("RGB"))


@dataclass
class Task:
    """The classes to tell apart, and the images to learn and to score that on."""

    classes: list[str]
    splits: dict[str, Examples]  # "train" and "test", and perhaps "validation"
    skipped: list[dict[str, str]] = field(default_factory=list)


def load(source: str, seed: int) -> Task:
    """Load a folder of images, or anything that `tfhpc.data.load` takes."""
    if _means_arrays(source):
        return _load_arrays(source)
    return _load_folder(str(Path(source).expanduser()), seed)


def _means_arrays(source: str) -> bool:
    if source in data.NAMES and data.is_staged(source):
        return True
    path = Path(source).expanduser()
    if not path.exists():
        return True  # data.load then lists the names that it knows
    has_subfolders = any(path.glob("[!.]*/"))
    return path.suffix == ".npz" or (any(path.glob("*.npz")) and not has_subfolders)


def _load_arrays(source: str) -> Task:
    splits = {}
    for split, (pixels, labels) in zip(("train", "test"), data.load(source), strict=True):
        if pixels.shape[-1] > 4:
            raise UserError(f"The images in {source} must be grey or RGB, with channels last.")
        names = [f"{split}[{row}]" for row in range(len(labels))]
        splits[split] = Examples(list(pixels), labels, names)
    return Task(data.class_names(source), splits)


def _load_folder(top: str, seed: int) -> Task:
    folder = folders.scan(top, seed)
    splits = {}
    for split in folder.splits:
        paths = folder.paths(split)
        names = [shown_path(path, top) for path in paths]
        splits[split] = Examples(paths, folder.labels(split), names, folder.scale)
    return Task(folder.classes, splits, folder.skipped)


def batches(
    load_rows: Callable[[np.ndarray], np.ndarray],
    labels: np.ndarray,
    batch_size: int,
    shuffle: bool = False,
) -> Any:
    """Return a pipeline that shuffles row numbers, which are small, and loads rows afterwards."""
    import tensorflow as tf

    from training.pipelines import without_tuner

    first = load_rows(np.arange(1))

    def load_batch(rows: Any, batch_labels: Any) -> tuple[Any, Any]:
        values = tf.numpy_function(load_rows, [rows], first.dtype)
        return tf.ensure_shape(values, (None, *first.shape[1:])), batch_labels

    rows = tf.data.Dataset.from_tensor_slices((np.arange(len(labels)), labels))
    if shuffle:
        rows = rows.shuffle(len(labels))
    # Fixed numbers, where AUTOTUNE would let the buffers grow over a long run.
    loaded = rows.batch(batch_size).map(load_batch, num_parallel_calls=devices.cores())
    return without_tuner(loaded.prefetch(2))
