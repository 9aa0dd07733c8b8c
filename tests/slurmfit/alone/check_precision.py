"""Mixed precision rounds neither inputs nor outputs, on any model and after any requeue."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from cases import at_step
from keras import layers

import slurmfit
from slurmfit import devices, precision

PRESSURES = np.random.default_rng(0).normal(1013, 8, (64, 3)).astype("float32")
TOMORROW = PRESSURES.mean(axis=1, keepdims=True)
CARDS = {"A100": (8, 0), "V100": (7, 0)}


@pytest.fixture
def on_card(monkeypatch):
    """Makes slurmfit find a card of that name. The CPU does the arithmetic, in the same types."""

    def choose(name):
        card = {"device_name": name, "compute_capability": CARDS[name]}
        monkeypatch.setattr(devices, "_cards", lambda: [card])

    choose("A100")
    yield choose
    keras.config.set_dtype_policy("float32")


def normalisation():
    layer = layers.Normalization()
    layer.adapt(PRESSURES)
    return layer


def to_hectopascals():
    layer = layers.Normalization(invert=True)
    layer.adapt(TOMORROW)
    return layer


def dense(name):
    return layers.Dense(8, "tanh", name=name)


def sequential():
    """It is not built until it trains."""
    middle = [dense("first"), dense("inner"), layers.Activation("tanh", name="inner_activation")]
    return keras.Sequential([normalisation(), *middle, layers.Dense(1), to_hectopascals()])


def functional():
    """Operations that are not layers, a nested model, and a layer that asks for float32."""
    inputs = keras.Input((3,))
    hidden = dense("first")(normalisation()(layers.Reshape((3,))(inputs) + 0.25))
    block = keras.Sequential([dense("inner"), layers.Dense(8, dtype="float32")])
    output = layers.Dense(1)(hidden + block(hidden))
    return keras.Model(inputs, layers.Flatten()(output * 8) + 1013)


def two_outputs():
    inputs = keras.Input((3,))
    hidden = dense("inner")(dense("first")(normalisation()(inputs)))
    early = layers.Rescaling(8, 1013)(layers.Dense(1)(hidden))
    late = to_hectopascals()(layers.Dense(1)(dense("inner_again")(hidden)))
    return keras.Model(inputs, [early, late])


class Subclassed(keras.Model):
    """Its layers are declared out of order, and TensorFlow's own `+` joins their outputs."""

    def __init__(self):
        super().__init__()
        self.head = layers.Dense(1)
        self.norm = normalisation()
        self.stages = [dense("first"), dense("inner"), dense("inner_again")]

    def call(self, inputs):
        hidden = self.stages[0](self.norm(inputs))
        hidden = self.stages[2](hidden + self.stages[1](hidden))
        return 1013 + 8 * self.head(hidden + tf.ones(8))


def recurrent():
    inputs = keras.Input((3,))
    steps = dense("first")(layers.Reshape((3, 1))(normalisation()(inputs)))
    steps = layers.MultiHeadAttention(2, 4, name="inner")(steps, steps)
    hidden = layers.GRU(4, name="inner_again")(steps)
    return keras.Model(inputs, to_hectopascals()(layers.Dense(1)(hidden)))


def in_16_bits(model):
    return {layer.name for layer in model._flatten_layers() if layer.compute_dtype != "float32"}


def predictions(model):
    return np.hstack(keras.tree.flatten(model(tf.constant(PRESSURES))))


@pytest.mark.parametrize(
    ("build", "replicas"),
    [(sequential, 2), (functional, 1), (two_outputs, 1), (Subclassed, 2), (recurrent, 1)],
)
def test_only_inner_layers_are_mixed(tmp_path, on_card, build, replicas):
    seen = {}

    def look(epoch, logs):
        seen.update(mixed=in_16_bits(model), predictions=predictions(model))

    with slurmfit.Run(tmp_path, precision="auto", replicas=replicas) as run:
        model = build()
        targets = [TOMORROW, TOMORROW] if build is two_outputs else TOMORROW
        model.compile(keras.optimizers.SGD(1e-4), "mse")
        watcher = keras.callbacks.LambdaCallback(on_epoch_end=look)
        run.fit(model, PRESSURES, targets, verbose=0, callbacks=[watcher])
        exact = predictions(model)

    inner = [layer for layer in model._flatten_layers() if layer.name.startswith("inner")]
    assert seen["mixed"] == {part.name for layer in inner for part in layer._flatten_layers()}
    assert seen["predictions"].dtype == np.float32
    # Under Keras's own policy, the predictions would be multiples of 4.
    assert 0 < np.abs(seen["predictions"] - exact).max() < 0.25
    assert len(np.unique(seen["predictions"][:, 0])) > 60
    assert not in_16_bits(model)


