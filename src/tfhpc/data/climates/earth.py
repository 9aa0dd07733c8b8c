"""The picture of the Earth, the climate of each pixel, and the tiles that are cut from it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

PICTURE = Path(__file__).with_name("blue-marble.jpg")
_ZONE_MAP = Path(__file__).with_name("koppen-geiger.png")
# The Köppen-Geiger zones, in the order of their numbers in the map. It counts from 1.
_ZONES = """Af Am As Aw BSh BSk BWh BWk Cfa Cfb Cfc Csa Csb Csc Cwa Cwb Cwc
Dfa Dfb Dfc Dfd Dsa Dsb Dsc Dsd Dwa Dwb Dwc Dwd EF ET"""
# In alphabetical order, so that the arrays and the class folders give a class the same number.
CLASSES = {
    "continental": "Dfa Dfb Dsa Dsb Dwa Dwb",
    "desert": "BWh BWk",
    "ice": "EF",
    "rainforest": "Af Am",
    "savanna": "As Aw",
    "steppe": "BSh BSk",
    "subarctic": "Dfc Dfd Dsc Dsd Dwc Dwd",
    "temperate": "Cfa Cfb Cfc Csa Csb Csc Cwa Cwb Cwc",
    "tundra": "ET",
}
SEA = -1
TILE = 32  # pixels on a side
REGION = 224
USUAL_STRIDE = 16
PIXELS_A_DEGREE = 15
_LEAST_LAND = 0.75
_SOUTHERN_EDGE = (90 + 60) * PIXELS_A_DEGREE  # Antarctica is left out


@dataclass(frozen=True)
class Region:
    """A square of the picture. No tile crosses its edge, so two regions share no pixel."""

    top: int
    left: int

    def of(self, whole: np.ndarray) -> np.ndarray:
        """Return this region's part of a picture or a map."""
        return whole[self.top : self.top + REGION, self.left : self.left + REGION]


def picture() -> np.ndarray:
    with Image.open(PICTURE) as image:
        return np.asarray(image.convert("RGB"))


def climate_map() -> np.ndarray:
    """Return the class of each pixel of the picture, or SEA."""
    with Image.open(PICTURE) as image, Image.open(_ZONE_MAP) as zone_map:
        zones = np.asarray(zone_map.resize(image.size, Image.Resampling.NEAREST))
    class_of_zone = np.full(256, SEA, np.int8)
    for label, names in enumerate(CLASSES.values()):
        for name in names.split():
            class_of_zone[_ZONES.split().index(name) + 1] = label
    climates = class_of_zone[zones]
    climates[_SOUTHERN_EDGE:] = SEA
    return climates


def regions(climates: np.ndarray) -> list[Region]:
    """Return every region that has land. A region's number is its place in this list.

    Those with too little land for a tile at the usual stride come last, so that the class
    folders hold regions 0, 1, 2 and so on, with no gap.
    """
    height, width = climates.shape
    corners = [(top, left) for top in range(0, height, REGION) for left in range(0, width, REGION)]
    squares = [Region(*corner) for corner in corners]
    with_land = [region for region in squares if (region.of(climates) != SEA).any()]
    return sorted(with_land, key=lambda region: not len(tiles(climates, region, USUAL_STRIDE)))


def tiles(climates: np.ndarray, region: Region, stride: int) -> np.ndarray:
    """Return a row of top, left and label for each tile of a region that is mostly land.

    The label is the class that most of the tile's land has.
    """
    part = region.of(climates[:_SOUTHERN_EDGE])
    if min(part.shape) < TILE:
        return np.empty((0, 3), np.int64)
    pixels = np.stack([_count_in_tiles(part == label, stride) for label in range(len(CLASSES))])
    rows, columns = np.nonzero(pixels.sum(axis=0) >= _LEAST_LAND * TILE**2)
    labels = pixels.argmax(axis=0)[rows, columns]
    return np.column_stack([region.top + rows * stride, region.left + columns * stride, labels])


def latitude(row: np.ndarray | float) -> np.ndarray | float:
    return 90 - row / PIXELS_A_DEGREE


def longitude(column: np.ndarray | float) -> np.ndarray | float:
    return column / PIXELS_A_DEGREE - 180


def _count_in_tiles(marked: np.ndarray, stride: int) -> np.ndarray:
    """Count the marked pixels of each tile, first down the rows and then across the columns."""
    windows = np.lib.stride_tricks.sliding_window_view
    down = windows(marked, TILE, axis=0)[::stride].sum(axis=-1)
    return windows(down, TILE, axis=1)[:, ::stride].sum(axis=-1)
