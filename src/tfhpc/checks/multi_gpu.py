"""Checks for the episode on several GPUs."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tfhpc.checks import attempted, require
from tfhpc.checks._trial import own_file, training, trial

_AGREEMENT = 1e-4  # Rounding moves a first epoch's loss by much less than this.


def check_mirrored_training(train_mirrored: Callable[..., Any]) -> None:
    import keras
    import tensorflow as tf

    count = 512
    pixels = np.random.default_rng(0).random((count, 784), "float32")
    examples = tf.data.Dataset.from_tensor_slices((pixels, np.arange(count) % 10))
    for devices in (["CPU:0", "CPU:1"], ["CPU:0"]):
        replicas = len(devices)
        model = train_mirrored(tf.distribute.MirroredStrategy(devices), examples)
        attempted(model, hint="build, compile and train the model, and then return it.")
        require(isinstance(model, keras.Model), "return the model, and not what fit() returns.")
        require(
            model.distribute_strategy.num_replicas_in_sync == replicas,
            f"the strategy has {replicas} replica(s), and the model does not. Build and compile "
            "the model inside `with strategy.scope():`, with the strategy that you are given.",
        )
        steps = int(model.optimizer.iterations.numpy()) if model.compiled else 0
        require(steps, "the model has not been trained. Compile it, and call fit() for one epoch.")
        wanted = count // (64 * replicas)
        require(
            steps == wanted,
            f"{replicas} replica(s) made {steps} steps on {count} images, and should make {wanted}."
            " Train for one epoch, with a global batch that gives each replica 64 images.",
        )
        rate = float(np.asarray(model.optimizer.learning_rate))
        require(
            np.isclose(rate, 0.02 * replicas),
            f"with {replicas} replica(s) your learning rate is {rate:g}. It should be 0.02 on one, "
            "and grow by the same factor as the global batch.",
        )


def check_project_replicas(project: Path) -> str:
    """Episode 10: the program trains on two replicas. The note compares that with one device."""
    program = own_file(project, "train.py").read_text(encoding="utf-8", errors="replace")
    # A track may leave out Episode 8, and then the program has no checkpoint to load.
    runs = [training(2, kill_at=1), training(2)] if "initial_epoch" in program else [training(2)]
    with trial(project) as tried:
        first, *resumed = tried.train(*runs, two_devices=True)
        require(
            all(fit["replicas"] == 2 for fit in first["fits"]),
            "we gave it two devices, and the model is on one. Make tf.distribute.MirroredStrategy()"
            ", and build and compile the model inside `with strategy.scope():`.",
        )
        require(
            all(fit["replicas"] == 2 for run in resumed for fit in run["fits"]),
            "a new run uses two devices, but a resumed run uses only one. Call load_model() for "
            "the checkpoint inside `with strategy.scope():` too.",
        )
        losses = [logs["loss"] for run in (first, *resumed) for logs in _epochs(run)]
        require(
            all(map(math.isfinite, losses)),
            "on two replicas the loss is NaN. Does a last, small batch leave one replica with no "
            "images? Use batch(..., drop_remainder=True) for training.",
        )
        require(
            tried.result().get("replicas") == 2,
            'result.json needs the key "replicas", with the value strategy.num_replicas_in_sync.',
        )
        [alone] = tried.train(training(2, out="runs/one-device", kill_at=1))
    return _comparison(_epochs(alone)[0]["loss"], losses[0])


def _epochs(run: dict[str, Any]) -> list[dict[str, float]]:
    return [logs for fit in run["fits"] for logs in fit["logs"]]


def _comparison(on_one: float, on_two: float) -> str:
    losses = f"The first epoch's loss is {on_one:.4f} on one device, and {on_two:.4f} on two."
    if abs(on_one - on_two) < _AGREEMENT:
        return f"{losses} They agree."
    # Dropout and batch normalisation are sound choices, so a difference is not a wrong answer.
    return (
        f"{losses} They differ. That is expected with dropout or batch normalisation, with no "
        "seed, or with a batch that grows with the replicas. Find out which applies to you."
    )


def check_all_reduce(all_reduce: Callable[..., Any]) -> None:
    per_image = np.random.default_rng(0).normal(size=(12, 4))
    whole = per_image.mean(axis=0)
    for sizes in ([6, 6], [4, 4, 4], [9, 3]):
        parts = [part.mean(axis=0) for part in np.split(per_image, np.cumsum(sizes)[:-1])]
        result = _attempt(all_reduce, [part.copy() for part in parts], sizes)
        require(
            np.shape(result) == whole.shape,
            "return one gradient with a value for each weight. Average over replicas (axis=0).",
        )
        require(
            not np.allclose(result, np.sum(parts, axis=0)),
            "this is the sum of the gradients, so each replica added would enlarge the step.",
        )
        require(
            np.allclose(result, whole) or not np.allclose(result, np.mean(parts, axis=0)),
            "right for equal shares, but a replica with 9 images must count for more than one "
            "with 3.",
        )
        require(
            np.allclose(result, whole),
            f"for shares of {sizes} images, this is not the gradient of the whole batch. "
            "Multiply each replica's gradient by its size, add them all up, and divide by the "
            "total number of images.",
        )


def check_mirror_safe(normalisation: Callable[[], Any], batches: Callable[..., Any]) -> None:
    import keras
    import tensorflow as tf

    made = _attempt(batches, tf.data.Dataset.range(97))
    sizes = [int(tf.size(batch)) for batch in made.take(4)]
    require(sizes[:3] == [32] * 3, "keep the global batch at 32, and keep every whole batch.")
    require(
        set(sizes) == {32},
        "with 97 images the last batch holds one, and a replica gets nothing. Drop the remainder.",
    )

    devices = ["CPU:0", "CPU:1"]
    strategy = tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice())
    rows = np.random.default_rng(0).normal(size=(8, 4)) + np.arange(8)[:, None]
    values = tf.constant(rows, tf.float32)
    with tf.device("CPU:0"):
        layer = _attempt(normalisation)
        require(not isinstance(layer, type), "return a layer, not its class: add the brackets.")
        alone = layer(values, training=True)
    require(
        np.allclose(np.mean(alone, axis=0), 0, atol=0.01),
        "the layer no longer normalises by the batch's own mean and variance. "
        + (
            "Take that argument out, and look for one that shares the statistics across devices."
            if isinstance(layer, keras.layers.BatchNormalization)
            else "Keep BatchNormalization, and correct it with an argument."
        ),
    )
    with strategy.scope():
        layer = normalisation()
        layer.build(values.shape)
    halves = strategy.experimental_distribute_values_from_function(
        lambda replica: tf.split(values, 2)[replica.replica_id_in_sync_group]
    )
    step = tf.function(lambda: strategy.run(layer, (halves,), {"training": True}), autograph=False)
    require(
        np.allclose(strategy.gather(step(), axis=0), alone, atol=1e-4),
        "each replica still normalises by its own half of the batch. Look for an argument of "
        "BatchNormalization that shares the statistics.",
    )


def check_scaled_plan(plan: Callable[..., Any]) -> None:
    for replicas in (4, 1, 8, 3):
        result = _attempt(plan, replicas)
        require(len(result) == 3, "return three numbers: global batch, rate and warm-up steps.")
        batch, rate, warm_up = result
        require(
            batch == 64 * replicas,
            f"with {replicas} replicas, your global batch gives each {batch / replicas:g} images "
            "instead of 64.",
        )
        require(
            np.isclose(rate, 0.02 * replicas),
            f"the batch is {replicas} times as large, so the rate should grow by the same factor, "
            f"starting from 0.02. Yours is {float(rate):g}.",
        )
        require(
            not 0 < warm_up - 48_000 // batch <= 1,
            "the remainder is dropped, so round the number of steps down, as // does.",
        )
        require(
            warm_up == 48_000 // batch,
            "warm-up should last one epoch. How many whole global batches do 48,000 images make?",
        )


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    result = function(*arguments)
    attempted(result)
    return result
