"""Fingerprints of data show any one changed label, and forgive another processor's rounding."""

import numpy as np
import pytest

from slurmfit import fingerprints


def difference(before, now):
    both = [fingerprints.of_array([array], list(array.shape)) for array in (before, now)]
    return fingerprints.explain(*(each[fingerprints.ARRAY] for each in both))


@pytest.mark.parametrize("rows", [7, 4000, 300_000])
def test_one_label_shows_and_rounding_does_not(rows):
    chance = np.random.default_rng(rows)
    labels = chance.normal(20, 5, rows).astype("float32")
    labels[3] = np.nan
    for _ in range(10):
        rounded = np.nextafter(labels, chance.choice([-np.inf, np.inf], rows).astype("float32"))
        assert difference(labels, rounded) == ""
        rounded[chance.integers(4, rows)] += 0.01
        assert difference(labels, rounded)
    assert difference(labels, np.nan_to_num(labels))


@pytest.mark.parametrize("dtype", ["int64", "float32", "bool", "U5", object])
def test_two_labels_that_swap_show(dtype):
    labels = np.arange(1024) % 3 == 0
    swapped = labels.copy()
    swapped[[0, 256]] = labels[[256, 0]]
    assert difference(labels.astype(dtype), swapped.astype(dtype))
    assert not difference(labels.astype(dtype), labels.astype(dtype))


def test_a_pipelines_order_does_not_count_but_which_row_has_which_label_does():
    def of_rows(x, y, processor="one"):
        sums = fingerprints.RowSums()
        sums.add([x, y])
        readings = {"all": {"examples": sums.summary()}}
        return {"shape": [], "readings": readings, "processor": processor}

    x = np.random.default_rng(0).normal(size=(500, 4)).astype("float32")
    y = np.arange(500) % 2
    first = of_rows(x, y)
    assert not fingerprints.explain(first, of_rows(x[::-1], y[::-1]))
    assert fingerprints.explain(first, of_rows(x, y[::-1]))
    assert not fingerprints.explain(first, of_rows(np.nextafter(x, 9), y, "another"))
    assert fingerprints.explain(first, of_rows(x * 1.001, y, "another"))
