"""The lesson as one workshop teaches it: its own episodes added, and its programme first."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from tfhpc import lesson
from tfhpc.lesson import archive
from tfhpc.lesson.workshop_file import Workshop

OWN_FOLDERS = ("checks", "figures", "recorded", "slurm", "solutions")


@contextmanager
def edition(workshop: Workshop | None, root: Path = lesson.ROOT) -> Iterator[Path]:
    """A temporary root. Episodes that are not taught stay in it, so that no link breaks."""
    if not workshop:
        yield root
        return
    content = archive.lesson_files(root) | own_files(workshop)
    content["_toc.yml"] = _contents(workshop, content["_toc.yml"])
    with tempfile.TemporaryDirectory() as folder:
        for name, data in content.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        yield Path(folder).resolve()


def own_files(workshop: Workshop) -> dict[str, bytes]:
    """Only an episode of its own makes the folders beside a workshop file a part of the lesson."""
    own = {
        f"episodes/{episode.path.name}": episode.path.read_text(encoding="utf-8-sig").encode()
        for episode in workshop.own_episodes
    }
    for folder in OWN_FOLDERS if own else ():
        own.update(archive.read(workshop.path.parent, folder))
    return own


def _contents(workshop: Workshop, original: bytes) -> bytes:
    toc = yaml.safe_load(original)
    every, *others = toc["parts"]
    taught = [{"file": f"episodes/{episode.name}"} for episode in workshop.episodes]
    parts = {
        "This workshop": taught,
        "More episodes": [chapter for chapter in every["chapters"] if chapter not in taught],
    }
    first = [every | {"caption": name, "chapters": files} for name, files in parts.items() if files]
    return yaml.safe_dump(toc | {"parts": first + others}).encode()
