"""Data that is given as arrays: checking it, and reading its rows (Episodes 5 and 8)."""

import mmap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from .masks import MASKED, unmasked
from .messages import Refused

Reader = Callable[[tf.Tensor], tf.Tensor]  # from row numbers to those rows


def is_arrays(x: Any) -> bool:
    """Say whether `x` is an array, or a list or dict of them, and not a source of batches."""
    return isinstance(x, dict | list | tuple) or hasattr(x, "shape")


def pack(x: Any, y: Any, sample_weight: Any) -> Any:
    """Nest the arrays as Keras nests a batch, each as a NumPy array or a tensor."""
    if tf.nest.is_nested(y) and sample_weight is not None and not tf.nest.is_nested(sample_weight):
        one_weight = sample_weight
        sample_weight = tf.nest.map_structure(lambda _: one_weight, y)  # the same for each output
    packed = keras.utils.pack_x_y_sample_weight(x, y, sample_weight)
    return tf.nest.map_structure(_as_array, keras.tree.lists_to_tuples(packed))


def count_rows(arrays: Any) -> int:
    """Return the number of rows, which all the arrays must agree on."""
    lengths = [array.shape[0] if len(array.shape) else 0 for array in tf.nest.flatten(arrays)]
    if len(set(lengths)) > 1 or lengths[0] == 0:
        raise Refused(f"x, y and weights must be arrays with equally many rows, not {lengths[:9]}.")
    return lengths[0]


def reader(array: Any) -> Reader:
    """Return a function that reads rows of the array. As in `fit`, floats get Keras's own type."""
    dtype = tf.as_dtype(array.dtype)
    if dtype.is_floating:
        dtype = tf.as_dtype(keras.config.floatx())

    if isinstance(getattr(array, "_mmap", None), mmap.mmap):
        return _disk_reader(array, dtype)

    tensor = tf.cast(array, dtype) if tf.is_tensor(array) else tf.constant(array, dtype)
    return lambda rows: tf.gather(tensor, rows)


def checked_for_masks(batch: Any) -> Any:
    """Return a batch from a generator or a PyDataset, provided that none of it is masked."""
    for array in tf.nest.flatten(batch):
        unmasked(array)
    return batch


@contextmanager
def refusing_masks() -> Iterator[None]:
    """Refuse to turn an array with masked values into a tensor, until the `with` ends.

    This covers the arrays that slurmfit never sees, such as those that a Dataset is made from.
    Before TensorFlow converts any object, it looks for a method called `__tf_tensor__`. That
    look is our only chance to see the mask, which the conversion drops.
    """

    def look_up(array: np.ma.MaskedArray, name: str) -> Any:
        if name == "__tf_tensor__":
            unmasked(array)
        raise AttributeError(f"{type(array).__name__!r} object has no attribute {name!r}")

    is_outermost = not hasattr(np.ma.MaskedArray, "__getattr__")
    if is_outermost:
        np.ma.MaskedArray.__getattr__ = look_up  # type: ignore[attr-defined]
    try:
        yield
    except tf.errors.OpError as error:
        if MASKED in error.message:  # a pipeline wraps our refusal in an error of its own
            raise Refused(MASKED) from None
        raise
    finally:
        if is_outermost:
            del np.ma.MaskedArray.__getattr__  # type: ignore[attr-defined]


def _as_array(value: Any) -> Any:
    if tf.is_tensor(value):
        return value
    return unmasked(np.asanyarray(value))  # `asarray` would forget a mask, or a memory map


def _disk_reader(array: Any, dtype: tf.DType) -> Reader:
    """Return a reader of a memory map, which keeps no more than a batch in memory."""

    def read_from_disk(rows: np.ndarray) -> np.ndarray:
        values = np.asarray(array[rows], dtype.as_numpy_dtype)
        # Give the pages back, or every page that was ever read counts as this job's memory.
        # A copy-on-write map must keep them, because it may hold changes that the file does not.
        if array.mode != "c":
            array._mmap.madvise(mmap.MADV_DONTNEED)
        return values

    def read(rows: tf.Tensor) -> tf.Tensor:
        values = tf.numpy_function(read_from_disk, [rows], dtype, stateful=False)
        return tf.ensure_shape(values, (None, *array.shape[1:]))

    return read
