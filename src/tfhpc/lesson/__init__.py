"""Where the lesson's files are, and which episodes it has."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomllib

from tfhpc.errors import UserError
from tfhpc.paths import IS_CHECKOUT, IS_LIGHT, ROOT

__all__ = ["IS_CHECKOUT", "IS_LIGHT", "ROOT"]


def _from_yaml(text: str) -> Any:
    import yaml  # here, because the light install needs ROOT and has no PyYAML

    return yaml.safe_load(text)


def all_pages(root: Path = ROOT) -> list[Path]:
    """Every written page, in the order of `_toc.yml`."""
    toc = _from_yaml((root / "_toc.yml").read_text(encoding="utf-8"))
    files = [chapter["file"] for part in toc["parts"] for chapter in part["chapters"]]
    return [root / f"{file}.md" for file in [toc["root"], *files]]


def pages(folder: str, root: Path = ROOT) -> list[Path]:
    return [page for page in all_pages(root) if page.parent == root / folder]


TRACKS = {
    file.stem: list(filter(str.isdigit, tomllib.loads(file.read_text("utf-8"))["programme"]))
    for file in sorted(ROOT.glob("workshops/*.toml"))
}


@dataclass(frozen=True)
class Episode:
    name: str
    path: Path
    title: str
    teaching: int
    exercises: int
    tracks: tuple[str, ...]
    relies_on: dict[str, str] = field(default_factory=dict, hash=False)  # number: for what

    @property
    def number(self) -> str:
        return self.name[:2]


def read_episode(path: Path) -> Episode:
    from yaml import YAMLError

    try:
        _, front_matter, body = path.read_text(encoding="utf-8-sig").split("---\n", 2)
        facts = _from_yaml(front_matter)
        minutes = [int(facts["lesson"][part]) for part in ("teaching", "exercises")]
        relies_on = {str(n).zfill(2): str(why) for n, why in facts.get("relies_on", {}).items()}
        title = next(line[2:] for line in body.splitlines() if line.startswith("# "))
    except (ValueError, KeyError, TypeError, AttributeError, StopIteration, YAMLError):
        raise UserError(
            f"{path} must begin as the other episodes do: the line lesson: {{teaching: 20,"
            " exercises: 10} between two lines of ---, and then a # title."
        ) from None
    tracks = tuple(track for track, numbers in TRACKS.items() if path.name[:2] in numbers)
    return Episode(path.stem, path, title, minutes[0], minutes[1], tracks, relies_on)


def episodes(root: Path = ROOT) -> list[Episode]:
    return [read_episode(path) for path in pages("episodes", root)]
