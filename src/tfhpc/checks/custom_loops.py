"""Checks for the episode on custom training loops."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfhpc.checks import NotYet, attempted, require


def check_missing_gradient(slope_gradient: Callable[..., Any]) -> None:
    x, y = np.array([[1, 2, 3], [2, 3, 7]], "float32")
    for slope in (0.5, 3.0):  # at neither does the error equal its gradient
        try:
            gradient = slope_gradient(tf.Variable(slope), tf.constant(x), tf.constant(y))
        except AttributeError as error:
            if error.name != "_id":  # what a tape looks for on the value that it is given
                raise
            raise NotYet(
                "error is a NumPy number, which a tape cannot follow. Use TensorFlow's mean."
            ) from error
        require(
            gradient is not None,
            "the gradient is still None. Is every step from slope to error inside the with"
            " block, and done by TensorFlow instead of NumPy? It stays None until both are true.",
        )
        require(
            not np.allclose(gradient, np.mean((slope * x - y) ** 2)),
            "that is the error itself. Return its gradient, from tape.gradient.",
        )
        require(
            np.allclose(gradient, np.mean(2 * x * (slope * x - y))),
            "there is a gradient now, but not that of the mean squared error. Use tf.reduce_mean.",
        )


def check_pull_back(anchored_loss: Callable[..., Any]) -> None:
    rng = np.random.default_rng(0)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
    model.set_weights([rng.normal(size=(4, 3)), rng.normal(size=3)])
    x, y = tf.constant(rng.normal(size=(5, 4)), "float32"), tf.constant([0, 1, 2, 1, 0])
    # Tensors, because NumPy would take `array - variable` off the tape.
    anchors = [tf.constant(weight - 0.5) for weight in model.get_weights()]
    drift = 15 * 0.5**2

    def measure(strength: float) -> tuple[float, list[Any]]:
        with tf.GradientTape() as tape:
            loss = anchored_loss(model, x, y, anchors, strength)
        attempted(loss)
        require(not isinstance(loss, tuple | list), "return one number: add the two terms up.")
        require(np.shape(loss) == (), "the loss must be one number. Sum each array's distances.")
        require(tf.is_tensor(loss), "return a tensor: NumPy's results are not on the tape.")
        return float(loss), tape.gradient(loss, model.trainable_variables)

    (plain, plain_gradients), (pulled, pulled_gradients) = measure(0.0), measure(2.0)
    task = keras.losses.SparseCategoricalCrossentropy(from_logits=True)(y, model(x))
    require(
        np.isclose(plain, task, rtol=1e-2),
        "with a strength of 0, the result should be the task's loss alone. Start from task,"
        " and multiply only drift by strength.",
    )
    require(
        np.isclose(pulled - plain, 2 * drift, rtol=1e-2),
        "the second term has the wrong value. Square each difference, take the sum (not the"
        " mean) over all the variables, and add strength times that to task.",
    )
    require(
        all(
            before is not None and after is not None and np.allclose(after - before, 2, atol=1e-2)
            for before, after in zip(plain_gradients, pulled_gradients, strict=True)
        ),
        "the value is right, but a term has no gradient, so it would not affect training."
        " Use model.trainable_variables and tf operations, with no NumPy.",
    )
