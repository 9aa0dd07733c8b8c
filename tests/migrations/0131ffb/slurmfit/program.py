"""The program that wrote the folders beside it, when run with the slurmfit of commit 0131ffb.

Only the newest checkpoint of each is kept. `resumable` was written by that commit's resumable.py.
"""

import signal

import keras
import numpy as np

import slurmfit


class Warn(keras.callbacks.Callback):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def on_train_batch_end(self, batch, logs=None):
        if int(self.model.optimizer.iterations.numpy()) == self.step:
            signal.raise_signal(signal.SIGUSR1)


def train(out, stop_at=None, epochs=4, rate=0.01, activation="relu", shift=0, precision=None):
    x = np.random.RandomState(0).randint(-8, 8, size=(48, 3)) / 4
    y = x.sum(axis=1) + shift
    with slurmfit.Run(out, 3, {"width": 4}, precision=precision) as run:
        hidden = [keras.layers.Dense(4, activation), keras.layers.Dropout(0.2)]
        model = keras.Sequential([keras.Input((3,)), *hidden, keras.layers.Dense(1)])
        model.compile(keras.optimizers.Adam(rate), "mse", metrics=["mae"])
        slower = keras.callbacks.ReduceLROnPlateau(patience=2, min_delta=100)
        history = run.fit(model, x, y, 8, epochs, 0, [slower, Warn(stop_at)], validation_split=0.25)
        run.finish(model, mae=run.evaluate(model, x, y)["mae"], history=history.history)
    return run


if __name__ == "__main__":
    train("finished")
    for folder, precision in {"stopped": None, "float16": "mixed_float16"}.items():
        try:
            train(folder, stop_at=7, precision=precision)
        except SystemExit as stop:
            assert stop.code == 75
