"""Trying every file before anything depends on it."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from PIL import Image

from slurmfit import devices
from slurmfit.text import printable

from .. import decoding, depth, images
from .listing import Listing

EXAMINED_SIZE = 128  # a large JPEG is decoded only as finely as a model of this size sees it
THUMBNAIL_SIZE = 16
FILES_AT_ONCE = 256


@dataclass(frozen=True, slots=True)
class Examined:
    """What decoding one file showed."""

    file_digest: bytes
    pixel_digest: bytes
    encoding: decoding.Encoding
    thumbnail: bytes | None  # grey pixels, for an image of 8 bits
    range: depth.Range | None  # for a deep image
    left_out: str | None


class Survey(Listing):
    """A listing that also decodes files, and reports what it found."""

    def __init__(self) -> None:
        super().__init__()
        self.examined: dict[str, Examined] = {}

    def readable(self, paths: list[str]) -> list[str]:
        """Decode the files on all of the job's cores, and return those that are images."""
        with ThreadPoolExecutor(devices.cores()) as pool:
            # In parts, so that an error does not have to wait for all the other files.
            for start in range(0, len(paths), FILES_AT_ONCE):
                list(pool.map(self._try_file, paths[start : start + FILES_AT_ONCE]))
        return [path for path in paths if path in self.examined]

    def has_images(self, folder: str) -> bool:
        """Say whether any file below a folder is an image. Nothing is recorded."""
        trial = Survey()
        return any(trial._try_file(path) for path in trial.files(folder))

    def scale(self, paths: Iterable[str], recorded: depth.Scale) -> depth.Scale:
        """Return the scale for the deep images among these, keeping a model's `recorded` one."""
        ranges = {}
        for path in paths:
            its_range = self.examined[path].range
            if its_range:
                ranges[printable(path)] = its_range
        return depth.choose(ranges, recorded)

    def report(self, top: str | None = None) -> list[dict[str, str]]:
        """Print what was left out. Return the skipped files, named from `top` if it is given."""
        rows = []
        for path, reason in sorted(self.skipped.items()):
            row = {"file": shown_path(path, top), "reason": printable(reason)}
            print(f"Skipped {row['file']}: {row['reason']}")
            rows.append(row)

        if self.leftovers:
            names = some_of({printable(os.path.basename(path)) for path in self.leftovers})
            print(f"Ignored {len(self.leftovers)} hidden or system files and folders: {names}")

        partly_read = defaultdict(list)
        for path, examined in self.examined.items():
            if examined.left_out:
                partly_read[examined.left_out].append(path)
        for left_out, paths in sorted(partly_read.items()):
            example = shown_path(min(paths), top)
            print(f"Ignored {left_out} of {len(paths)} TIFF files, such as {example}")
        return rows

    def _try_file(self, path: str) -> bool:
        try:
            self.examined[path] = examine(path)
        except decoding.Unreadable as reason:
            self.skipped[path] = str(reason)
        return path in self.examined


def examine(path: str) -> Examined:
    """Decode one file. This raises decoding.Unreadable if it is not a usable image."""
    thumbnail = None
    its_range = None
    with decoding.opened(path, EXAMINED_SIZE) as decoded:
        if isinstance(decoded.picture, depth.DeepImage):
            its_range = depth.measure(decoded.picture)
        else:
            thumbnail = images.shown(decoded, THUMBNAIL_SIZE).convert("L").tobytes()
        return Examined(
            file_digest=_file_digest(path),
            pixel_digest=_pixel_digest(decoded.picture),
            encoding=decoded.encoding,
            thumbnail=thumbnail,
            range=its_range,
            left_out=decoded.left_out,
        )


def shown_path(path: str, top: str | None) -> str:
    """Return a path for a log, from the folder `top` if it is given."""
    return printable(os.path.relpath(path, top) if top else path)


def some_of(names: Iterable[str], most: int = 6) -> str:
    """Return the first few names, for a message."""
    ordered = sorted(names)
    if len(ordered) > most:
        ordered = [*ordered[:most], "..."]
    return ", ".join(ordered)


def _file_digest(path: str) -> bytes:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while part := file.read(2**20):
            digest.update(part)
    return digest.digest()


def _pixel_digest(picture: Image.Image | depth.DeepImage) -> bytes:
    """Return a digest that a change of metadata, or of lossless format, leaves the same."""
    if isinstance(picture, depth.DeepImage):
        pixels = picture.as_floats()
    elif picture.has_transparency_data:
        pixels = np.asarray(picture.convert("RGBA"))
        if pixels[..., 3].min() == 255:
            pixels = pixels[..., :3]
    else:
        pixels = np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
    digest = hashlib.sha256(str(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.digest()
