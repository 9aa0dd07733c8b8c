"""Checks for the episode on custom training loops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfhpc.checks import NotYet, attempted, require


class _Witness(keras.layers.Layer):
    """Passes its input on, and notes whether it was ever called for training."""

    was_training = False

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        self.was_training |= bool(training)
        return inputs


def _small_model(outputs: int, kind: type[keras.Model] = keras.Model) -> keras.Model:
    """Build a linear model that has the same weights every time."""
    inputs = keras.Input((3,))
    witnessed = _Witness(name="witness")(inputs)
    model = kind(inputs, keras.layers.Dense(outputs)(witnessed))
    random = np.random.default_rng(0)
    model.set_weights([random.normal(size=(3, outputs)), random.normal(size=outputs)])
    return model


def _same_weights(first: keras.Model, second: keras.Model) -> bool:
    pairs = zip(first.get_weights(), second.get_weights(), strict=True)
    return all(np.allclose(one, other, atol=1e-4) for one, other in pairs)


def _require_training_mode(model: keras.Model) -> None:
    require(
        model.get_layer("witness").was_training,
        "call the model with training=True, or layers such as dropout stay switched off.",
    )


@contextmanager
def _trying_a_tape() -> Iterator[None]:
    """Run on the CPU, so that results round alike, and explain a tape that recorded nothing."""
    hint = (
        "the tape found no gradients. Call the model and calculate the loss inside the with "
        "block, with TensorFlow's operations and no NumPy."
    )
    try:
        with tf.device("CPU:0"):
            yield
    except ValueError as error:
        if "No gradients provided" not in str(error):
            raise
        raise NotYet(hint) from error
    except AttributeError as error:
        if error.name != "_id":  # A tape looks for this on the loss, and NumPy's numbers lack it.
            raise
        raise NotYet(hint) from error


def check_own_loop(train_model: Callable[..., Any]) -> None:
    epochs, steps = 2, 3
    random = np.random.default_rng(1)
    x = random.normal(size=(4 * steps, 3)).astype("float32")
    y = random.normal(size=(4 * steps, 1)).astype("float32")
    with _trying_a_tape():
        batches = tf.data.Dataset.from_tensor_slices((x, y)).batch(4)
        model = _small_model(1)
        optimizer = keras.optimizers.SGD(0.1)
        losses = train_model(model, optimizer, batches, epochs)

        reference = _small_model(1)
        reference.compile(keras.optimizers.SGD(0.1), "mse", jit_compile=False)
        history = reference.fit(batches, epochs=epochs, shuffle=False, verbose=0).history

    updates = int(optimizer.iterations.numpy())
    if updates == 0:
        attempted(losses, hint="write the loop, and return the list of losses.")
    require(not model.compiled, "write the loop yourself, without compile() and fit().")
    require(updates, "the optimizer that you were given is never used. Call optimizer.apply().")
    require(
        updates == epochs * steps,
        f"{epochs} epochs of {steps} batches need {epochs * steps} updates, and your loop made "
        f"{updates}. Is optimizer.apply() inside both loops, and return after them?",
    )
    _require_training_mode(model)
    require(
        _same_weights(model, reference),
        "the weights differ from those that fit gives. Is the loss the mean squared error?",
    )
    require(
        isinstance(losses, list | tuple | np.ndarray) and np.shape(losses) == (epochs,),
        "the training is right. Now return a list with one number for each epoch.",
    )
    require(
        np.allclose(losses, history["loss"], rtol=1e-3),
        "the training is right, but each number must be the mean loss of one epoch's batches. "
        "Start an empty list of losses in each epoch.",
    )


def _after_one_step(x: tf.Tensor, y: tf.Tensor, strength: float) -> keras.Model:
    """Return the small model after a step whose loss has this much of the squared logits."""
    model = _small_model(4)
    with tf.GradientTape() as tape:
        logits = model(x)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)(y, logits)
        loss += strength * tf.reduce_mean(logits**2)
    gradients = tape.gradient(loss, model.trainable_variables)
    keras.optimizers.SGD(0.1).apply(gradients, model.trainable_variables)
    return model


def check_own_train_step(kind: type[keras.Model]) -> None:
    with _trying_a_tape():
        x = tf.constant(np.random.default_rng(1).normal(size=(5, 3)), "float32")
        y = tf.constant([0, 1, 2, 3, 0])
        model = _small_model(4, kind)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(keras.optimizers.SGD(0.1), loss, metrics=["accuracy"], jit_compile=False)
        logs = model.train_step((x, y))

        if _same_weights(model, _small_model(4)):
            attempted(logs, hint="write the step, and return the metrics.")
            raise NotYet("the weights do not change. Call self.optimizer.apply().")
        _require_training_mode(model)
        require(
            not _same_weights(model, _after_one_step(x, y, strength=0)),
            "the squared logits have no effect on training. Add their term to the loss inside the "
            "tape, with tf.reduce_mean and no NumPy.",
        )
        require(
            _same_weights(model, _after_one_step(x, y, strength=0.1)),
            "the loss is not the one that the task asks for. Add 0.1 times the mean, not the sum, "
            "of logits**2 to the result of self.compute_loss().",
        )
        require(
            isinstance(logs, dict) and "accuracy" in logs,
            "the training is right. Now return self.compute_metrics(x, y, logits).",
        )
        history = model.fit(x, y, verbose=0).history
    require(
        history.get("loss", [0])[0] > 0,
        'fit would print a loss of zero. Call update_state(loss) on the metric named "loss".',
    )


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
