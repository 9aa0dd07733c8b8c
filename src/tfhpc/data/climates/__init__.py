"""The research project's data, as ordinary files that need no code of ours to read."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from tfhpc.data import staging
from tfhpc.data.climates import earth
from tfhpc.data.climates.earth import CLASSES, SEA, TILE, USUAL_STRIDE, Region
from tfhpc.errors import UserError

NAME = "climates"
FOLDS = 5
MOST_FILES = 50_000  # more than this would burden a shared file system
_HERE = Path(__file__).parent


def folder() -> Path:
    """Return the folder of the tiles. The first call makes them, which needs no network."""
    shared = staging.folder() / NAME
    nearest = next(path for path in (shared, *shared.parents) if path.exists())
    if shared.exists() or os.access(nearest, os.W_OK):
        return make(shared)
    return make(Path.home() / ".cache/tfhpc" / NAME)


def make(target: Path, stride: int = USUAL_STRIDE) -> Path:
    """Write the tiles into a new folder, and return it. A folder that exists is left as it is."""
    with staging.staged(target.absolute()) as partial:
        if partial:
            partial.mkdir()
            _write(partial, stride)
    return target.absolute()


def _write(target: Path, stride: int) -> None:
    picture = earth.picture()
    climates = earth.climate_map()
    regions = earth.regions(climates)
    by_region = [earth.tiles(climates, region, stride) for region in regions]
    tops, lefts, labels = np.concatenate(by_region).T
    numbers = np.repeat(np.arange(len(regions)), [len(some) for some in by_region])

    _require_room(target, len(labels) * TILE * TILE * 3)
    with (target / "images.npy").open("wb") as file:
        # One tile at a time, because a stride of 1 gives gigabytes.
        header = {"descr": "|u1", "fortran_order": False, "shape": (len(labels), TILE, TILE, 3)}
        np.lib.format.write_array_header_1_0(file, header)
        for top, left in zip(tops, lefts, strict=True):
            file.write(picture[top : top + TILE, left : left + TILE].tobytes())
    np.save(target / "labels.npy", labels)
    np.save(target / "regions.npy", numbers)
    centres = [earth.latitude(tops + TILE / 2), earth.longitude(lefts + TILE / 2)]
    np.save(target / "places.npy", np.column_stack(centres))
    (target / "classes.txt").write_text("".join(f"{name}\n" for name in CLASSES), "utf-8")
    _write_region_table(target / "regions.csv", regions, by_region)
    if len(labels) <= MOST_FILES:
        write_class_folders(target)

    shutil.copyfile(earth.PICTURE, target / "earth.jpg")
    np.save(target / "climate-map.npy", climates)
    np.save(target / "region-map.npy", _region_map(climates, regions))
    for name in ("README.txt", "LICENSE"):
        shutil.copyfile(_HERE / name, target / name)


def write_class_folders(target: Path) -> None:
    """Save the tiles of a folder's arrays again, as tiles/CLASS/region-NNN/NNNNN.png."""
    images = np.load(target / "images.npy", mmap_mode="r")
    labels = np.load(target / "labels.npy")
    regions = np.load(target / "regions.npy")
    names = list(CLASSES)
    for row, image in enumerate(images):
        place = target / "tiles" / names[labels[row]] / f"region-{regions[row]:03}"
        place.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(place / f"{row:05}.png")


def _require_room(target: Path, size: int) -> None:
    if shutil.disk_usage(target).free < size:
        raise UserError(f"These tiles need {size / 1e9:.1f} GB. Choose a larger stride or disk.")


def _write_region_table(path: Path, regions: list[Region], by_region: list[np.ndarray]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["region", "fold", "north", "west", "tiles", "commonest"])
        for number, (region, tiles) in enumerate(zip(regions, by_region, strict=True)):
            north = f"{earth.latitude(region.top):.1f}"
            west = f"{earth.longitude(region.left):.1f}"
            commonest = list(CLASSES)[np.bincount(tiles[:, 2]).argmax()] if len(tiles) else ""
            table.writerow([number, number % FOLDS, north, west, len(tiles), commonest])


def _region_map(climates: np.ndarray, regions: list[Region]) -> np.ndarray:
    numbers = np.full(climates.shape, SEA, np.int16)
    for number, region in enumerate(regions):
        region.of(numbers)[:] = number
    numbers[climates == SEA] = SEA
    return numbers
