"""The lesson as one workshop teaches it: its own episodes added, and its programme first."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from tfhpc.lesson import copies
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.paths import ROOT

OWN_FOLDERS = ("checks", "figures", "recorded", "slurm", "solutions")


@contextmanager
def edition(workshop: Workshop | None, root: Path = ROOT) -> Iterator[Path]:
    """Yield the top folder of a temporary copy of the lesson, changed for the workshop.

    Episodes that are not taught stay in it, so that no link breaks. With no workshop, nothing
    is copied, and `root` itself is yielded.
    """
    if not workshop:
        yield root
        return
    files = copies.shipped(root) | own_files(workshop)
    files["_toc.yml"] = _with_programme_first(files["_toc.yml"], workshop)
    with tempfile.TemporaryDirectory() as folder:
        copies.write(files, Path(folder))
        yield Path(folder).resolve()


def own_files(workshop: Workshop) -> copies.Files:
    """Read the instructor's own episodes, and the files that go with them.

    The folders beside a workshop file count only if the workshop has an episode of its own.
    """
    if not workshop.own_episodes:
        return {}
    files = copies.read(*OWN_FOLDERS, root=workshop.path.parent)
    for episode in workshop.own_episodes:
        text = episode.path.read_text(encoding="utf-8-sig")
        files[f"episodes/{episode.path.name}"] = text.encode()
    return files


def _with_programme_first(contents: bytes, workshop: Workshop) -> bytes:
    """Split the episodes in the table of contents into those that are taught and the rest."""
    toc = yaml.safe_load(contents)
    episodes, *other_parts = toc["parts"]
    taught = [{"file": f"episodes/{episode.name}"} for episode in workshop.episodes]
    not_taught = [chapter for chapter in episodes["chapters"] if chapter not in taught]
    parts = [episodes | {"caption": "This workshop", "chapters": taught}]
    if not_taught:
        parts.append(episodes | {"caption": "More episodes", "chapters": not_taught})
    toc["parts"] = parts + other_parts
    return yaml.safe_dump(toc).encode()
