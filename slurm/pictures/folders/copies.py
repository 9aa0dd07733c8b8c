"""Finding images that were resized or compressed again, and so differ a little in every pixel."""

from collections.abc import Iterator

import numpy as np

from .survey import Examined

# The difference between two thumbnails is measured as a share of their own contrast.
CONVERTED_TOLERANCE = 0.12  # for two files of different size, format or quality
SAVED_AGAIN_TOLERANCE = 0.04  # for two files that were saved alike, in a format that loses detail
LOSSY_FORMATS = ("JPEG", "MPO", "WEBP", "HEIF", "AVIF")
BRIGHTNESS_TOLERANCE = 2  # grey levels, out of 255
LEAST_CONTRAST = 4  # flatter images all look alike
MOST_LOOKALIKES = 8  # with more, it is the subject that repeats, as under a fixed camera
ROWS_AT_ONCE = 128


def near_copies(examined: dict[str, Examined]) -> Iterator[tuple[str, str]]:
    """Yield pairs of paths that hold the same picture, although their pixels differ."""
    distinct = {facts.pixel_digest: path for path, facts in examined.items() if facts.thumbnail}
    paths = [distinct[digest] for digest in sorted(distinct)]
    if not paths:
        return
    pixels = b"".join(examined[path].thumbnail or b"" for path in paths)
    thumbnails = np.frombuffer(pixels, np.uint8).reshape(len(paths), -1)

    for row, other_row, difference in _lookalikes(thumbnails):
        path, other = paths[row], paths[other_row]
        encoding = examined[path].encoding
        was_converted = encoding != examined[other].encoding
        was_saved_again = encoding.format in LOSSY_FORMATS and difference < SAVED_AGAIN_TOLERANCE
        if was_converted or was_saved_again:
            yield path, other


def _lookalikes(thumbnails: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """Yield two row numbers and their difference, for each pair that looks the same.

    Comparing every pair would take too long in a large set. A copy keeps its brightness, so the
    images are sorted by that, and each is compared with its neighbours only.
    """
    brightness = thumbnails.mean(axis=1)
    order = np.argsort(brightness, kind="stable")
    ascending = brightness[order]
    for start in range(0, len(order), ROWS_AT_ONCE):
        rows = order[start : start + ROWS_AT_ONCE]
        first = np.searchsorted(ascending, brightness[rows[0]] - BRIGHTNESS_TOLERANCE)
        last = np.searchsorted(ascending, brightness[rows[-1]] + BRIGHTNESS_TOLERANCE, "right")
        neighbours = order[first:last]

        differences = _differences(thumbnails[rows], thumbnails[neighbours])
        brightness_gaps = np.abs(brightness[rows, np.newaxis] - brightness[neighbours])
        alike = (differences < CONVERTED_TOLERANCE) & (brightness_gaps <= BRIGHTNESS_TOLERANCE)
        alike &= rows[:, np.newaxis] != neighbours
        alike[alike.sum(axis=1) > MOST_LOOKALIKES] = False
        for row, column in np.argwhere(alike):
            yield rows[row], neighbours[column], differences[row, column]


def _differences(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return the root mean square difference of every pair, as a share of our image's contrast."""
    ours = ours - ours.mean(axis=1, keepdims=True, dtype=np.float32)
    theirs = theirs - theirs.mean(axis=1, keepdims=True, dtype=np.float32)
    our_variance = ours.var(axis=1, keepdims=True)
    covariance = ours @ theirs.T / ours.shape[1]
    mean_square = (our_variance + theirs.var(axis=1) - 2 * covariance).clip(min=0)

    contrast = np.sqrt(our_variance)
    differences = np.sqrt(mean_square) / contrast.clip(min=LEAST_CONTRAST)
    return np.where(contrast < LEAST_CONTRAST, np.inf, differences)
