"""Grey, RGB and multi-band TIFFs of any depth, which Pillow refuses or misreads."""

import logging
from typing import Any, BinaryIO

import imagecodecs  # noqa: F401  Without it, tifffile would blame the file for its compression.
import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from .depth import DeepImage

# tifffile reports odd metadata without naming the file, and raises an error for real damage.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def first_page(file: BinaryIO) -> Any:
    """Return a TIFF's first page, or None if its colours are of a kind that Pillow reads better.

    Those are palettes, 8-bit CMYK, YCbCr, Lab, and greys of fewer than 8 bits.
    """
    pages = tifffile.TiffFile(file).pages
    if not pages:
        raise ValueError("the TIFF has no pages")
    page = pages.first
    is_grey_or_rgb = page.photometric in (
        PHOTOMETRIC.MINISBLACK,
        PHOTOMETRIC.MINISWHITE,
        PHOTOMETRIC.RGB,
    )
    if is_grey_or_rgb and page.bitspersample >= 8:
        return page
    if page.photometric == PHOTOMETRIC.SEPARATED and page.bitspersample == 16:
        return page
    return None


def decode(page: Any) -> tuple[Image.Image | DeepImage, str | None]:
    """Return a page's picture, and a few words on the part of the file that it leaves out."""
    bands = _bands(page)
    if page.photometric == PHOTOMETRIC.SEPARATED:
        inks = (bands[..., :4] >> 8).astype(np.uint8)  # inks have a fixed range, so need no scale
        return Image.frombytes("CMYK", (page.imagewidth, page.imagelength), inks.tobytes()), None
    bands, opacity = _separate_opacity(page, bands)

    left_out = None
    if bands.shape[2] > 3:
        left_out = "all but the first three bands"
    elif page.parent.pages.is_multipage or page.imagedepth > 1:
        left_out = "all but the first page"
    colours = _grey_or_rgb(bands)

    if colours.dtype != np.uint8:
        declared = page.tags.valueof("GDAL_NODATA")
        no_data = float(declared) if declared else None
        return DeepImage(colours, opacity, no_data=no_data), left_out
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colours = 255 - colours
    picture = Image.fromarray(colours)
    if opacity is not None:
        picture.putalpha(Image.fromarray(opacity))
    return picture, left_out


def _bands(page: Any) -> np.ndarray:
    """Return the numbers shaped (height, width, bands), however the file arranges them."""
    values = page.asarray(squeeze=False, maxworkers=1)
    # The axes are planes, depth, height, width and interleaved bands. The first or last has size 1.
    planes = values[:, 0]
    bands = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    return np.abs(bands) if np.iscomplexobj(bands) else bands


def _separate_opacity(page: Any, bands: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the bands without the one for transparency, and that one from 0 to 255."""
    meaning = page.extrasamples[-1] if page.extrasamples else None
    if meaning not in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
        return bands, None
    colours, last = bands[..., :-1], bands[..., -1]
    opaque = 1 if last.dtype.kind == "f" else 2**page.bitspersample - 1
    if last.dtype != np.uint8 and last.max() != opaque:
        # Programs label any fourth band as transparency. This one is never opaque, so it is a
        # measurement, such as near infrared.
        return bands, None

    share = (last.astype(np.float32) / opaque).clip(0, 1)
    if meaning == EXTRASAMPLE.ASSOCALPHA:  # the colours were multiplied by their opacity
        divisor = np.where(share > 0, share, 1)[..., np.newaxis]
        colours = (colours / divisor).clip(max=opaque).astype(bands.dtype)
    return colours, (255 * share).round().astype(np.uint8)


def _grey_or_rgb(bands: np.ndarray) -> np.ndarray:
    """Show one band as grey, and more as red, green and blue."""
    if bands.shape[2] == 1:
        return bands[..., 0]
    if bands.shape[2] == 2:
        return bands[..., [0, 1, 1]]  # red and cyan: a band of zeros would distort the scale
    return bands[..., :3]
