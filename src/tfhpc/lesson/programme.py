"""A workshop's list of episodes and breaks, and what it leaves out."""

import re
from dataclasses import dataclass
from pathlib import Path

from tfhpc import lesson
from tfhpc.errors import UserError
from tfhpc.sites.keys import nearest

BREAK, LUNCH = 15, 60
_PAUSES = {"break": BREAK, "lunch": LUNCH}
_NEXT_DAY = "next day"
_TIMED = re.compile(r"(?P<title>.*\S)\s*:\s*(?P<minutes>\d{1,3})(?: *min(?:ute)?s?)?")


@dataclass(frozen=True)
class Item:
    title: str
    minutes: int
    episode: lesson.Episode | None = None


def read(entries: list[str], file: Path) -> list[list[Item]]:
    """One list of items for each day."""
    known = _episodes(file.parent)
    days: list[list[Item]] = [[]]
    for entry in entries:
        if re.sub(r"[\s_-]+", " ", entry.lower()) == _NEXT_DAY:
            days.append([])
        else:
            days[-1].append(_item(entry, known, file))
    taught = [item.episode.name for day in days for item in day if item.episode]
    if not (taught and all(days)):
        raise UserError(f"{file}: the programme needs an episode, and something on every day.")
    if twice := [name for name in taught if taught.count(name) > 1]:
        raise UserError(f"{file}: the programme has {twice[0]} twice.")
    return days


def gaps(episodes: list[lesson.Episode]) -> list[tuple[lesson.Episode, str, str]]:
    """Each episode that relies on one not taught before it, with that one's number and topic."""
    numbers = [episode.number for episode in episodes]
    return [
        (episode, number, topic)
        for position, episode in enumerate(episodes)
        for number, topic in episode.relies_on.items()
        if number not in numbers[:position]
    ]


def _episodes(folder: Path) -> dict[str, Path]:
    """The lesson's episodes and the instructor's. One of the same name replaces the lesson's."""
    own = sorted(folder.glob("episodes/[0-9][0-9]-*.md"))
    return {path.stem: path for path in [*lesson.pages("episodes"), *own]}


def _item(entry: str, known: dict[str, Path], file: Path) -> Item:
    if entry.lower() in _PAUSES:
        return Item(entry.title(), _PAUSES[entry.lower()])
    if timed := _TIMED.fullmatch(entry):
        title = timed["title"]
        return Item(title.title() if title.lower() in _PAUSES else title, int(timed["minutes"]))
    typed = re.sub(r"^episodes?[/ ]|\.md$", "", entry.lower()).zfill(2)
    names = [name for name in known if typed in (name.lower(), name[:2], name[3:].lower())]
    if not names:
        raise UserError(
            f"{file}: the programme's {entry!r} is no episode."
            f"{nearest(typed, [*known, *_PAUSES, _NEXT_DAY])} An episode of your own is a file such"
            ' as episodes/50-our-data.md beside this one. Give anything else minutes: "Tour: 20".'
        )
    if len(same := [name for name in known if name[:2] == names[0][:2]]) > 1:
        raise UserError(f"{file}: {' and '.join(same)} have one number. Number yours from 50.")
    episode = lesson.read_episode(known[names[0]])
    return Item(f"{episode.number} {episode.title}", episode.teaching + episode.exercises, episode)
