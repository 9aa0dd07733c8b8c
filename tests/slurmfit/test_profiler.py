"""slurmfit's Profiler, on real traces. Sleeps give lower bounds, which a busy machine keeps."""

import time

import numpy as np
import pytest

pytestmark = pytest.mark.tensorflow
NAP = 0.02


def network(**options):
    import keras

    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse", jit_compile=False, **options)
    return model


def slow_batches(count, known=True):
    import tensorflow as tf

    def batches():
        for _ in range(count):
            time.sleep(NAP)
            yield np.ones((2, 3), "float32"), np.ones((2, 1), "float32")

    signature = (tf.TensorSpec((2, 3)), tf.TensorSpec((2, 1)))
    options = tf.data.Options()
    options.autotune.enabled = False  # nothing is read ahead, so each sleep falls inside a step
    rows = tf.data.Dataset.from_generator(batches, output_signature=signature)
    rows = rows.apply(tf.data.experimental.assert_cardinality(count)) if known else rows
    return rows.with_options(options)


@pytest.mark.parametrize(("stride", "count", "skipped"), [(1, 12, 7), (32, 98, 2)])
def test_times_are_per_step(tmp_path, capsys, stride, count, skipped):
    import keras

    from slurmfit.profiler import Profiler, read

    clock = []
    timer = keras.callbacks.Callback()
    timer.on_train_batch_end = lambda batch, logs: clock.append(time.monotonic())
    profiler = Profiler(tmp_path)
    network(steps_per_execution=stride).fit(
        slow_batches(count), shuffle=False, verbose=0, callbacks=[timer, profiler]
    )

    profile, calls = profiler.profile, len(clock) - skipped  # an older Keras drops a short call
    assert len(profile.steps) == calls and read(tmp_path) == profile
    sizes = [min(stride, count - call * stride) for call in range(skipped, len(clock))]
    for wait, step, size, seconds in zip(
        profile.waits, profile.steps, sizes, np.diff(clock)[-calls:], strict=True
    ):
        assert 980 * NAP <= wait <= step and step * size < 2000 * seconds
    operations = dict(profile.operations)
    assert 980 * NAP <= operations["PyFunc"] <= max(profile.steps)
    assert any("MatMul" in name for name in operations)
    assert "ms per step" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:Your input ran out of data")
def test_validation_and_the_end_of_the_data_are_no_steps():
    from slurmfit.profiler import Profiler

    profiler, data = Profiler(skip=1), slow_batches(4, known=False)
    network().fit(data, epochs=2, validation_data=slow_batches(4), verbose=0, callbacks=[profiler])
    assert len(profiler.profile.steps) == 6 and min(profiler.profile.waits) >= 980 * NAP


def test_training_goes_on_without_a_profile(tmp_path, capsys):
    import tensorflow as tf

    from slurmfit.profiler import Profiler

    model, x, y = network(), np.ones((64, 3)), np.ones((64, 1))
    (tmp_path / "file").touch()

    def says(profiler, batch_size=4):
        model.fit(x, y, batch_size, verbose=0, callbacks=[profiler])
        return capsys.readouterr().out

    assert "too few steps" in says(Profiler(), batch_size=64)
    assert "cannot be used" in says(Profiler(tmp_path / "file"))
    with tf.profiler.experimental.Profile(str(tmp_path)):
        assert "Another profiler is running" in says(Profiler())
    assert "ms per step" in says(Profiler())
