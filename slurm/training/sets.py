"""Training, validation and test sets, drawn by one rule for every program."""

from typing import NamedTuple

import numpy as np

import slurmfit
from tfhpc import data

Examples = tuple[np.ndarray, np.ndarray]  # images and labels


class Sets(NamedTuple):
    train: Examples
    validation: Examples
    test: Examples
    shape: tuple[int, ...]  # of one image
    classes: int


def load(name: str) -> Sets:
    """Load a data set by its name or path, and divide it into the three sets."""
    examples, test = data.load(name)
    return divide(examples, test)


def divide(examples: Examples, test: Examples) -> Sets:
    """Hold out a tenth of each class for validation: the same images, whatever a run's seed."""
    images, labels = examples
    train_rows, validation_rows = slurmfit.split(labels)
    return Sets(
        train=(images[train_rows], labels[train_rows]),
        validation=(images[validation_rows], labels[validation_rows]),
        test=test,
        shape=images.shape[1:],
        classes=count_classes(examples, test),
    )


def count_classes(*sets: Examples) -> int:
    """Count over all the sets, because a rare class may be missing from one of them."""
    return max(int(labels.max()) for _, labels in sets) + 1
