"""Pack a data set into a few TFRecord files, once, so that jobs need only copy them.

Run from the top folder:  python slurm/records.py fashion-sample records/fashion
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from slurmfit import files
from tfhpc import data
from tfhpc.errors import UserError, refuse_newer
from training import job, sets

FORMAT = 1
INDEX = "records.json"
SHARDS = 8
FEATURES = {
    "image": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
}


def write_shards(images: np.ndarray, labels: np.ndarray, folder: Path, split: str) -> None:
    """Deal the examples out to the shards in random order, so each shard holds every class."""
    order = np.random.default_rng(0).permutation(len(images))
    for shard in range(SHARDS):
        with tf.io.TFRecordWriter(str(folder / f"{split}-{shard}.tfrecord")) as writer:
            for row in order[shard::SHARDS]:
                example = tf.train.Example()
                fields = example.features.feature
                fields["image"].bytes_list.value.append(tf.io.encode_png(images[row]).numpy())
                fields["label"].int64_list.value.append(labels[row])
                writer.write(example.SerializeToString())


def shard_paths(folder: Path, split: str) -> list[str]:
    return [str(folder / f"{split}-{shard}.tfrecord") for shard in range(SHARDS)]


def pack(name: str, folder: Path) -> None:
    """Write a data set's shards. The index comes last, so a folder that has it is complete."""
    train, test = data.load(name)
    folder.mkdir(parents=True, exist_ok=True)
    write_shards(*train, folder, "train")
    write_shards(*test, folder, "test")
    index = {
        "format": FORMAT,
        "shape": train[0].shape[1:],
        "classes": sets.count_classes(train, test),
        "examples": {"train": len(train[0]), "test": len(test[0])},
        "bytes": {Path(path).name: os.path.getsize(path) for path in all_shards(folder)},
    }
    files.write_text(folder / INDEX, json.dumps(index, indent=2) + "\n")


def all_shards(folder: Path) -> list[str]:
    return shard_paths(folder, "train") + shard_paths(folder, "test")


def read_index(folder: Path) -> dict[str, Any]:
    """Return the description of a packed data set, once its shards are known to be whole."""
    again = "Pack the data again, into a new folder, with slurm/records.py."
    try:
        index = json.loads((folder / INDEX).read_bytes())
        refuse_newer(folder / INDEX, index["format"], FORMAT)
        sizes = {Path(path): index["bytes"][Path(path).name] for path in all_shards(folder)}
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{folder / INDEX} is damaged. {again}") from None
    for shard, size in sizes.items():
        if not shard.is_file() or shard.stat().st_size != size:
            raise UserError(f"{shard} is missing or was only partly copied. {again}")
    return index


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", help="data set name, or an .npz file")
    options.add_argument("folder", type=Path, help="where to put the shards, on lasting storage")
    args = options.parse_args()
    if (args.folder / INDEX).exists():
        raise UserError(f"{args.folder} already holds a packed data set. Choose another folder.")
    pack(args.data, args.folder)
    print(f"Packed {args.data} into {args.folder}. Pass that folder to tf_data.sbatch as --data.")


if __name__ == "__main__":
    job.run(main)
