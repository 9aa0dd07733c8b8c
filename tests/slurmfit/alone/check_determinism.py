"""Determinism is on only where it makes resuming exact, and gives way to what cannot have it."""

import threading

import keras
import numpy as np
import pytest
import tensorflow as tf
from cases import at_step
from keras import layers

import slurmfit
from slurmfit import determinism

X = np.random.default_rng(0).normal(size=(32, 4, 4, 1)).astype("float32")
Y = X.sum(axis=(1, 2))


def network(*middle, **options):
    first = [keras.Input((4, 4, 1)), layers.Conv2D(2, 1)]
    model = keras.Sequential([*first, *middle, layers.Flatten(), layers.Dense(1)])
    model.compile("sgd", "mse", **options)
    return model


def batches(seed=0):
    return tf.data.Dataset.from_tensor_slices((X, Y)).shuffle(32, seed).batch(8)


def arrays():
    return {"x": X, "y": Y, "batch_size": 8}


@pytest.mark.parametrize(
    ("data", "wanted", "expected"),
    [
        (arrays, None, True),
        (lambda: {"x": batches}, None, True),
        (lambda: {"x": batches()}, None, False),
        (lambda: {"x": batches()}, True, True),
        (arrays, False, False),
    ],
)
def test_when_it_is_on(tmp_path, data, wanted, expected):
    seen = set()
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: seen.add(determinism.is_on())
    )
    with slurmfit.Run(tmp_path, deterministic=wanted) as run:
        assert determinism.is_on() == bool(wanted), "`compile` would turn XLA off"
        run.fit(network(), **data(), verbose=0, callbacks=[watch])
    assert seen == {expected} and not determinism.is_on()


def test_a_python_function_in_a_dataset_still_runs_in_parallel(tmp_path):
    two_at_once, is_training = threading.Barrier(2, timeout=60), threading.Event()

    def meet(values):
        if is_training.is_set():
            two_at_once.wait()  # This raises if the calls come one after the other.
        return values

    def read(x, y):
        return tf.ensure_shape(tf.numpy_function(meet, [x], tf.float32), x.shape), y

    begin = keras.callbacks.LambdaCallback(on_train_begin=lambda logs: is_training.set())
    with slurmfit.Run(tmp_path) as run:
        model = network()
        run.fit(model, batches().map(read, num_parallel_calls=2), verbose=0, callbacks=[begin])
    assert int(model.optimizer.iterations) == 4


class Clock(layers.Layer):
    """TensorFlow refuses this on a CPU, as it refuses CategoryEncoding's counting on a GPU."""

    def call(self, x):
        return x + 0 * tf.cast(tf.timestamp(), x.dtype)

    def compute_output_shape(self, shape):
        return shape


@pytest.mark.parametrize("replicas", [1, 2])
def test_an_operation_that_refuses_it_trains_and_resumes_without(tmp_path, capsys, replicas):
    def train(step=None):
        with slurmfit.Run(tmp_path, replicas=replicas) as run:
            model = network(Clock())
            run.fit(model, **arrays(), epochs=2, verbose=0, callbacks=[at_step(step)])
            return run.evaluate(model, X, Y)["loss"]

    with pytest.raises(SystemExit, match="75"):
        train(6)
    assert np.isfinite(train()) and "cannot run deterministically" in capsys.readouterr().out


def test_it_is_never_given_up_if_it_was_asked_for(tmp_path):
    refused = pytest.raises(slurmfit.Refused, match="deterministic=False")
    with refused, slurmfit.Run(tmp_path, deterministic=True) as run:
        run.fit(network(Clock()), **arrays(), verbose=0)


@pytest.mark.parametrize(("middle", "keeps_xla"), [(layers.ReLU, True), (layers.MaxPool2D, False)])
def test_xla_stays_on_unless_it_refuses(tmp_path, middle, keeps_xla):
    def train(out, step=None):
        with slurmfit.Run(out) as run:
            model = network(middle(), jit_compile=True)
            run.fit(model, **arrays(), epochs=2, verbose=0, callbacks=[at_step(step)])
            assert model.jit_compile == keeps_xla and int(model.optimizer.iterations) == 8
            return model.get_weights()[0].tobytes()

    with pytest.raises(SystemExit, match="75"):
        train(tmp_path / "a", 6)
    assert train(tmp_path / "a") == train(tmp_path / "b")
