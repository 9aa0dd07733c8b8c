"""Time Episode 2's network to a validation accuracy. With no options, it trains the usual way."""

import argparse
import time

import keras
import numpy as np
import tensorflow as tf
from keras import layers

import slurmfit
from training import job, networks, sets
from training.pipelines import without_tuner


def network(data: sets.Sets) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input(data.shape),
            layers.Rescaling(1 / 255),
            layers.Flatten(),
            layers.Dense(128, activation="relu"),
            layers.Dropout(0.2),
            layers.Dense(64, activation="relu"),
            layers.Dense(data.classes),
        ]
    )


def accuracy_of(model: keras.Model, examples: sets.Examples) -> float:
    images, labels = examples
    predictions = np.argmax(model(images), axis=1)
    return float(np.mean(predictions == labels))


def train(
    data: sets.Sets,
    epochs: int,
    batch_size: int = 32,
    peak_rate: float | None = None,
    steps_per_execution: int = 1,
    target: float = 1.0,
) -> tuple[keras.Model, list[tuple[float, float]]]:
    """Return the model, and the seconds and validation accuracy after each epoch."""
    began = time.perf_counter()
    images = tf.constant(data.train[0])
    labels = tf.constant(data.train[1])
    count = len(labels)
    rows = tf.data.Dataset.range(count).shuffle(count)
    rows = rows.batch(batch_size, drop_remainder=count > batch_size)
    batches = rows.map(lambda chosen: (tf.gather(images, chosen), tf.gather(labels, chosen)))
    batches = without_tuner(batches.prefetch(2))

    rate = 0.001
    if peak_rate:
        steps = epochs * len(batches)
        rate = keras.optimizers.schedules.CosineDecay(
            0.0,
            warmup_target=peak_rate,
            warmup_steps=steps // 10 + 1,
            decay_steps=steps - steps // 10,
        )
    optimizer = keras.optimizers.Adam(rate)
    model = networks.compiled(network(data), optimizer, steps_per_execution=steps_per_execution)

    curve = []

    def validate(epoch: int, logs: dict[str, float]) -> None:
        accuracy = accuracy_of(model, data.validation)
        curve.append((time.perf_counter() - began, accuracy))
        model.stop_training = accuracy >= target

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=validate)]
    model.fit(batches, epochs=epochs, callbacks=callbacks, shuffle=False, verbose=0)
    return model, curve


def arguments() -> argparse.Namespace:
    parser = job.parser(__doc__, epochs=40)
    add = parser.add_argument
    add("--target", type=job.above_zero, default=0.85, help="stop at this (default: %(default)s)")
    add("--batch-size", type=job.positive, default=32, help="default: %(default)s")
    add("--peak-rate", type=job.above_zero, help="warm up to this rate, and decay over --epochs")
    add("--steps-per-execution", type=job.positive, default=1, help="default: %(default)s")
    args = parser.parse_args()
    if args.target > 1:
        parser.error("--target is a share, such as 0.88")
    return args


def main() -> None:
    args = arguments()
    started = time.time()
    devices = job.devices()[:1]
    data = sets.load(args.data)
    out = slurmfit.claim(args.out, "race")
    keras.utils.set_random_seed(args.seed)
    model, curve = train(
        data, args.epochs, args.batch_size, args.peak_rate, args.steps_per_execution, args.target
    )
    seconds, accuracy = curve[-1]
    job.finish(
        out,
        args,
        started,
        devices,
        model,
        epochs=len(curve),
        curve=curve,
        seconds_to_target=seconds if accuracy >= args.target else None,
        val_accuracy=accuracy,
        test_accuracy=accuracy_of(model, data.test),
    )


if __name__ == "__main__":
    job.run(main)
