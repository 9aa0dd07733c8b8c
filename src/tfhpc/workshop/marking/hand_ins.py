"""Finding out whose each notebook is, and which episode's, without running it."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tfhpc.lesson import Episode
from tfhpc.lesson.exercises import CHECK_CALL, check_names

MOST_BYTES = 50_000_000


@dataclass
class HandIn:
    student: str
    file: str
    episode: Episode | None = None
    cells: list[str] = field(default_factory=list)  # up to the last check
    note: str = ""
    verdicts: dict[str, str] = field(default_factory=dict)


def find(folder: Path, episodes: list[Episode]) -> Iterator[HandIn]:
    """A student has a subfolder, or their name is in their files' names."""
    checks = {episode: set(check_names(episode.path)) for episode in episodes}
    for top in sorted(folder.iterdir()):
        if _is_hidden(top, folder) or not (top.is_dir() or _is_notebook(top)):
            if top.suffix.lower() == ".zip":
                yield HandIn(_text(top.stem), _text(top.name), note="unpack it first")
            continue
        paths = sorted(top.rglob("*")) if top.is_dir() else [top]
        paths = [path for path in paths if _is_notebook(path) and not _is_hidden(path, folder)]
        student = _text(top.name if top.is_dir() else _without_episode(top.stem, episodes))
        found = [_read(path, HandIn(student, _text(path.name)), checks) for path in paths]
        nothing = HandIn(student, _text(top.name), note="no exercise of this workshop")
        yield from [one for one in found if one.episode or one.note] or [nothing]


def _is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb" and path.is_file()


def _is_hidden(path: Path, folder: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)


def _text(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def _without_episode(stem: str, episodes: list[Episode]) -> str:
    names = "|".join(re.escape(episode.name) for episode in episodes)
    copy_mark = r"(?:-old\d+|-Copy\d+|-\d\b| ?\(\d\))?"
    return re.sub(rf"(?i)[ _.-]*(?:{names}){copy_mark}[ _.-]*", " ", stem).strip() or stem


def _read(path: Path, hand_in: HandIn, checks: dict[Episode, set[str]]) -> HandIn:
    try:
        if path.stat().st_size > MOST_BYTES:
            hand_in.note = f"not run: over {MOST_BYTES // 10**6} MB"
            return hand_in
        every = json.loads(path.read_bytes())["cells"]
        cells = ["".join(cell["source"]) for cell in every if cell["cell_type"] == "code"]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        hand_in.note = "not a readable notebook"
        return hand_in
    called = set(CHECK_CALL.findall("\n".join(cells)))
    episode = max(checks, key=lambda episode: len(checks[episode] & called))
    if checks[episode] & called:
        last = max(number for number, code in enumerate(cells) if "check(" in code)
        hand_in.episode, hand_in.cells = episode, cells[: last + 1]
    return hand_in
