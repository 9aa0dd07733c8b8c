"""One rule for holding out a validation set (Episode 2)."""

from typing import Any

import numpy as np

from .masks import unmasked
from .messages import Refused


def split(labels: Any, fraction: float = 0.1, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the row numbers to train on, and those to hold out, each in ascending order.

    `fraction` of the rows are held out, rounded down. If the labels are classes, as numbers, names
    or one-hot rows, every class gives the same share, and keeps at least one row to train on.
    Otherwise the rows are drawn at random. You can also give the number of rows as `labels`.
    """
    if not 0 < fraction < 1:
        raise Refused(f"The fraction to hold out must be between 0 and 1, not {fraction}.")
    labels = _one_label_a_row(labels)
    generator = np.random.default_rng(seed)
    shuffled = generator.permutation(len(labels))
    picked = _evenly_spaced(len(labels), fraction)
    if not picked.any():
        raise Refused(f"{len(labels)} examples are too few to hold out a validation set.")

    # Lay the rows out class by class. Picking at even distances then takes each class's share.
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rows = shuffled[np.argsort(classes[shuffled], kind="stable")]
    starts = np.cumsum(sizes) - sizes

    # A class that was picked whole gets its first row back.
    held = picked.copy()
    picks_in_class = np.bincount(classes[rows[picked]], minlength=len(sizes))
    held[starts[picks_in_class == sizes]] = False

    shortfall = picked.sum() - held.sum()
    if shortfall > 0:
        spare = _spare_positions(held, classes[rows])
        if len(spare) >= shortfall and _look_like_classes(labels, len(sizes)):
            held[generator.choice(spare, shortfall, replace=False)] = True
        else:
            rows, held = shuffled, picked
    return np.sort(rows[~held]), np.sort(rows[held])


def _one_label_a_row(labels: Any) -> np.ndarray:
    """Return one sortable label for each row. Where there are no classes, all are the same."""
    if isinstance(labels, list | tuple):
        labels = np.ma.array(labels)  # which keeps the masks of the items
    array = unmasked(np.asanyarray(labels))

    if array.ndim == 0:
        if array.dtype.kind not in "iu" or array < 0:
            raise Refused("split needs one array of labels, or the number of rows.")
        return np.zeros(int(array))

    if array.size == len(array):
        array = array.reshape(len(array))
        # A column of a table may mix text with None or NaN, which cannot be sorted together.
        return _sortable(array) if array.dtype == object else array

    is_one_hot = array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all()
    if is_one_hot:
        return array.argmax(axis=1)
    return np.zeros(len(array))  # each row has several targets, or a whole image of them


def _sortable(objects: np.ndarray) -> np.ndarray:
    """Turn Python objects into numbers if they all are numbers, and otherwise into text."""
    if all(isinstance(value, int | float | np.number) for value in objects):
        return objects.astype(float)
    return np.array([str(value) for value in objects])


def _evenly_spaced(count: int, fraction: float) -> np.ndarray:
    """Mark a fraction of `count` positions, at even distances."""
    # The tiny amount that is added keeps rounding from turning 29 into 28.999...
    picked_so_far = np.floor(np.arange(count + 1) * fraction + 1e-9)
    return np.diff(picked_so_far) > 0


def _spare_positions(held: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the positions that could be held out too, leaving every class a row to train on."""
    training = np.flatnonzero(~held)
    _, first_of_each_class = np.unique(classes[training], return_index=True)
    return np.delete(training, first_of_each_class)


def _look_like_classes(labels: np.ndarray, distinct: int) -> bool:
    """Tell classes from measurements, which have fractions or seldom repeat."""
    if labels.dtype.kind in "SU":
        return True
    if labels.dtype.kind == "f":
        finite = labels[np.isfinite(labels)]
        if (finite % 1 != 0).any():
            return False
    return distinct <= len(labels) / 2