def test_a_line_near_1013_is_fitted_as_closely_as_in_float32(tmp_path, on_card):
    def error(out, name):
        with slurmfit.Run(out, precision=name) as run:
            model = keras.Sequential([normalisation(), layers.Dense(1), to_hectopascals()])
            model.compile(keras.optimizers.SGD(0.01), "mse")
            history = run.fit(model, PRESSURES, TOMORROW, 8, epochs=8, verbose=0)
            return history.history["loss"][-1]

    assert error(tmp_path / "auto", "auto") == error(tmp_path / "plain", None) < 1e-5


@pytest.mark.parametrize(("first", "second"), [("A100", "V100"), ("V100", "A100")])
def test_a_requeued_job_carries_on_on_another_card(tmp_path, on_card, first, second):
    def train(stop_at=None):
        with slurmfit.Run(tmp_path, precision="auto") as run:
            model = sequential()
            model.compile("adam", "mse")
            run.fit(model, PRESSURES, TOMORROW, 16, 2, verbose=0, callbacks=[at_step(stop_at)])
            run.finish(model)
            return model

    on_card(first)
    with pytest.raises(SystemExit, match="75"):
        train(stop_at=5)
    on_card(second)
    model = train()

    assert int(model.optimizer.iterations) == 8
    used = {
        "A100": {"precision": "mixed_bfloat16", "tf32": True},
        "V100": {"precision": "float32", "tf32": False},
    }
    result = json.loads((tmp_path / "result.json").read_text())
    assert {key: result[key] for key in ("precision", "tf32")} == used[second]
    assert result["precisions"] == [used[first], used[second]]
    saved = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(predictions(saved), predictions(model))


def test_float16_scales_the_loss(on_card):
    model = sequential()
    model.compile("sgd", "mse")
    spec = (tf.TensorSpec((None, 3)), tf.TensorSpec((None, 1)))
    with precision.applied(model, precision.start("mixed_float16"), spec):
        assert model.get_layer("inner").compute_dtype == "float16"
        assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
        assert np.isfinite(model.train_on_batch(PRESSURES, TOMORROW))


class StepOnly(keras.Model):
    """It has no `call`, so nothing shows which of its layers give the outputs."""

    def __init__(self):
        super().__init__()
        self.network = sequential()
        self.network.build((None, 3))

    def train_step(self, batch):
        return {"mixed": tf.constant(len(in_16_bits(self)))}


def test_a_model_that_cannot_be_traced_stays_in_float32(tmp_path, on_card, capsys):
    with slurmfit.Run(tmp_path, precision="auto") as run:
        model = StepOnly()
        model.compile()
        assert run.fit(model, PRESSURES, verbose=0).history["mixed"] == [0]
    assert "trains in float32" in capsys.readouterr().out


def test_a_mistyped_precision_is_refused(tmp_path):
    refusal = pytest.raises(slurmfit.Refused, match="Choose one of: auto, mixed_bfloat16")
    with refusal, slurmfit.Run(tmp_path, precision="bf16"):
        pass


def test_clear_session_works_on_one_replica(tmp_path, on_card):
    mixed = []

    def train(out, stop_at=None):
        with slurmfit.Run(out, precision="auto") as run:
            keras.backend.clear_session(free_memory=False)
            model = sequential()
            model.compile("adam", "mse")
            look = keras.callbacks.LambdaCallback(
                on_epoch_end=lambda *_: mixed.append(in_16_bits(model))
            )
            run.fit(model, PRESSURES, TOMORROW, 16, verbose=0, callbacks=[at_step(stop_at), look])
            return predictions(model)

    with pytest.raises(SystemExit, match="75"):
        train(tmp_path / "broken", stop_at=2)
    np.testing.assert_array_equal(train(tmp_path / "broken"), train(tmp_path / "unbroken"))
    assert mixed == [{"inner", "inner_activation"}] * 2


@pytest.mark.parametrize(
    ("options", "method"),
    [({"replicas": 2}, "fit"), ({"replicas": 2}, "evaluate"), ({"precision": "float64"}, "fit")],
)
def test_clear_session_is_named_where_it_cannot_work(tmp_path, on_card, options, method):
    refusal = pytest.raises(slurmfit.Refused, match=r"clear_session\(\)")
    with refusal, slurmfit.Run(tmp_path, **options) as run:
        keras.backend.clear_session(free_memory=False)
        model = keras.Sequential([layers.Dense(1)])
        model.compile("sgd", "mse")
        getattr(run, method)(model, PRESSURES, TOMORROW)


def test_clear_session_after_the_training_does_no_harm(tmp_path):
    with slurmfit.Run(tmp_path, replicas=2):
        keras.backend.clear_session(free_memory=False)
    assert not tf.distribute.has_strategy()
