"""Images of more than 8 bits, which this package calls deep.

A deep image has no agreed black and white. Stretching each one alone would erase the differences
in brightness between them, so all the images of a set share one scale.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

Scale = dict[str, list[float]]  # the values of black and white, for "integer" and "float" images
Range = tuple[str, float, float]  # one image's kind, lowest value and highest value

USUAL_NO_DATA = (-999, -9999, -99999, -32767, -32768)
HUGE = 1e30  # no measurement is this large, but netCDF's and GDAL's fill values are
MEASURED_SIDE = 2048  # a larger image is measured on a sample of its pixels


@dataclass
class DeepImage:
    """The numbers that a file stores, shaped (height, width) or (height, width, 3)."""

    stored: np.ndarray
    opacity: np.ndarray | None = None  # from 0 to 255, for each pixel
    transparent_value: int | tuple[int, ...] | None = None
    no_data: float | None = None

    @property
    def kind(self) -> str:
        return "float" if self.stored.dtype.kind == "f" else "integer"

    def as_floats(self) -> np.ndarray:
        """Return a copy of the numbers, as floats that are wide enough for them."""
        is_64_bit = self.stored.itemsize > 4
        return self.stored.astype(np.float64 if is_64_bit else np.float32)

    def alpha(self) -> np.ndarray | None:
        """Return each pixel's opacity, or None if the image has no transparency."""
        if self.transparent_value is None:
            return self.opacity
        is_opaque = np.atleast_3d(self.stored != self.transparent_value).any(axis=2)
        return np.where(is_opaque, 255, 0).astype(np.uint8)

    def measurements(self) -> np.ndarray:
        """Return the numbers as floats, with NaN where a pixel is transparent or has no data."""
        values = self.as_floats()
        values[np.abs(values) >= HUGE] = np.nan
        if self.no_data is not None and abs(self.no_data) < HUGE:
            values[values == values.dtype.type(self.no_data)] = np.nan
        lowest = _lowest(values)
        if lowest in USUAL_NO_DATA:
            values[values == lowest] = np.nan
        alpha = self.alpha()
        if alpha is not None:
            values[alpha == 0] = np.nan
        return values


def measure(image: DeepImage) -> Range | None:
    """Return the range of one image without its hot pixels, or None if it holds no data."""
    height, width = image.stored.shape[:2]
    row_step = 1 + height // MEASURED_SIDE
    column_step = 1 + width // MEASURED_SIDE
    values = image.measurements()[::row_step, ::column_step]

    # A hot pixel or column fills no 2 x 2 block, so the blocks give the range of the real signal.
    shifts = [(0, 0), (0, 1), (1, 0), (1, 1)]
    blocks = np.stack([np.roll(values, shift, axis=(0, 1)) for shift in shifts])
    usual_low = _lowest(blocks.max(axis=0))
    usual_high = _highest(blocks.min(axis=0))
    low, high = _extremes_near(values, usual_low, usual_high)
    if np.isnan(low):
        return None
    return image.kind, low, high


def choose(ranges: dict[str, Range], recorded: Scale) -> Scale:
    """Return one scale for all the named ranges, and print it.

    A model's `recorded` scale is kept. Only a kind of image that it lacks is measured.
    """
    scale = dict(recorded)
    for kind in sorted({its_kind for its_kind, _, _ in ranges.values()}):
        names = [name for name in ranges if ranges[name][0] == kind]
        ends = np.array([ranges[name][1:] for name in names])
        if kind not in recorded:
            scale[kind] = _black_and_white(ends)
        black, white = scale[kind]
        origin = "as in training" if kind in recorded else "measured on them all"
        print(f"Deep {kind} images: {len(names)}. Black is {black:g}, white {white:g}, {origin}.")
        _report_faint_or_clipped(names, ends, black, white)
    return scale


def eight_bit(image: DeepImage, scale: Scale | None) -> Image.Image:
    """Apply a scale to an image.

    `scale` is None for a model that stores none. Such a model was trained on the numbers as they
    are stored, with no special treatment of missing data, and must be given the same.
    """
    if scale is None:
        values = np.nan_to_num(image.as_floats(), posinf=0, neginf=0)
        alpha = image.opacity
    else:
        values = image.measurements()
        alpha = image.alpha()

    if scale and image.kind in scale:
        black, white = scale[image.kind]
    else:
        black, white = _scale_of_one_image(image, values)
    values -= black
    if white > black:
        values *= 255 / (white - black)
    else:
        values *= 255
    values = np.nan_to_num(values.clip(0, 255), copy=False)

    result = Image.fromarray(values.round().astype(np.uint8))
    if alpha is not None:
        result.putalpha(Image.fromarray(alpha))
    return result


def _black_and_white(ends: np.ndarray) -> list[float]:
    """Span the (low, high) rows of `ends`, apart from a few files that are in other units."""
    usual_low = np.quantile(ends[:, 0], 0.1, method="nearest")
    usual_high = np.quantile(ends[:, 1], 0.9, method="nearest")
    return _extremes_near(ends, float(usual_low), float(usual_high))


def _report_faint_or_clipped(
    names: list[str], ends: np.ndarray, black: float, white: float
) -> None:
    own_range = np.ptp(ends, axis=1)
    shown_range = np.ptp(ends.clip(black, white), axis=1)
    is_faint = shown_range < (white - black) / 10
    is_clipped = shown_range < own_range / 2
    rows = np.flatnonzero(is_faint | is_clipped)
    for row in rows[:3]:
        low, high = ends[row]
        print(f"  Faint or clipped: {names[row]}, from {low:g} to {high:g}")
    if len(rows):
        print(f"  {len(rows)} in all. If they are in other units than the rest, convert them.")


def _scale_of_one_image(image: DeepImage, values: np.ndarray) -> list[float]:
    """Choose black and white for an image that belongs to no set, much as a viewer would."""
    if image.stored.dtype.kind == "u" and image.stored.itemsize == 2:
        return [0, 65535]
    low = _lowest(values)
    high = _highest(values)
    for white in (1, 255, 65535):
        if low >= 0 and high <= white:
            return [0, white]
    return [low, high]


def _extremes_near(values: np.ndarray, low: float, high: float) -> list[float]:
    """Return the lowest and highest value, ignoring any far outside the range `low` to `high`."""
    margin = 2 * (high - low)
    if margin > 0:
        values = values[(values >= low - margin) & (values <= high + margin)]
    return [_lowest(values), _highest(values)]


def _lowest(values: np.ndarray) -> float:
    return float(np.fmin.reduce(values, axis=None))  # unlike nanmin, quiet when all are NaN


def _highest(values: np.ndarray) -> float:
    return float(np.fmax.reduce(values, axis=None))
