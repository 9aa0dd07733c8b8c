"""Masked arrays, which netCDF4 and other readers of scientific files return for missing values."""

import numpy as np

from .messages import Refused

MASKED = (
    "The data has a masked array, in which some values are missing. TensorFlow ignores masks, and"
    " would use the fill values, such as -999, as if they were measurements. Leave out those rows,"
    " or choose what replaces the values, with array.filled(VALUE)."
)


def unmasked(array: np.ndarray) -> np.ndarray:
    """Return the array without its mask, provided that the mask hides nothing."""
    if not isinstance(array, np.ma.MaskedArray):
        return array
    if np.ma.is_masked(array):
        raise Refused(MASKED)
    return array.data
