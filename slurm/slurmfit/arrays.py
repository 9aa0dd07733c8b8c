"""Data that is given as arrays: checking it, and reading its rows (Episodes 5 and 8)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from . import frames, rows, stored
from .masks import MASKED, unmasked
from .messages import Refused
from .rows import Rows

Reader = Callable[[tf.Tensor], Any]  # from row numbers to those rows

# Small arrays in files, such as labels, are quicker to read once. Together they may take this much.
MOST_BYTES_TO_LOAD = 2**26
MOST_INPUTS = 8  # A longer list of arrays of unequal lengths is taken for a list of sequences.
UNEQUAL_SEQUENCES = (
    "The data holds sequences of unequal length, and the rows of a batch must be equally long."
    ' Pad them with keras.utils.pad_sequences(sequences, padding="post", dtype="float32"), and'
    " begin the model with a Masking layer, or with an Embedding that has mask_zero=True. If their"
    " lengths differ widely, give a Dataset made with bucket_by_sequence_length."
)


def is_arrays(x: Any) -> bool:
    """Say whether `x` is an array, or a list or dict of them, and not a source of batches."""
    return isinstance(x, dict | list | tuple) or hasattr(x, "shape")


def pack(x: Any, y: Any, sample_weight: Any) -> Any:
    """Nest the arrays as Keras nests a batch, each as a NumPy array, a tensor or `Rows`."""
    _refuse_list_of_sequences(x, y)
    if tf.nest.is_nested(y) and sample_weight is not None and not tf.nest.is_nested(sample_weight):
        one_weight = sample_weight
        sample_weight = tf.nest.map_structure(lambda _: one_weight, y)  # the same for each output
    packed = keras.utils.pack_x_y_sample_weight(x, y, sample_weight)
    return tf.nest.map_structure(as_array, keras.tree.lists_to_tuples(packed))


def as_array(value: Any) -> Any:
    """Return one array of any kind as a NumPy array, a tensor or `Rows`."""
    if tf.is_tensor(value):
        return value
    columns = getattr(getattr(value, "dtype", None), "names", None)
    if columns:
        raise Refused(
            f"This array is a table with the named columns {', '.join(columns)}. Give each column"
            ' as an array of its own, such as table["NAME"].'
        )
    if isinstance(value, np.ma.MaskedArray):
        value = unmasked(value)
    if rows.is_lazy(value):
        return rows.of(value)
    if stored.library_of(value) == "pandas":
        value = frames.to_array(value, keras.config.floatx())
    array = unmasked(np.asanyarray(value))  # `asarray` would forget a mask that this brings
    if array.dtype == object and array.size and np.ndim(array.flat[0]) > 0:
        if len({np.shape(item) for item in array.flat}) > 1:
            raise Refused(UNEQUAL_SEQUENCES)
        raise Refused("Each row of this array is itself an array. Join them with np.stack.")
    return array


def count_rows(arrays: Any) -> int:
    """Return the number of rows, which all the arrays must agree on."""
    lengths = [array.shape[0] if len(array.shape) else 0 for array in tf.nest.flatten(arrays)]
    if len(set(lengths)) > 1 or lengths[0] == 0:
        text = f"x, y and weights must be arrays with equally many rows, not {lengths[:9]}."
        if len(lengths) > MOST_INPUTS:
            text += " A list stands for several inputs or outputs. Give np.array(rows) for one."
        raise Refused(text)
    return lengths[0]


def load_small(arrays: list[Any]) -> list[Any]:
    """Read the smallest of the arrays that are `Rows` into memory, and leave the others."""
    loaded = list(arrays)
    lazy = [number for number, array in enumerate(arrays) if isinstance(array, Rows)]
    room = MOST_BYTES_TO_LOAD
    for number in sorted(lazy, key=lambda number: arrays[number].nbytes):
        room -= arrays[number].nbytes
        if room >= 0:
            loaded[number] = arrays[number][:]
    return loaded


def reader(array: Any) -> Reader:
    """Return a function that reads rows of the array. As in `fit`, floats get Keras's own type."""
    dtype = tf.as_dtype(array.dtype)
    if dtype.is_floating:
        dtype = tf.as_dtype(keras.config.floatx())
    if isinstance(array, Rows):
        return _reader_in_python(array, dtype)

    array = frames.shaped_for_keras(array)
    tensor = tf.cast(array, dtype) if tf.is_tensor(array) else tf.constant(array, dtype)
    return lambda numbers: tf.gather(tensor, numbers)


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


def _refuse_list_of_sequences(x: Any, y: Any) -> None:
    """Keras reads a list as several inputs, so it would only say that their lengths differ."""
    labels = y.shape[0] if getattr(y, "shape", ()) else None
    for value in x.values() if isinstance(x, dict) else [x]:
        if not isinstance(value, list | tuple):
            continue
        lengths = {len(item) for item in value if _is_sequence(item)}
        if len(lengths) > 1 and (len(value) > MOST_INPUTS or len(value) == labels):
            raise Refused(UNEQUAL_SEQUENCES)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _reader_in_python(array: Rows, dtype: tf.DType) -> Reader:
    """Return a reader that makes no tensor of the whole array."""

    def read_rows(numbers: np.ndarray) -> np.ndarray:
        return np.asarray(array.read(numbers), dtype.as_numpy_dtype)

    def read(numbers: tf.Tensor) -> tf.Tensor:
        values = tf.numpy_function(read_rows, [numbers], dtype, stateful=False)
        return tf.ensure_shape(values, (None, *array.shape[1:]))

    return read
