"""Train a small convolutional network. Each other program here is this one plus one idea."""

import argparse
import time

import keras
import tensorflow as tf

import slurmfit
from slurmfit import devices
from training import job, networks, sets


def choose_device() -> str:
    """Name the device. Stop rather than train on the CPU while a granted GPU stands idle."""
    names = devices.set_up()
    devices.set_precision("auto")  # 16-bit arithmetic, on cards that are built for it
    return names[0]


def build_model(shape: tuple[int, ...], classes: int, steps: int) -> keras.Model:
    model = networks.strided(shape, classes)
    warmup_steps = steps // 10 + 1
    rate = keras.optimizers.schedules.CosineDecay(
        0.001, warmup_target=0.01, warmup_steps=warmup_steps, decay_steps=steps - steps // 10
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    # "auto" compiles each step with XLA on a GPU, and with tf.function alone on a CPU.
    model.compile(keras.optimizers.Adam(rate), loss, metrics=["accuracy"], jit_compile="auto")
    return model


def main(args: argparse.Namespace) -> None:
    started = time.time()
    device = choose_device()
    print("Training on:", device)
    keras.utils.set_random_seed(args.seed)
    data = sets.load(args.data)
    out = slurmfit.claim(args.out, "train")  # --out, or else a new folder: runs/train-JOBID

    train = tf.data.Dataset.from_tensor_slices(data.train)
    train = train.shuffle(len(train)).batch(args.batch_size).prefetch(tf.data.AUTOTUNE)
    model = build_model(data.shape, data.classes, steps=args.epochs * len(train))
    model.fit(
        train,
        validation_data=tf.data.Dataset.from_tensor_slices(data.validation).batch(512),
        epochs=args.epochs,
        callbacks=[keras.callbacks.CSVLogger(out / "history.csv")],
        shuffle=False,  # the Dataset shuffles itself
        verbose=2,  # one line an epoch, which suits a log
    )
    _, accuracy = model.evaluate(*data.test, batch_size=512, verbose=0)
    job.finish(out, args, started, [device], model, test_accuracy=accuracy)


if __name__ == "__main__":
    parser = job.parser(__doc__, epochs=5)  # --out, --data, --epochs and --seed
    parser.add_argument("--batch-size", type=job.positive, default=128)
    job.run(lambda: main(parser.parse_args()))
