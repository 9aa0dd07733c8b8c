"""Small models and data that are not the lesson's, and ways to interrupt their training."""

import signal

import keras
import numpy as np
import tensorflow as tf
from keras import layers

ROWS, BATCH = 49, 8  # the last batch has one row


def data(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    x = {"window": rng.normal(size=(rows, 5, 2)), "static": rng.normal(size=(rows, 3))}
    return x, x["window"].sum(axis=(1, 2)) + x["static"][:, 0]


def regression(*middle, optimizer=None, kind=keras.Model, **options):
    window, static = keras.Input((5, 2), name="window"), keras.Input((3,), name="static")
    hidden = layers.Concatenate()([layers.Flatten()(layers.Conv1D(3, 2)(window)), static])
    for layer in middle:
        hidden = layer(hidden)
    model = kind({"window": window, "static": static}, layers.Dense(1)(hidden))
    model.compile(optimizer or keras.optimizers.Adam(0.01), "mse", metrics=["mae"], **options)
    return model


class Noise(layers.Layer):
    def call(self, x, training=False):
        return x + keras.random.normal(tf.shape(x)) if training else x  # with no seed


class HiddenNoise(layers.Layer):
    def call(self, x):
        return x + tf.random.normal(tf.shape(x))


def restless():
    """Everything in it has state that is not a trainable weight."""
    middle = [layers.BatchNormalization(), layers.Dropout(0.3), Noise()]
    return regression(*middle, optimizer=keras.optimizers.AdamW(0.05, use_ema=True))


class Tally(keras.callbacks.Callback):
    """A user's own callback, with a memory."""

    def on_train_begin(self, logs=None):
        self.steps, self.losses, self.epochs = np.zeros(1), {}, []

    def on_train_batch_end(self, batch, logs=None):
        self.steps += batch

    def on_epoch_begin(self, epoch, logs=None):
        self.epochs.append(epoch)

    def on_epoch_end(self, epoch, logs=None):
        self.losses[epoch] = logs["loss"]
        logs["tally"] = float(self.steps[0] + sum(self.losses.values()) + len(self.epochs))


def remembering(out):
    return [
        keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.9),
        keras.callbacks.ReduceLROnPlateau(patience=2, min_delta=100),
        keras.callbacks.EarlyStopping(patience=3, min_delta=100, restore_best_weights=True),
        Tally(),
        keras.callbacks.CSVLogger(out / "log.csv"),
    ]


def at_step(step, action=lambda: signal.raise_signal(signal.SIGUSR1)):
    """A callback that acts when the optimizer has made this many steps."""

    class Interrupt(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            if int(self.model.optimizer.iterations.numpy()) == step:
                action()

    return Interrupt()
