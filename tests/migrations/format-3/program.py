"""The program that wrote the folders beside it, with the first slurmfit that wrote format 3.

That version loaded an HDF5 array whole, and gave the model a Series with one axis.
"""

import signal

import h5py
import keras
import numpy as np
import pandas as pd

import slurmfit


class Warn(keras.callbacks.Callback):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def on_train_batch_end(self, batch, logs=None):
        if int(self.model.optimizer.iterations.numpy()) == self.step:
            signal.raise_signal(signal.SIGUSR1)


def data(changed_row=None):
    """One input of each kind. The HDF5 array is long enough for a fingerprint of three pieces."""
    numbers = np.random.RandomState(0).randint(-8, 8, size=(48, 3)) / 4
    wide = np.tile(numbers[:, :1], 2**17).astype("float32")
    if changed_row is not None:
        wide[changed_row] += 1
    np.save("mapped.npy", numbers)
    file = h5py.File("stored.h5", "w")
    x = {
        "stored": file.create_dataset("x", data=wide),
        "mapped": np.load("mapped.npy", mmap_mode="r"),
        "frame": pd.DataFrame({"a": numbers[:, 0], "b": np.arange(48) % 2}),
    }
    return x, pd.Series(numbers.sum(axis=1)), file


def train(out, stop_at=None, changed_row=None):
    x, y, file = data(changed_row)
    with file, slurmfit.Run(out, 3) as run:
        inputs = {name: keras.Input(array.shape[1:], name=name) for name, array in x.items()}
        parts = [inputs["stored"][:, :1], inputs["mapped"], inputs["frame"]]
        hidden = keras.layers.Dropout(0.2)(keras.layers.Concatenate()(parts))
        model = keras.Model(inputs, keras.layers.Dense(1)(hidden))
        model.compile(keras.optimizers.Adam(0.01), "mse")
        history = run.fit(model, x, y, 8, 3, 0, [Warn(stop_at)])
        run.finish(model, history=history.history)


if __name__ == "__main__":
    train("finished")
    try:
        train("stopped", stop_at=8)
    except SystemExit as stop:
        assert stop.code == 75
