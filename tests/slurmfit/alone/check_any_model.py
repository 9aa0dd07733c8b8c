"""Models that wrap other models train, resume and are kept, as their authors write them."""

import json
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import slurmfit

X = np.random.default_rng(0).normal(size=(32, 3)).astype("float32")
Y = X.sum(axis=1, keepdims=True)


def small(inputs, outputs):
    return keras.Sequential([keras.Input((inputs,)), layers.Dense(4), layers.Dense(outputs)])


class Gan(keras.Model):
    """It has no `call` and no `get_config`, and keeps its optimizers in a dict."""

    def __init__(self, generator, critic):
        super().__init__()
        self.generator, self.critic = generator, critic
        self.seeds = keras.random.SeedGenerator(1)
        self.gap = keras.metrics.Mean(name="gap")

    @property
    def metrics(self):
        return [self.gap]

    def compile(self):
        super().compile()
        self.both = {"generator": keras.optimizers.Adam(), "critic": keras.optimizers.Adam()}

    def train_step(self, real):
        noise = keras.random.normal((tf.shape(real)[0], 2), seed=self.seeds)
        for sign, name in [(1, "critic"), (-1, "generator")]:
            with tf.GradientTape() as tape:
                gap = tf.reduce_mean(self.critic(self.generator(noise)) - self.critic(real))
                loss = sign * gap
            weights = getattr(self, name).trainable_weights
            self.both[name].apply(tape.gradient(loss, weights), weights)
        self.gap.update_state(gap)
        return {"gap": self.gap.result()}


class Vae(keras.Model):
    """Its encoder has no weights until the first step."""

    def __init__(self, encoder, decoder):
        super().__init__()
        self.encoder, self.decoder = encoder, decoder
        self.error = keras.metrics.Mean(name="error")

    def train_step(self, x):
        with tf.GradientTape() as tape:
            mean = self.encoder(x)
            sample = mean + keras.random.normal(tf.shape(mean))
            loss = tf.reduce_mean((self.decoder(sample) - x) ** 2) + tf.reduce_mean(mean**2)
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        self.error.update_state(loss)
        return {"error": self.error.result()}


class Distiller(keras.Model):
    def __init__(self, student, teacher):
        super().__init__()
        self.student, self.teacher = student, teacher
        teacher.trainable = False

    def call(self, x):
        return self.student(x)

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
        return keras.losses.MeanSquaredError()(self.teacher(x), y_pred)


def build(kind):
    if kind == "generator":
        model = Gan(small(2, 3), small(3, 1))
        model.compile()
    elif kind == "decoder":
        model = Vae(keras.Sequential([layers.Dense(2)]), small(2, 3))
        model.compile("adam")
    else:
        model = Distiller(small(3, 1), small(3, 1))
        model.compile("adam")
    return model


def train(out, part, replicas=1, epochs=2, stop=False):
    def warn(step, logs):
        if stop and step == 1:
            signal.raise_signal(signal.SIGUSR1)

    with slurmfit.Run(out, replicas=replicas) as run:
        model = build(part)
        callbacks = [keras.callbacks.LambdaCallback(on_train_batch_end=warn)]
        run.fit(model, X, Y if part == "student" else None, 8, epochs, 0, callbacks)
        run.finish(model, counts={np.int64(1): 2}, score=tf.constant(0.5))
        return model


def same_weights(one, other):
    pairs = list(zip(one.get_weights(), other.get_weights(), strict=True))
    return bool(pairs) and all(np.array_equal(*pair) for pair in pairs)


@pytest.mark.parametrize(
    ("part", "replicas"), [("generator", 1), ("generator", 2), ("decoder", 2), ("student", 2)]
)
def test_it_resumes_exactly_and_its_weights_and_results_are_kept(tmp_path, capsys, part, replicas):
    with pytest.raises(SystemExit, match="75"):
        train(tmp_path / "a", part, replicas, stop=True)
    assert f"model.{part}.keras" in capsys.readouterr().out, "it says so before it trains"
    resumed = train(tmp_path / "a", part, replicas)
    assert same_weights(resumed, train(tmp_path / "b", part, replicas))

    result = json.loads((tmp_path / "a/result.json").read_text())
    assert (result["counts"], result["score"]) == ({"1": 2}, 0.5)
    assert sorted(result["model_files"]) == sorted(path.name for path in tmp_path.glob("a/model*"))
    loaded = keras.saving.load_model(tmp_path / f"a/model.{part}.keras")
    assert same_weights(loaded, getattr(resumed, part))


def test_the_weights_load_and_more_epochs_keep_the_earlier_ones(tmp_path):
    first = train(tmp_path, "generator", epochs=1)
    second = train(tmp_path, "generator", epochs=2)
    for folder, trained in [(tmp_path / "earlier-1", first), (tmp_path, second)]:
        model = build("generator")
        model.built = True
        model.load_weights(folder / "model.weights.h5")
        assert same_weights(model.generator, trained.generator)
    assert not same_weights(first, second)


@pytest.mark.parametrize(
    ("part", "options", "fix"),
    [
        ("generator", {"callbacks": [keras.callbacks.ModelCheckpoint("m.keras")]}, "weights_only"),
        ("generator", {"validation_data": (X,), "validation_freq": 9}, "its own test_step"),
        ("student", {"y": Y, "validation_data": (X[:, :2], Y)}, "form of the training data"),
    ],
)
def test_what_would_fail_later_is_found_in_the_first_step(tmp_path, part, options, fix):
    steps = []
    counter = keras.callbacks.LambdaCallback(on_train_batch_end=lambda step, logs: steps.append(0))
    with pytest.raises(slurmfit.Refused, match=fix), slurmfit.Run(tmp_path) as run:
        run.fit(build(part), X, batch_size=8, epochs=9, **{"callbacks": [counter]} | options)
    assert len(steps) <= 1


class OwnStep(keras.Sequential):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self(x) - y) ** 2)
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return {"loss": loss}


def test_metrics_that_only_validation_creates_are_resumed(tmp_path):
    for epochs in (1, 2):
        with slurmfit.Run(tmp_path) as run:
            model = OwnStep([keras.Input((3,)), layers.Dense(1)])
            model.compile("sgd", "mse", metrics=["mae"])
            history = run.fit(model, X, Y, 8, epochs, 0, validation_data=(X, Y))
    assert run.resumed_after == 1 and len(history.history["val_mae"]) == 2
