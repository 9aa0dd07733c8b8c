"""Checks for the tf.data episode."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from tfhpc.checks import NotYet, attempted, require


def as_dataset(result: Any) -> tf.data.Dataset:
    attempted(result, hint="return the dataset from your function.")
    require(isinstance(result, tf.data.Dataset), "return a tf.data.Dataset.")
    return result


def two_epochs(result: Any, count: int, batch_size: int) -> list[list[Any]]:
    """Two passes over batches of (images, labels), where each label is its row's number."""
    dataset = as_dataset(result)
    spec = dataset.element_spec
    require(isinstance(spec, tuple) and len(spec) == 2, "each element must be (images, labels).")
    epochs = [list(dataset.take(count + 1).as_numpy_iterator()) for _ in range(2)]
    for batches in epochs:
        require(batches, "an epoch gives no batches at all.")
        largest = max(np.shape(labels) for _, labels in batches)
        require(largest == (batch_size,), f"make batches of {batch_size}.")
        rows = [row for _, labels in batches for row in labels]
        once_each = len(set(rows)) == len(rows) > count - batch_size
        require(once_each, "an epoch must hold each image once. Leave out repeat() and take().")
    return epochs


def require_new_batches(epochs: list[list[Any]]) -> None:
    first, second = ([frozenset(labels) for _, labels in batches] for batches in epochs)
    require(
        any(max(batch) - min(batch) >= len(batch) for batch in first),
        "each batch holds neighbours from the original order. Call shuffle() before batch().",
    )
    require(
        set(first) != set(second),
        "the batches are mixed, but every epoch repeats them. That comes from a cache() after the "
        "shuffle, or from reshuffle_each_iteration=False.",
    )


def check_make_pipeline(make_pipeline: Callable[..., Any]) -> None:
    """Each label is its row's number, and each quarter of the rows stands for one class."""
    count = 1280
    rows = np.arange(count)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.png") for number in range(4)]
        for number, file in enumerate(files):
            Image.new("RGB", (8, 8), (50 * number, 0, 0)).save(file)
        paths = np.repeat([str(file) for file in files], count // 4)

        training = as_dataset(make_pipeline(paths, rows, True))
        epochs = two_epochs(training, count, 64)
        images, labels = epochs[0][0]
        require(
            images.shape[1:] == (32, 32, 3),
            "the batches do not hold images. Map read_image, and keep what map returns.",
        )
        require_new_batches(epochs)
        require(
            np.allclose(images[:, 0, 0, 0], 50 * (labels // (count // 4)), atol=1),
            "the images do not match their labels. Return what read_image gives, unchanged.",
        )
        require(
            labels.max() >= 0.8 * count,
            "the first batch holds nothing from the end of the list. Make the shuffle buffer as "
            "large as the data set, with len(paths).",
        )

        validation = as_dataset(make_pipeline(paths, rows, False))
        order = np.concatenate([labels for _, labels in two_epochs(validation, count, 64)[0]])
        require(np.array_equal(order, rows), "when training is False, keep every image, in order.")

    # The files are gone now, so only a cache can give another epoch.
    try:
        list(training.as_numpy_iterator())
    except tf.errors.NotFoundError:
        raise NotYet("every epoch reads the files again. Put cache() after map().") from None


def check_shuffle_order(pipeline: Callable[..., Any]) -> None:
    count = 2000
    with tf.device("CPU:0"):
        loads, changes = tf.Variable(0, dtype=tf.int64), tf.Variable(0.0)
    augmented_types: set[tf.DType] = set()

    def load(name: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        loads.assign_add(1)
        return tf.zeros((2, 2, 1)), label

    def augment(image: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        augmented_types.add(image.dtype)
        if image.dtype == tf.string:
            return image, label
        # A counter, because under a global seed tf.random repeats itself in every epoch.
        return image + changes.assign_add(1), label

    names = [f"{row}.jpg" for row in range(count)]
    files = tf.data.Dataset.from_tensor_slices((names, np.arange(count)))
    result = as_dataset(pipeline(files, load, augment))
    require(tf.string not in augmented_types, "augment was given a file name. Map load before it.")
    epochs = two_epochs(result, count, 32)
    require(epochs[0][0][0].shape[1:] == (2, 2, 1), "map load over the files, before batch().")
    require_new_batches(epochs)
    classes = np.mean([len(set(labels // 200)) for _, labels in epochs[0]])
    require(classes > 6, f"a batch holds only {classes:.1f} of ten classes. Enlarge the buffer.")
    require(int(loads) <= count, "every epoch loads the files again. Put cache() after load.")
    first, second = (
        {row: image.sum() for batch in batches for image, row in zip(*batch, strict=True)}
        for batches in epochs
    )
    require(any(first.values()), "the images are never augmented.")
    require(
        any(first[row] != second[row] for row in first.keys() & second.keys()),
        "each image gets the same augmentation in every epoch. Augment after cache().",
    )


def check_read_shards(mixed_records: Callable[..., Any]) -> None:
    written = [[f"{shard}:{row}".encode() for row in range(10)] for shard in range(8)]
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{shard}.tfrecord" for shard in range(8)]
        for path, records in zip(paths, written, strict=True):
            with tf.io.TFRecordWriter(path) as writer:
                for record in records:
                    writer.write(record)
        dataset = as_dataset(mixed_records(paths))
        nested = isinstance(dataset.element_spec, tf.data.DatasetSpec)
        require(not nested, "map gives a dataset of datasets. Use interleave in its place.")
        require(isinstance(dataset.element_spec, tf.TensorSpec), "return the records unparsed.")
        try:
            epochs = [list(dataset.take(81).as_numpy_iterator()) for _ in range(4)]
        except tf.errors.NotFoundError:
            raise NotYet(
                "something that is not a shard's name was opened. "
                "Make the names with tf.data.Dataset.from_tensor_slices(paths)."
            ) from None

    expected = sorted(record for records in written for record in records)
    require(
        all(isinstance(record, bytes) for record in epochs[0]) and sorted(epochs[0]) == expected,
        "return every record once, unparsed. tf.data.TFRecordDataset opens one name.",
    )
    shards = [[record[:1] for record in epoch] for epoch in epochs]
    require(
        len(set(shards[0][:10])) > 1,
        "the first ten records all come from one shard. Use interleave with cycle_length=4.",
    )
    require(
        all([record for record in epochs[0] if record in shard] == shard for shard in written),
        "the records themselves are shuffled. Shuffle only the names, before interleave.",
    )
    require(
        any(len(set(order[:20])) == 4 for order in shards),
        "take records from four shards in turn, with cycle_length=4.",
    )
    require(
        any(order != shards[0] for order in shards),
        "every epoch visits the shards in the same order. Shuffle the names before interleave.",
    )
