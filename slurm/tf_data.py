"""Stage TFRecords on scratch, train from them, and copy the results back."""

import shutil
import signal
import sys
import time
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

import records
import slurmfit
from slurmfit import files
from training import job, networks
from training.pipelines import without_tuner

BATCH_SIZE = 64
AUTOTUNE = tf.data.AUTOTUNE


def stage(source: str, scratch: Path) -> dict[str, Any]:
    """Copy a packed data set to scratch, or pack one there. Return its description."""
    folder = Path(source)
    if (folder / records.INDEX).exists():
        records.read_index(folder)  # refuses shards that are missing or cut short
        for shard in records.all_shards(folder):
            shutil.copyfile(shard, scratch / Path(shard).name)
        shutil.copyfile(folder / records.INDEX, scratch / records.INDEX)
    else:
        records.pack(source, scratch)
    return records.read_index(scratch)


def copy_back(results: Path, out: Path) -> None:
    """Copy the results from scratch to lasting storage. A second SIGTERM does not interrupt it."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for file in results.iterdir():
        with files.replacing(out / file.name) as partial:
            shutil.copyfile(file, partial)
    print(f"Copied the results back from scratch to {out}.")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def pipeline(shards: list[str], shape: list[int], count: int, training: bool) -> tf.data.Dataset:
    def parse(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        example = tf.io.parse_single_example(record, records.FEATURES)
        image = tf.io.decode_png(example["image"])
        return tf.ensure_shape(image, shape), example["label"]

    examples = (
        tf.data.Dataset.from_tensor_slices(shards)
        .shuffle(len(shards))
        .interleave(tf.data.TFRecordDataset, cycle_length=4, num_parallel_calls=AUTOTUNE)
        .apply(tf.data.experimental.assert_cardinality(count))  # so Keras knows an epoch's length
        .map(parse, num_parallel_calls=64)  # AUTOTUNE keeps too few such small images in hand
        .cache()  # leave this out if the decoded images would not fit in --mem
    )
    if training:
        examples = examples.shuffle(20_000)
    return without_tuner(examples.batch(BATCH_SIZE).prefetch(AUTOTUNE))


def build_model(shape: list[int], classes: int) -> keras.Model:
    network = networks.pooled(tuple(shape), classes)
    return networks.compiled(network, steps_per_execution=16)


def main() -> None:
    options = job.parser(__doc__, epochs=5)
    options.add_argument("--scratch", type=Path, required=True, help="an empty temporary folder")
    args = options.parse_args()
    started = time.time()
    devices = job.devices()[:1]
    keras.utils.set_random_seed(args.seed)
    out = slurmfit.claim(args.out, "tf_data")

    index = stage(args.data, args.scratch)
    megabytes = sum(index["bytes"].values()) / 1e6
    print(f"Staged {len(index['bytes'])} shards on scratch: {megabytes:.1f} MB.")
    shape = index["shape"]
    train_shards = records.shard_paths(args.scratch, "train")
    test_shards = records.shard_paths(args.scratch, "test")
    train = pipeline(train_shards, shape, index["examples"]["train"], training=True)
    test = pipeline(test_shards, shape, index["examples"]["test"], training=False)
    model = build_model(shape, index["classes"])

    results = args.scratch / "results"
    results.mkdir()

    def save(epoch: int, logs: dict[str, float]) -> None:
        with files.replacing(results / "last-epoch.keras") as partial:
            model.save(partial)

    callbacks = [
        keras.callbacks.CSVLogger(results / "history.csv"),
        keras.callbacks.LambdaCallback(on_epoch_end=save),
    ]
    # Slurm sends SIGTERM at the time limit. Turned into an exit, it lets `finally` run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        model.fit(train, epochs=args.epochs, shuffle=False, verbose=2, callbacks=callbacks)
    finally:
        copy_back(results, out)
    _, accuracy = model.evaluate(test, verbose=0)
    job.finish(out, args, started, devices, model, test_accuracy=accuracy)


if __name__ == "__main__":
    job.run(main)
