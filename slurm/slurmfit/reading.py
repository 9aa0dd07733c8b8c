"""Reading a fit's data once before training, to take its fingerprint."""

import itertools
import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from . import arrays, devices, fingerprints, jobs, rows
from .batches import Batches, seed_python
from .fingerprints import Fingerprint
from .messages import note

PIECE = 2**21  # This many values are read at a time.
MOST_FROM_DISK = 2**30  # Of inputs in a file, this many bytes are read, evenly spread.
MOST_SECONDS = 120.0  # A pass through a pipeline may take longer than a job lasts.
FIRST_BATCHES = 4  # This many are read again, to find out whether a pipeline repeats itself.

Readings = dict[str, dict[str, Any]]  # The sums after 1, 4, 16... batches, and after "all".


def of_array(array: Any, every_row: bool = True, **options: Any) -> Fingerprint:
    """Take the fingerprint of one array or tensor. The options are `fingerprints.of_array`'s."""
    shape = list(array.shape)
    if tf.is_tensor(array):
        parts = tf.nest.flatten(array, expand_composites=True)  # A ragged tensor has several.
        pieces = itertools.chain(*(_pieces(np.asarray(part)) for part in parts))
        return fingerprints.of_array(pieces, shape, **options)
    if rows.is_lazy(array) and shape and all(shape):
        array = rows.of(array)
    stride = _stride(array, every_row)
    fingerprint = fingerprints.of_array(_pieces(array, stride), shape, **options)
    if stride > 1:
        fingerprint[fingerprints.ARRAY]["stride"] = stride
    return fingerprint


def of_pipeline(batches: Batches) -> Fingerprint | None:
    """Take the fingerprint of a Dataset, a function that makes one, or a PyDataset."""
    is_dataset = isinstance(batches.x, tf.data.Dataset | keras.utils.PyDataset)
    if not is_dataset and not callable(batches.x):
        note("a generator can be read only once, so a change to its data goes unnoticed.")
        return None

    with arrays.refusing_masks():
        readings, shape = _read(_one_pass(batches))
        again, _ = _read(itertools.islice(_one_pass(batches), FIRST_BATCHES))
    stage = str(FIRST_BATCHES) if str(FIRST_BATCHES) in readings else "all"
    if "all" not in readings and not jobs.is_warned():
        note(
            f"the data takes over {MOST_SECONDS:.0f} s to read, so only its start is compared"
            " between jobs. Put a version of the data in `settings`."
        )
    if stage in readings and _checksum(again, stage) != _checksum(readings, stage):
        readings = _what_repeats(batches, readings)
        shape = []  # Padding can differ from one order to the next.

    described = devices.describe([])
    processor = [described["hardware"]["cpu"], tf.__version__, np.__version__]
    return {fingerprints.BATCHES: {"shape": shape, "readings": readings, "processor": processor}}


def _checksum(readings: Readings, stage: str) -> int | None:
    return readings[stage]["examples"]["checksum"] if stage in readings else None


def _what_repeats(batches: Batches, first: Readings) -> Readings:
    """Keep only the sums that a second whole pass agrees on. Augmentation changes the others."""
    if "all" not in first:
        return {}
    second, _ = _read(_one_pass(batches))
    again = second.get("all", {})
    kept = {}
    for part, sums in first["all"].items():
        if part == "rows":
            agree = again.get(part) == sums
        else:
            agree = again.get(part, {}).get("checksum") == sums["checksum"]
        if agree:
            kept[part] = sums
    # If each pass leaves out other rows, the labels of two passes can still agree by chance.
    drops_remainder = tf.nest.flatten(batches.spec)[0].shape[0] is not None
    if "examples" not in kept and (drops_remainder or batches.limit):
        kept.pop("labels", None)
    if "labels" not in kept:
        note("this data differs in every pass, so a change to its labels may go unnoticed.")
    return {"all": kept}


def _one_pass(batches: Batches) -> Iterable[Any]:
    """The batches of the whole data set or, if it may never end, of one epoch."""
    source = batches.x
    seed_python(batches.seed_of(0))
    if isinstance(source, keras.utils.PyDataset):
        return (source[index] for index in range(source.num_batches or batches.limit or 0))
    dataset = source if isinstance(source, tf.data.Dataset) else source(batches.seed_of(0))
    if batches.limit and dataset.cardinality() < 0:
        return dataset.take(batches.limit)
    # A Dataset keeps the form in which it was first read. Under determinism that form is slow, so
    # read a new Dataset around the user's.
    return dataset.skip(0)


def _read(one_pass: Iterable[Any]) -> tuple[Readings, list[Any]]:
    """Add up the batches until they or the time run out. Also return the first one's shape."""
    deadline = time.monotonic() + MOST_SECONDS
    labels = fingerprints.RowSums()
    examples = fingerprints.RowSums()
    readings: Readings = {}
    shape: list[Any] = []
    row_count = 0
    next_stage = 1
    for count, batch in enumerate(one_pass, 1):
        if not isinstance(batch, tuple | list):
            batch = (batch,)
        inputs, targets = _columns(batch[0]), _columns(batch[1:])
        labels.add(targets)
        examples.add(inputs + targets)
        row_count += len(inputs[0])
        shape = shape or list(inputs[0].shape)
        if count == next_stage:
            readings[str(count)] = {"labels": labels.summary(), "examples": examples.summary()}
            next_stage *= FIRST_BATCHES
        if time.monotonic() > deadline or jobs.is_warned():
            return readings, shape
    sums = {"labels": labels.summary(), "examples": examples.summary()}
    readings["all"] = {"rows": row_count, **sums}
    return readings, shape


def _columns(nested: Any) -> list[np.ndarray]:
    columns = []
    for value in tf.nest.flatten(nested):
        if isinstance(value, tf.RaggedTensor):
            value = np.array([repr(row) for row in value.to_list()], object)
        elif isinstance(value, tf.SparseTensor):
            value = tf.sparse.to_dense(value)
        if value is not None:
            columns.append(np.atleast_1d(np.asarray(value)))
    return columns


def _stride(array: Any, every_row: bool) -> int:
    """Return N, where every Nth piece of the array is to be read."""
    is_on_disk = isinstance(array, rows.Rows) and not isinstance(array.source, rows.InMemory)
    if every_row or not is_on_disk:
        return 1
    return max(math.ceil(array.nbytes / MOST_FROM_DISK), 1)


def _pieces(array: Any, stride: int = 1) -> Iterator[np.ndarray]:
    if not array.shape:
        array = np.atleast_1d(array)
    rows_at_once = max(PIECE // max(math.prod(array.shape[1:]), 1), 1)
    for start in range(0, len(array), rows_at_once * stride):
        yield array[start : start + rows_at_once]
