"""DataFrames and Series of pandas, read as `model.fit` reads them."""

from typing import Any

import numpy as np

from .messages import Refused
from .text import printable


class Column(np.ndarray):
    """The values of a Series. Keras gives these to the model with the shape (rows, 1)."""


def to_array(table: Any, floats: str) -> np.ndarray:
    """Return a DataFrame's or Series's values. Columns of different types all become `floats`."""
    array = np.asanyarray(table)
    if array.dtype == object and not _is_text_or_sequences(array):
        try:
            array = table.to_numpy(floats, na_value=np.nan)
        except (TypeError, ValueError):
            raise Refused(_not_numbers(table)) from None
    elif array.dtype.kind in "mM":
        raise Refused(_not_numbers(table))
    return array.view(Column) if type(table).__name__ == "Series" else array


def shaped_for_keras(array: Any) -> Any:
    """Give a Series its second axis, and return any other array as it is."""
    return np.asarray(array)[:, None] if isinstance(array, Column) else array


def _is_text_or_sequences(array: np.ndarray) -> bool:
    return all(isinstance(value, str | bytes | list | np.ndarray) for value in array.flat)


def _not_numbers(table: Any) -> str:
    frame = table.to_frame() if table.ndim == 1 else table
    names = [str(name) for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
    return (
        f"These columns do not hold numbers: {printable(', '.join(names))}. Turn them into numbers,"
        " for example with pandas.get_dummies, or give each column of text as an input of its own,"
        " with no missing values."
    )
