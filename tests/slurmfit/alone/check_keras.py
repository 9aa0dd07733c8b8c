"""`run.fit` trains as `model.fit` does, and each of Keras's traps is cured, refused or named."""

import cases
import keras
import numpy as np
import pytest
import tensorflow as tf
from cases import BATCH, data, regression
from keras import layers

import slurmfit


def two_outputs():
    inputs = [keras.Input((5, 2)), keras.Input((3,))]
    hidden = layers.Concatenate()([layers.Flatten()(inputs[0]), inputs[1]])
    model = keras.Model(inputs, [layers.Dense(n, name=f"out{n}")(hidden) for n in (1, 2)])
    model.compile(keras.optimizers.AdamW(0.01, use_ema=True), ["mse", "mae"])
    x, y = data(60)
    options = {"sample_weight": np.linspace(0, 2, 60), "validation_split": 0.2}
    return model, [x["window"], x["static"]], [y, x["static"][:, 1:]], options


def classifier():
    model = keras.Sequential([layers.Dense(2, "softmax")])  # not built yet
    model.compile("sgd", "sparse_categorical_crossentropy", metrics=["accuracy"])
    x, y = data(48)[0]["static"], (data(48)[1] > 0).astype(int)
    options = {"class_weight": {0: 1.0, 1: 4.0}, "validation_data": (x, y), "validation_freq": 2}
    return model, x, y, options


@pytest.mark.parametrize("case", [two_outputs, classifier])
def test_equals_plain_fit_on_one_replica_and_on_two(tmp_path, case):
    def train(fit):
        model, x, y, options = case()
        if not model.built:
            keras.utils.set_random_seed(0)
        history = fit(model, x, y, BATCH, epochs=2, verbose=0, shuffle=False, **options)
        return np.concatenate([w.ravel() for w in model.get_weights()]), history.history

    keras.utils.set_random_seed(0)
    weights, curves = train(lambda model, *arguments, **options: model.fit(*arguments, **options))
    for replicas in (1, 2):
        with slurmfit.Run(tmp_path / str(replicas), replicas=replicas) as run:
            our_weights, our_curves = train(run.fit)
        np.testing.assert_allclose(our_weights, weights, atol=1e-4)
        assert our_curves.keys() == curves.keys()
        for name in ("loss", "val_loss"):
            np.testing.assert_allclose(our_curves[name], curves[name], rtol=1e-4)


def test_several_steps_at_once_resume_exactly(tmp_path):
    def train(out, step=None):
        with slurmfit.Run(out) as run:
            model = regression(steps_per_execution=3)
            run.fit(model, *data(), BATCH, 2, 0, [cases.at_step(step)])
            return int(model.optimizer.iterations), model.get_weights()[0].tobytes()

    with pytest.raises(SystemExit, match="75"):
        train(tmp_path / "a", 10)
    assert train(tmp_path / "a") == (14, train(tmp_path / "b")[1])


def test_text_and_booleans_and_a_last_batch_of_one_row(tmp_path, capsys):
    x = {"word": np.array(["a", "b"] * 8 + ["a"]), "flag": np.arange(17)[:, None] % 3 == 0}
    with slurmfit.Run(tmp_path, replicas=2) as run:
        inputs = {"word": keras.Input((), dtype="string"), "flag": keras.Input((1,), dtype="bool")}
        word = layers.Embedding(3, 2)(layers.StringLookup(vocabulary=["a", "b"])(inputs["word"]))
        both = layers.Concatenate()([word, keras.ops.cast(inputs["flag"], "float32")])
        model = keras.Model(inputs, layers.Dense(1)(both))
        model.compile("sgd", "mse")
        losses = run.fit(model, x, np.ones(17), BATCH, 2).history["loss"]
        assert run.evaluate(model, x, np.ones(17))["loss"] < losses[0]
    assert "1 of 17 rows sit out" in capsys.readouterr().out


def test_replicas_drop_different_units_and_share_their_statistics(tmp_path, capsys):
    with slurmfit.Run(tmp_path, replicas=2) as run:
        norm, dropout = layers.BatchNormalization(), layers.Dropout(0.5)
        run.fit(regression(norm, dropout), *data(), BATCH, verbose=0)
        step = tf.function(
            lambda: run.strategy.run(lambda: dropout(tf.ones((8, 15)), training=True))
        )
        first, second = run.strategy.experimental_local_results(step())
        assert (first.numpy() != second.numpy()).any()
        first, second = run.strategy.experimental_local_results(norm.moving_mean.value)
        assert (first.numpy() == second.numpy()).all() and first.numpy().any()
    assert "synchronized=True" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("build", "replicas", "said"),
    [
        (lambda: regression(cases.HiddenNoise()), 1, "draws from tf.random"),
        (lambda: regression(optimizer=keras.optimizers.SGD(global_clipnorm=1)), 2, "clips each"),
        (lambda: regression(layers.Dropout(0.1)), 1, None),
    ],
)
def test_what_cannot_be_cured_is_said_once(tmp_path, capsys, build, replicas, said):
    with slurmfit.Run(tmp_path, replicas=replicas) as run:
        run.fit(build(), *data(48), BATCH, 2, verbose=0)
    notes = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Note:")]
    assert [said in line for line in notes] == [True] * bool(said)


def accumulating():
    return regression(optimizer=keras.optimizers.SGD(gradient_accumulation_steps=2))


@pytest.mark.parametrize(
    ("build", "options", "cause"),
    [
        (lambda: regression(steps_per_execution=2), {}, "steps_per_execution on 2 replicas"),
        (accumulating, {}, "gradient_accumulation_steps on 2 replicas"),
        (regression, {"batch_size": 7}, "Try a batch size of 8"),
        (regression, {"y": np.ones(3)}, "equally many rows"),
        (regression, {"callbacks": [keras.callbacks.BackupAndRestore("x")]}, "does the resuming"),
        (regression, {"x": lambda seed: [], "y": None}, "must return a batched"),
        (regression, {"y": np.full(49, np.nan)}, "The loss is nan"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, build, options, cause):
    x, y = data()
    with pytest.raises(slurmfit.Refused, match=cause), slurmfit.Run(tmp_path, replicas=2) as run:
        run.fit(build(), **{"x": x, "y": y, "verbose": 0} | options)


def test_a_keras_that_miscounts_replicas_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(keras, "__version__", "3.9.2")
    with pytest.raises(slurmfit.Refused, match="newer"), slurmfit.Run(tmp_path, replicas=2) as run:
        run.fit(regression(), *data())


def test_a_model_from_outside_is_refused(tmp_path):
    model = regression()
    with pytest.raises(slurmfit.Refused, match="inside"), slurmfit.Run(tmp_path, replicas=2) as run:
        run.fit(model, *data())
