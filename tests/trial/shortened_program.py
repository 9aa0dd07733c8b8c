"""Trainings that would each take hours. A trial must reach the last line."""

import itertools
import time

import keras
import numpy as np
import tensorflow as tf
import tf_keras

import slurmfit

EPOCHS = 1000
x = np.ones((200_000, 2), "float32")
y = np.ones((200_000, 1), "float32")


def new_model(library=keras):
    model = library.Sequential([library.Input((2,)), library.layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


class Slow(keras.utils.PyDataset):
    epochs_ended = 0

    def __len__(self):
        return 10_000

    def __getitem__(self, index):
        time.sleep(0.01)
        return x[:2], y[:2]

    def on_epoch_end(self):
        self.epochs_ended += 1


class Observer(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        assert not self.model.stop_training
        assert "val_loss" in logs


slow = Slow()
callbacks = [Observer(), keras.callbacks.ModelCheckpoint("best.keras", save_best_only=True)]
history = new_model().fit(
    slow, validation_data=Slow(), epochs=EPOCHS, callbacks=callbacks, verbose=0
)
assert len(history.history["val_loss"]) == len(history.epoch) == EPOCHS
assert slow.epochs_ended
keras.models.load_model("best.keras").evaluate(Slow(), verbose=0)

stopping = keras.callbacks.EarlyStopping("loss", min_delta=1e9, patience=1)
history = new_model().fit(x, y, 1, epochs=EPOCHS, callbacks=[stopping], verbose=0)
assert len(history.epoch) == 2

dataset = tf.data.Dataset.from_tensor_slices((x, y)).batch(1)
new_model().fit(dataset.repeat(), steps_per_epoch=10**6, epochs=EPOCHS, verbose=0)
generator = ((x[:2], y[:2]) for _ in itertools.count())
new_model().fit(generator, steps_per_epoch=10**6, epochs=EPOCHS, verbose=0)

history = new_model(tf_keras).fit(dataset, validation_data=dataset, epochs=EPOCHS, verbose=0)
assert len(history.history["val_loss"]) == EPOCHS

with slurmfit.Run("run") as run:
    model = new_model()
    run.fit(model, x, y, batch_size=1, epochs=EPOCHS, validation_split=0.5, verbose=0)
    run.finish(model)
print("The last line.")
