"""Which data sets and pretrained weights a workshop's episodes need."""

import re
from collections.abc import Iterable
from pathlib import Path

from tfhpc import data
from tfhpc.data import climates, weights
from tfhpc.lesson import Episode

NOTEBOOKS_NEED = ("resnet18", "minilm")  # Notebooks cannot make these, or do without them.
_USES_TILES = re.compile(r"\b(climates|project)\.folder\(")


def uses_tiles(code: str) -> bool:
    """Tell whether a page or a notebook reads the research project's tiles."""
    return bool(_USES_TILES.search(code))


def paths() -> dict[str, Path]:
    """Return the place of each data set and each set of weights, whether it is staged or not."""
    places = {name: data.staged_path(name) for name in data.NAMES}
    return places | {name: data.folder() / name for name in (climates.NAME, *weights.NAMES)}


def needed(episodes: Iterable[Episode]) -> dict[str, Path]:
    """Return the places of those that the episodes read, or tell a learner to fetch."""
    fetched = set()
    for episode in episodes:
        text = episode.path.read_text(encoding="utf-8")
        for names in re.findall(r"tfhpc fetch ([\w -]+)", text):
            fetched.update(names.split())
        if uses_tiles(text):
            fetched.add(climates.NAME)
    return {name: path for name, path in paths().items() if name in fetched}


def missing(episodes: Iterable[Episode]) -> list[str]:
    """Name those that the episodes need, and that are not staged."""
    return [name for name, path in needed(episodes).items() if not path.exists()]
