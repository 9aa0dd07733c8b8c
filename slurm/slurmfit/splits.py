"""One rule for holding out a validation set, and for cross-validation (Episodes 2 and 11)."""

from typing import Any

import numpy as np

from .masks import unmasked
from .messages import Refused

Split = tuple[np.ndarray, np.ndarray]  # the row numbers to train on, and those to hold out


def split(labels: Any, fraction: float = 0.1, seed: int = 0) -> Split:
    """Return the row numbers to train on, and those to hold out, each in ascending order.

    `fraction` of the rows are held out, rounded down. If the labels are classes, as numbers, names
    or one-hot rows, every class gives the same share, and keeps at least one row to train on.
    Otherwise the rows are drawn at random. You can also give the number of rows as `labels`.
    """
    _require_fraction(fraction)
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


def split_groups(labels: Any, groups: Any, fraction: float, seed: int) -> Split:
    """Hold out about `fraction` of the rows, so that no group has rows on both sides."""
    _require_fraction(fraction)
    sides = _deal_groups(_classes(labels), groups, [1 - fraction, fraction], seed)
    return np.flatnonzero(sides == 0), np.flatnonzero(sides == 1)


def split_fold(labels: Any, groups: Any, fold: int, folds: int, seed: int) -> Split:
    """Divide the rows into `folds` parts, and hold out part number `fold`, counted from 0."""
    if not isinstance(folds, int | np.integer) or folds < 2:
        raise Refused(f"Cross-validation needs a whole number of folds, from 2 up, not {folds}.")
    if fold not in range(folds):
        raise Refused(f"There is no fold {fold}. The {folds} folds are numbered 0 to {folds - 1}.")
    classes = _classes(labels)
    if len(classes) < folds:
        raise Refused(f"{len(classes)} examples are too few for {folds} folds.")

    if groups is not None:
        sides = _deal_groups(classes, groups, [1 / folds] * folds, seed)
    else:
        # Lay the rows out class by class, and deal them out in turn, as cards are.
        generator = np.random.default_rng(seed)
        shuffled = generator.permutation(len(classes))
        places = generator.permutation(classes.max() + 1)[classes]  # The classes are shuffled too.
        rows = shuffled[np.argsort(places[shuffled], kind="stable")]
        sides = np.empty(len(rows), int)
        sides[rows] = np.arange(len(rows)) % folds
    return np.flatnonzero(sides != fold), np.flatnonzero(sides == fold)


def _deal_groups(classes: np.ndarray, groups: Any, shares: list[float], seed: int) -> np.ndarray:
    """Return a side for each row, so that each side has about its share of every class."""
    members = _members_of_groups(groups, len(classes))
    if len(members) < len(shares):
        raise Refused(f"This split needs {len(shares)} groups or more, and has {len(members)}.")

    # Large groups go first, so that small ones can even out the sides. Chance varies the order.
    sizes = np.array([len(rows) for rows in members])
    chance = np.random.default_rng(seed).uniform(0.5, 1.5, len(members))
    order = np.argsort(-sizes * chance, kind="stable")

    due = np.outer(shares, np.bincount(classes))  # the rows of each class that a side should get
    given = np.zeros_like(due)
    sides = np.empty(len(classes), int)
    for place, group in enumerate(order):
        rows = members[group]
        its_classes, counts = np.unique(classes[rows], return_counts=True)
        # How full each side would be of this group's classes, once it had half of the group.
        fullness = (given[:, its_classes] + counts / 2) / due[:, its_classes]
        costs = (fullness * counts).sum(axis=1)
        is_empty = ~given.any(axis=1)
        if is_empty.sum() == len(order) - place:  # every remaining group is needed for one of them
            costs[~is_empty] = np.inf
        side = np.lexsort([given.sum(axis=1), costs])[0]  # of equally good sides, the smallest
        given[side, its_classes] += counts
        sides[rows] = side
    return sides


def _members_of_groups(groups: Any, count: int) -> list[np.ndarray]:
    """Return the row numbers of each group."""
    names = unmasked(np.asanyarray(groups))
    if names.shape not in ((count,), (count, 1)):
        raise Refused(
            f"`groups` needs one name or number for each of the {count} rows, and has the shape"
            f" {names.shape}."
        )
    names = names.reshape(count)
    if names.dtype == object:
        names = _sortable(names)
    _, numbers, sizes = np.unique(names, return_inverse=True, return_counts=True)
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(sizes)[:-1])


def _classes(labels: Any) -> np.ndarray:
    """Return a class number for each row. Measurements all count as one class."""
    labels = _one_label_a_row(labels)
    distinct, classes = np.unique(labels, return_inverse=True)
    return classes if _look_like_classes(labels, len(distinct)) else np.zeros(len(labels), int)


def _require_fraction(fraction: float) -> None:
    if not 0 < fraction < 1:
        raise Refused(f"The fraction to hold out must be between 0 and 1, not {fraction}.")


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
