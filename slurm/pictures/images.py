"""From an image file to the pixels that a model sees. Training and prediction both use this."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

from slurmfit import Refused

from . import decoding, depth

NO_SCALE: depth.Scale = {}  # each deep image then gets a scale of its own
# How to turn the stored pixels upright, for each EXIF orientation.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read(path: str | Path, size: int, scale: depth.Scale | None = NO_SCALE) -> np.ndarray:
    """Return the image as a viewer shows it, squeezed to a square of uint8 RGB pixels.

    `scale` gives black and white for images of more than 8 bits. A file that is damaged, or is
    not an image, raises decoding.Unreadable.
    """
    with decoding.opened(path, size) as decoded:
        return np.asarray(shown(decoded, size, scale))


def read_again(path: str, size: int, scale: depth.Scale | None) -> np.ndarray:
    """Read a file that was tried before. If it fails now, the program stops with the cause."""
    try:
        return read(path, size, scale)
    except decoding.Unreadable as reason:
        raise Refused(f"{path!r} changed while the job ran: {reason}.") from None


def shown(
    decoded: decoding.Decoded, size: int, scale: depth.Scale | None = NO_SCALE
) -> Image.Image:
    """Return a decoded picture as a square that is upright and in sRGB."""
    picture = decoded.picture
    if isinstance(picture, depth.DeepImage):
        picture = depth.eight_bit(picture, scale)
    picture = square(picture, size)
    if decoded.orientation in _UPRIGHT:
        picture = picture.transpose(_UPRIGHT[decoded.orientation])
    return _in_srgb(picture, decoded.colour_profile)


def square(picture: Image.Image, size: int) -> Image.Image:
    """Squeeze a picture to a square, with white behind anything transparent."""
    if picture.mode in ("1", "L", "LA"):
        mode = "L"
    elif picture.mode == "CMYK":
        mode = "CMYK"  # its colour profile describes these four inks
    else:
        mode = "RGB"

    if picture.has_transparency_data:
        colours = picture.convert("RGBA")
        picture = Image.new("RGB", picture.size, "white")
        picture.paste(colours, mask=colours)
    if picture.mode != mode:
        picture = picture.convert(mode)
    return picture.resize((size, size), Image.Resampling.BICUBIC)


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    """Apply the colour profile that phones and scanners embed."""
    if not profile:
        return picture.convert("RGB")
    srgb = ImageCms.createProfile("sRGB")
    try:
        converted = ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB")
    except ImageCms.PyCMSError:  # viewers, too, show an image whose profile is broken
        converted = None
    return converted or picture.convert("RGB")
