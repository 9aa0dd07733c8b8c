"""What the lesson is: its pages, its episodes, and the notebooks and copies made from them."""

from dataclasses import dataclass, field
from pathlib import Path

import tomllib
import yaml

from tfhpc.errors import UserError
from tfhpc.paths import ROOT

# The folders whose pages become notebooks, and the folder of a learner's copy that each goes to.
_NOTEBOOK_FOLDERS = {
    "episodes": "notebooks",
    "learners": "notebooks/reference",
    "reference": "notebooks/reference",
}


def _read_tracks() -> dict[str, list[str]]:
    tracks = {}
    for file in sorted(ROOT.glob("workshops/*.toml")):
        programme = tomllib.loads(file.read_text(encoding="utf-8"))["programme"]
        tracks[file.stem] = [entry for entry in programme if entry.isdigit()]
    return tracks


TRACKS = _read_tracks()
"""The numbers of the episodes that each shipped workshop teaches."""


@dataclass(frozen=True)
class Episode:
    name: str  # such as "05-tf-data"
    path: Path
    title: str
    teaching: int  # minutes
    exercises: int  # minutes
    tracks: tuple[str, ...]
    # The number of each episode that this one needs, and what it needs it for.
    relies_on: dict[str, str] = field(default_factory=dict, hash=False)

    @property
    def number(self) -> str:
        return self.name[:2]


def all_pages(root: Path = ROOT) -> list[Path]:
    """Return every written page, in the order of `_toc.yml`."""
    toc = yaml.safe_load((root / "_toc.yml").read_text(encoding="utf-8"))
    files = [chapter["file"] for part in toc["parts"] for chapter in part["chapters"]]
    return [root / f"{file}.md" for file in [toc["root"], *files]]


def pages(folder: str, root: Path = ROOT) -> list[Path]:
    """Return the pages of one folder, in the order of `_toc.yml`."""
    return [page for page in all_pages(root) if page.parent == root / folder]


def notebook_pages(root: Path = ROOT) -> list[Path]:
    """Return the pages that learners also get as notebooks."""
    return [page for folder in _NOTEBOOK_FOLDERS for page in pages(folder, root)]


def has_notebook(page: Path) -> bool:
    return page.parent.name in _NOTEBOOK_FOLDERS


def notebook_path(page: Path) -> Path:
    """Return the place of a page's notebook, from the top of a learner's copy."""
    return Path(_NOTEBOOK_FOLDERS[page.parent.name], f"{page.stem}.ipynb")


def episodes(root: Path = ROOT) -> list[Episode]:
    return [read_episode(path) for path in pages("episodes", root)]


def read_episode(path: Path) -> Episode:
    """Read an episode's title and its front matter."""
    try:
        _, front_matter, body = path.read_text(encoding="utf-8-sig").split("---\n", 2)
        facts = yaml.safe_load(front_matter)
        teaching = int(facts["lesson"]["teaching"])
        exercises = int(facts["lesson"]["exercises"])
        relies_on = {
            str(number).zfill(2): str(topic) for number, topic in facts.get("relies_on", {}).items()
        }
        title = next(line[2:] for line in body.splitlines() if line.startswith("# "))
    except (ValueError, KeyError, TypeError, AttributeError, StopIteration, yaml.YAMLError):
        raise UserError(
            f"{path} must begin as the other episodes do: the line lesson: {{teaching: 20,"
            " exercises: 10} between two lines of ---, and then a # title."
        ) from None
    tracks = tuple(track for track, numbers in TRACKS.items() if path.name[:2] in numbers)
    return Episode(path.stem, path, title, teaching, exercises, tracks, relies_on)
