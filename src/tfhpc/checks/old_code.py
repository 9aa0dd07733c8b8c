"""Checks for the episode on Keras 2."""

import contextlib
import io
from collections.abc import Callable

import numpy as np

from tfhpc.checks import NotYet, ToDo, attempted, require
from tfhpc.paths import ROOT

OLD = ROOT / "recorded" / "keras2"
_NAME_THE_METRICS = 'give compile its metrics by name, as metrics=["accuracy"].'


def check_port_training(train: Callable) -> None:
    import keras

    model = keras.Sequential(
        [keras.Input((28, 28, 1)), keras.layers.Flatten(), keras.layers.Dense(10, "softmax")]
    )
    images = np.zeros((384, 28, 28, 1), "float32")
    labels = np.arange(384) % 10
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            train(model, images, labels, 2)
    except (AttributeError, ValueError, TypeError) as error:
        require("fit_generator" not in str(error), "Keras 3 has no fit_generator. Use fit.")
        require("'lr'" not in str(error), "in Keras 3, lr is called learning_rate.")
        # The third argument of compile is now loss_weights, which cannot be text.
        require("dtype='string'" not in str(error), _NAME_THE_METRICS)
        raise
    if not model.compiled:
        raise ToDo("compile the model, and then call fit.")
    optimizer = model.optimizer
    require(
        isinstance(optimizer, keras.optimizers.Adam)
        and np.isclose(float(optimizer.learning_rate), 0.01),
        "the old script used Adam with a learning rate of 0.01.",
    )
    require("sparse" in str(model.loss).lower(), "keep the loss sparse_categorical_crossentropy.")
    require(int(optimizer.iterations) > 0, "the model is compiled, but never trained. Call fit.")
    history = model.history.history
    require(any("accuracy" in name for name in history), _NAME_THE_METRICS)
    require(len(history["loss"]) == 2, "give fit the number of epochs that train was given.")
    require(
        int(optimizer.iterations) == 6,
        "the old generator made batches of 128 images. Give fit that batch_size.",
    )


def check_faithful_port(port: Callable) -> None:
    import tensorflow as tf

    with np.load(OLD / "reference.npz") as reference, tf.device("CPU:0"):
        attempted(model := port(), hint="return the model.")
        try:
            model.load_weights(OLD / "garments.h5")
        except ValueError:
            raise NotYet("the old weights do not fit. Keep the layers that have weights.") from None
        images, old = reference["images"].astype("float32"), reference["outputs"]
        gap, if_divided = (
            np.abs(model(x, training=False) - old).max() for x in (images, images / 255)
        )
    require(
        gap <= if_divided,
        "the old model got pixels from 0 to 1. Divide by 255 in the model, with a Rescaling layer.",
    )
    require(
        gap < 1e-4,
        f"its probabilities differ from the old ones by up to {gap:.3f}. The pixels need dividing "
        "once, and both LeakyReLU layers need the old slope.",
    )
