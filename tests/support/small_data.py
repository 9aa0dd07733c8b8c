"""A few hundred real images, for tests that start a training program."""

import numpy as np

from tfhpc import data


def write_small_data(path, count=330, pixels=slice(None)):
    (x_train, y_train), (x_test, y_test) = data.load("fashion-sample")
    train = {"x_train": x_train[:count, pixels, pixels], "y_train": y_train[:count]}
    np.savez(path, **train, x_test=x_test[:100, pixels, pixels], y_test=y_test[:100])
    return path
