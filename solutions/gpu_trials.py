"""The trainings that test_gpu.py judges:  python gpu_trials.py first|second FOLDER

They run on the GPUs if there are any, and otherwise on two logical CPU devices. The second process
resumes what the first interrupted. Each trial saves what it saw, or its error, in FOLDER/NAME.json.
"""

import json
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

import slurmfit
from slurmfit import devices, jobs, workers

CHANCE = np.random.default_rng(0)
X = CHANCE.normal(size=(128, 8, 8, 8)).astype("float32")
X += CHANCE.normal(size=(128, 1, 1, 1)).astype("float32")
Y = X.mean(axis=(1, 2, 3))
# XLA has no deterministic gradient for max pooling, so slurmfit must give XLA up for that one.
POOLINGS = {"strides": lambda: layers.Conv2D(8, 2, 2), "max-pooling": layers.MaxPooling2D}


def network(*middle, jit_compile="auto"):
    model = keras.Sequential(
        [
            keras.Input(X.shape[1:]),
            layers.Conv2D(8, 3, activation="silu"),
            layers.Conv2D(8, 3, activation="silu", name="inner"),
            *middle,
            layers.GlobalAveragePooling2D(),
            layers.Dense(1),
        ]
    )
    model.compile(keras.optimizers.SGD(0.02, momentum=0.5), "mse", jit_compile=jit_compile)
    return model


def weights(model):
    return np.concatenate([weight.ravel() for weight in model.get_weights()]).tolist()


def driver_says():
    """Return nvidia-smi's reading of our first GPU, or None where there is no GPU."""
    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        return None
    query = ["nvidia-smi", "--query-gpu=memory.used,memory.total,utilization.gpu"]
    query.append("--format=csv,noheader,nounits")
    lines = subprocess.check_output(query, text=True).splitlines()
    if len(lines) > len(gpus):  # No cgroup hides the node's other cards.
        query.append(f"--id={devices.granted_gpus()[0]}")
        lines = subprocess.check_output(query, text=True).splitlines()
    cells = [cell.strip() for cell in lines[0].split(",")]
    numbers = [float(cell) if cell.isdecimal() else None for cell in cells]  # MIG reports none.
    return dict(zip(["used_mib", "total_mib", "percent"], numbers, strict=True))


def memory_growth(out):
    before = driver_says()
    tf.matmul(tf.ones((64, 64)), tf.ones((64, 64))).numpy()
    return {"before": before, "after": driver_says()}


def mixed_precision(out):
    automatic = devices.policy_for("auto")
    is_old_card = tf.config.get_visible_devices("GPU") and automatic == "float32"
    mixed = "mixed_float16" if is_old_card else "mixed_bfloat16"

    class Witness(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            self.dtype = self.model.get_layer("inner").compute_dtype

    seen = {}
    for name, policy in {"full": "float32", "mixed": mixed}.items():
        with slurmfit.Run(out / name, replicas=1, precision=policy) as run:
            witness = Witness()
            fitted = run.fit(network(), X, Y, 16, epochs=4, verbose=0, callbacks=[witness])
            seen[name] = {"dtype": witness.dtype, "losses": fitted.history["loss"]}
    return seen


def two_against_one(out):
    if len(tf.config.get_visible_devices("GPU")) == 1:
        return None
    seen = {}
    tf.config.experimental.enable_tensor_float_32_execution(False)  # It keeps only three digits.
    try:
        for replicas in (1, 2):
            with slurmfit.Run(out / str(replicas), replicas=replicas, precision="float32") as run:
                model = network()
                start = weights(model)
                run.fit(model, X, Y, 16, epochs=2, verbose=0)
                seen[run.replicas] = {"start": start, "end": weights(model)}
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(True)
    return seen


def multi_hot(out):
    """This layer has no deterministic kernel on a GPU."""
    codes = np.random.default_rng(0).integers(0, 10, (128, 3))
    with slurmfit.Run(out, replicas=1) as run:
        encoding = layers.CategoryEncoding(10, output_mode="multi_hot")
        model = keras.Sequential([keras.Input((3,), dtype="int64"), encoding, layers.Dense(1)])
        model.compile(keras.optimizers.SGD(0.1), "mse")
        has_a_zero = (codes == 0).any(axis=1).astype("float32")
        return run.fit(model, codes, has_a_zero, 16, epochs=4, verbose=0).history["loss"]


def between_nodes(out):
    has_gpus = bool(tf.config.get_visible_devices("GPU"))
    return {
        "here": workers.communication(has_gpus).implementation.name,
        "on gpus": workers.communication(has_gpus=True).implementation.name,
    }


def train_restless(out, pooling, warn_at=None):
    """Train a model with random and moving state. Return None if it stops for the warning."""

    class Warn(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            if int(self.model.optimizer.iterations) == Warn.step:
                signal.raise_signal(signal.SIGUSR1)

    Warn.step = warn_at
    try:
        with slurmfit.Run(out, replicas=1) as run:
            middle = [POOLINGS[pooling](), layers.BatchNormalization(), layers.Dropout(0.2)]
            model = network(*middle, jit_compile=True)
            run.fit(model, X, Y, 16, epochs=3, verbose=0, callbacks=[Warn()])
            return {"weights": weights(model), "after": run.resumed_after, "xla": model.jit_compile}
    except SystemExit as ending:
        if ending.code != jobs.STOPPED:
            raise
        return None


def unbroken(out):
    return {pooling: train_restless(out / pooling, pooling) for pooling in POOLINGS}


def interrupted(out):
    return {pooling: train_restless(out / pooling, pooling, warn_at=11) for pooling in POOLINGS}


def resumed(out):
    return unbroken(out.with_name("interrupted"))


def busy(out):
    """Hold memory on the GPU and keep it busy, while nvidia-smi is read."""
    has_gpus = bool(tf.config.get_visible_devices("GPU"))
    size, seconds = (8192, 20) if has_gpus else (64, 0.1)
    matrix = tf.random.normal((size, size))
    readings = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(10):
            product = tf.matmul(matrix, matrix)
        readings.append(driver_says())  # The GPU is still working through those products.
        product[0, 0].numpy()
    return readings


FIRST = [memory_growth, mixed_precision, two_against_one, between_nodes, unbroken, interrupted]
SECOND = [resumed, multi_hot, busy]


def main():
    process, folder = sys.argv[1], Path(sys.argv[2])
    devices.set_up(logical=2)
    for trial in FIRST if process == "first" else SECOND:
        try:
            outcome = {"seen": trial(folder / trial.__name__)}
        except Exception:  # The other trials must still be made.
            outcome = {"error": traceback.format_exc()}
        (folder / f"{trial.__name__}.json").write_text(json.dumps(outcome))


if __name__ == "__main__":
    main()
