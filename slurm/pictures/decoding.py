"""Opening an image file of any format, and telling a bad file from a failing machine."""

import errno
import importlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from slurmfit import Refused

from .depth import DeepImage

MAX_PIXELS = 120_000_000  # about 0.5 GB once decoded, for each core that reads
MAX_VALUES = 4 * MAX_PIXELS  # over all the bands of a TIFF
BYTES_PER_PIXEL = 24  # the memory in which any decoder can work

with suppress(ImportError):  # not every cluster can install it
    importlib.import_module("pi_heif").register_heif_opener()
Image.init()
Image.MAX_IMAGE_PIXELS = None  # `opened` applies MAX_PIXELS in its place
warnings.filterwarnings("ignore", module=r"PIL\.")  # odd metadata, in a file that it does not name

# A file's content decides its format. EPS is left out because Pillow would run it as a program.
_WANTED = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "JPEG2000", "PPM", "TGA")
FORMATS = tuple(name for name in _WANTED if name in Image.OPEN)
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_BIT_DEPTH_AT = 24


class Unreadable(Exception):
    """A file cannot be used as an image. The message says why."""


@dataclass(frozen=True)
class Encoding:
    """How a picture was saved."""

    format: str
    size: tuple[int, int]
    details: int  # a hash of the colour mode and of a JPEG's quality


@dataclass
class Decoded:
    """A picture as its file stores it, with what a viewer needs to show it."""

    picture: Image.Image | DeepImage
    encoding: Encoding
    orientation: int | None
    colour_profile: bytes | None
    left_out: str | None = None  # the part of the file that the picture does not show


@contextmanager
def opened(path: str | Path, size: int) -> Iterator[Decoded]:
    """Decode a file that will be shown at `size` pixels.

    This raises Unreadable where the file is at fault, and OSError where the machine is. The same
    goes for the work inside the `with` block, since converting a picture can fail as well.
    """
    needed_bytes = 10**9  # until the header gives the size
    try:
        with open(path, "rb") as file:
            page = _tiff_page(file)
            if page is not None:
                _require_within_limit(page.imagewidth, page.imagelength, page.size)
                needed_bytes = BYTES_PER_PIXEL * page.imagewidth * page.imagelength + page.nbytes
                yield _decode_tiff(page)
            else:
                image = Image.open(file, formats=FORMATS)
                _require_within_limit(image.width, image.height)
                needed_bytes = BYTES_PER_PIXEL * image.width * image.height
                yield _decode_with_pillow(image, file, size)
    except Unreadable:
        raise
    except Exception as error:  # each decoder has its own errors for a damaged file
        raise _cause_of(error, path, needed_bytes) from error


def _tiff_page(file: BinaryIO) -> Any:
    """Return the page that tifffile is to read, or None if the file is one for Pillow."""
    start = file.read(4)
    file.seek(0)
    if not start:
        raise Unreadable("empty file")
    if start not in _TIFF_STARTS:
        return None
    from . import tiffs  # here, so that JPEGs can be read where only Pillow is installed

    return tiffs.first_page(file)


def _require_within_limit(width: int, height: int, values: int = 0) -> None:
    fix = "shrink it or cut it into tiles"
    if width * height > MAX_PIXELS:
        limit = MAX_PIXELS // 10**6
        raise Unreadable(f"{width} x {height} pixels is over the limit of {limit} million; {fix}")
    if values > MAX_VALUES:
        limit = MAX_VALUES // 10**6
        raise Unreadable(f"its bands hold over the limit of {limit} million values; {fix}")


def _decode_tiff(page: Any) -> Decoded:
    from . import tiffs

    picture, left_out = tiffs.decode(page)
    details = hash((page.samplesperpixel, page.compression))
    encoding = Encoding("TIFF", (page.imagewidth, page.imagelength), details)
    return Decoded(picture, encoding, page.tags.valueof("Orientation"), page.iccprofile, left_out)


def _decode_with_pillow(image: Image.Image, file: BinaryIO, size: int) -> Decoded:
    details = hash((image.mode, str(getattr(image, "quantization", None))))
    encoding = Encoding(str(image.format), image.size, details)
    image.draft(None, (2 * size, 2 * size))  # a large JPEG decodes faster at 1/2 to 1/8 of its size
    image.load()

    picture: Image.Image | DeepImage = image
    if image.mode.startswith(("I", "F")):
        picture = _deep_grey(image)
    elif image.format == "PNG":
        file.seek(_PNG_BIT_DEPTH_AT)
        if file.read(1) == bytes([16]):
            picture = _deep_colour_png(file)
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return Decoded(picture, encoding, orientation, image.info.get("icc_profile"))


def _deep_grey(image: Image.Image) -> DeepImage:
    stored = np.asarray(image)
    if image.format == "PPM" and image.mode == "I":  # Pillow widens this format's 16 bits to 32
        stored = stored.astype(np.uint16)
    return DeepImage(stored, transparent_value=image.info.get("transparency"))


def _deep_colour_png(file: BinaryIO) -> DeepImage:
    """Read all 16 bits of each colour, of which Pillow keeps only 8."""
    import imagecodecs

    file.seek(0)
    bands = imagecodecs.png_decode(file.read())
    if bands.shape[2] == 3:
        return DeepImage(bands)
    opacity = (bands[..., -1] >> 8).astype(np.uint8)
    colours = bands[..., 0] if bands.shape[2] == 2 else bands[..., :3]
    return DeepImage(colours, opacity)


def _cause_of(error: Exception, path: str | Path, needed_bytes: int) -> Exception:
    """Return the error to raise. Only a fault of the file itself may lead to its being skipped."""
    if isinstance(error, ImportError):
        return Refused(
            f"Reading {str(path)!r} needs {error.name}, which this Python lacks. "
            "Run: pip install tifffile imagecodecs"
        )
    if isinstance(error, UnidentifiedImageError):
        return Unreadable("not an image in a known format")
    if isinstance(error, PermissionError | FileNotFoundError | IsADirectoryError):
        return Unreadable(error.strerror)
    # A damaged header can make a decoder seek to an impossible place, which gives EINVAL.
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return OSError(error.errno, error.strerror, str(path))
    # Most decoders report a lack of memory as damage, so ask for the memory once more.
    if isinstance(error, MemoryError) or not _can_allocate(needed_bytes):
        return OSError(
            f"Out of memory while reading {str(path)!r}. "
            "Ask for more (--mem), read on fewer cores, or shrink the image."
        )
    return Unreadable(f"damaged image: {str(error).strip()}")


def _can_allocate(count: int) -> bool:
    try:
        np.empty(count, np.uint8)
    except MemoryError:
        return False
    return True
