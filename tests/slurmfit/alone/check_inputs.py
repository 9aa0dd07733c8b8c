"""A masked array is refused wherever it enters, unless its mask hides nothing."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import slurmfit

X = np.random.default_rng(0).normal(size=(32, 2)).astype("float32")
Y = X.sum(axis=1, keepdims=True)


def with_a_gap(array):
    """As netCDF4 returns it. The gap is in the last batch, after any first look at the data."""
    values = array.copy()
    values[-1] = -999
    return np.ma.masked_equal(values, -999)


def line():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


def generator(y):
    for start in range(0, 32, 8):
        yield X[start : start + 8], y[start : start + 8]


class Rows(keras.utils.PyDataset):
    def __init__(self, y):
        super().__init__()
        self.batches = list(generator(y))

    def __len__(self):
        return len(self.batches)

    def __getitem__(self, index):
        return self.batches[index]


class NetcdfVariable:
    """It is no array itself, and gives a masked one when NumPy asks."""

    shape = Y.shape

    def __array__(self, dtype=None, copy=None):
        return with_a_gap(Y)


def dataset(y):
    return tf.data.Dataset.from_tensor_slices((X, y)).batch(8)


ROUTES = {
    "x": lambda: {"x": with_a_gap(X), "y": Y},
    "y": lambda: {"x": X, "y": with_a_gap(Y)},
    "nested": lambda: {"x": [with_a_gap(X)], "y": Y},
    "weights": lambda: {"x": X, "y": Y, "sample_weight": with_a_gap(np.ones(32))},
    "validation_data": lambda: {"x": X, "y": Y, "validation_data": (X, with_a_gap(Y))},
    "validation_split": lambda: {"x": X, "y": with_a_gap(Y), "validation_split": 0.25},
    "netCDF variable": lambda: {"x": X, "y": NetcdfVariable()},
    "Dataset": lambda: {"x": dataset(with_a_gap(Y))},
    "function": lambda: {"x": lambda seed: dataset(with_a_gap(Y))},
    "generator": lambda: {"x": generator(with_a_gap(Y))},
    "PyDataset": lambda: {"x": Rows(with_a_gap(Y))},
}


@pytest.mark.parametrize("route", ROUTES)
def test_missing_values_are_never_trained_on(tmp_path, route):
    with pytest.raises(slurmfit.Refused, match="masked array"), slurmfit.Run(tmp_path) as run:
        run.fit(line(), verbose=0, **ROUTES[route]())


def test_missing_values_are_never_scored(tmp_path):
    with pytest.raises(slurmfit.Refused, match="masked array"), slurmfit.Run(tmp_path) as run:
        run.evaluate(line(), X, with_a_gap(Y))


def test_a_mask_that_hides_nothing_changes_nothing(tmp_path):
    with slurmfit.Run(tmp_path) as run:
        model = line()
        plain = run.evaluate(model, X, Y, batch_size=8)
        whole = np.ma.masked_equal(Y, -999)
        assert run.evaluate(model, np.ma.array(X), whole, batch_size=8) == plain
        assert run.evaluate(model, dataset(whole)) == plain
    assert tf.convert_to_tensor(with_a_gap(Y))[-1] == -999, "NumPy is as it was, after the run"
