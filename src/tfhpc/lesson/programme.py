"""A workshop's programme: its episodes, breaks and other items, day by day."""

import re
from dataclasses import dataclass
from pathlib import Path

from tfhpc import lesson
from tfhpc.errors import UserError
from tfhpc.sites.keys import nearest

BREAK, LUNCH = 15, 60  # minutes
_PAUSES = {"break": BREAK, "lunch": LUNCH}
_NEXT_DAY = "next day"
_WITH_MINUTES = re.compile(
    r"(?P<title>.*\S)\s*:\s*(?P<minutes>[0-9]{1,3})(?:\s*min(?:ute)?s?\.?)?", re.IGNORECASE
)
# Each of these endings can be a time of day, and must not be taken for a title and its minutes.
_TIME_OF_DAY = re.compile(
    r"""(?: \d\s*:\d\d                                              # Lunch 12:30
          | \d\s*:\s*0\d                                            # Tour 12: 00
          | (?:^|:|@|\b(?:at|from|until|lunch))\s*\d\d?\s*:\s*\d\d  # Tour at 2: 15
          | \bbreak\s*\d\d\s*:\s*\d\d                               # Break 10: 30
        )\s*(?:[ap]\.?m\.?|h)?$""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Item:
    """One entry of a programme. Its title is plain text, unless it is an episode's."""

    title: str
    minutes: int
    episode: lesson.Episode | None = None


class _BadEntry(Exception):
    """An entry cannot be understood. The message follows the entry in a sentence."""


def read(entries: list[str], file: Path) -> list[list[Item]]:
    """Return a list of items for each day. The entries come from the workshop file `file`."""
    pages = _episode_pages(file.parent)
    days: list[list[Item]] = [[]]
    problems = []
    for entry in entries:
        if re.sub(r"[\s_-]+", " ", entry.lower()) == _NEXT_DAY:
            days.append([])
            continue
        try:
            days[-1].append(_item(entry, pages))
        except _BadEntry as problem:
            problems.append(f"{_place_of(entry, file)}: the programme's {entry!r} {problem}")
    if problems:
        raise UserError("\n".join(problems))

    taught = [item.episode.name for day in days for item in day if item.episode]
    if not taught or not all(days):
        raise UserError(f"{file}: the programme needs an episode, and something on every day.")
    for name in taught:
        if taught.count(name) > 1:
            raise UserError(f"{file}: the programme has {name} twice.")
    return days


def gaps(episodes: list[lesson.Episode]) -> list[tuple[lesson.Episode, str, str]]:
    """List each episode that relies on one not taught before it, with its number and topic."""
    numbers = [episode.number for episode in episodes]
    return [
        (episode, number, topic)
        for position, episode in enumerate(episodes)
        for number, topic in episode.relies_on.items()
        if number not in numbers[:position]
    ]


def _episode_pages(folder: Path) -> dict[str, Path]:
    """Find the lesson's episodes and the instructor's, which replace those of the same name."""
    own = sorted(folder.glob("episodes/[0-9][0-9]-*.md"))
    return {path.stem: path for path in [*lesson.pages("episodes"), *own]}


def _item(entry: str, pages: dict[str, Path]) -> Item:
    if entry.lower() in _PAUSES:
        return Item(entry.title(), _PAUSES[entry.lower()])
    if _TIME_OF_DAY.search(entry):
        raise _BadEntry(
            "looks like a time of day, or like hours. Each item begins when the one before it ends,"
            ' so give its length in minutes, as in "Lunch: 45 min".'
        )
    if timed := _WITH_MINUTES.fullmatch(entry):
        return _timed_item(timed["title"], int(timed["minutes"]), pages)
    return _episode_item(entry, pages)


def _timed_item(title: str, minutes: int, pages: dict[str, Path]) -> Item:
    if title.lower() in _PAUSES:
        return Item(title.title(), minutes)
    # "Setup: 10" is an item of the instructor's own, but "Episode 1: 10" would lose the episode.
    if re.search(r"\d", title) and _episodes_called(title, pages):
        raise _BadEntry(
            "gives minutes to an episode, which has its own. Name the episode alone. For more"
            ' time, add an item after it, such as "More practice: 10".'
        )
    return Item(title, minutes)


def _episode_item(entry: str, pages: dict[str, Path]) -> Item:
    names = _episodes_called(entry, pages)
    if not names:
        suggestion = nearest(entry, [*pages, *_PAUSES, _NEXT_DAY])
        raise _BadEntry(
            f"is no episode.{suggestion} An episode of your own is a file such as"
            ' episodes/50-our-data.md beside this one. Give anything else minutes: "Tour: 20".'
        )
    same_number = [name for name in pages if name[:2] == names[0][:2]]
    if len(same_number) > 1:
        both = " and ".join(same_number)
        raise _BadEntry(f"is unclear, as {both} have one number. Number yours from 50.")
    if len(names) > 1:
        raise _BadEntry(f"could be {' or '.join(names)}. Give its number.")
    episode = lesson.read_episode(pages[names[0]])
    title = f"{episode.number} {episode.title}"
    return Item(title, episode.teaching + episode.exercises, episode)


def _episodes_called(text: str, pages: dict[str, Path]) -> list[str]:
    """Find the episodes that a text such as "5", "Episode 5", "tf-data" or "05-tf-data" names."""
    typed = re.sub(r"^episodes?[/\s]*|\.md$", "", text.lower()).zfill(2)
    return [name for name in pages if typed in (name.lower(), name[:2], name[3:].lower())]


def _place_of(entry: str, file: Path) -> str:
    """Name the line that holds an entry, since a TOML reader keeps no line numbers."""
    quoted = re.compile(rf"""^(?!\s*#).*["']\s*{re.escape(entry)}\s*["']""")
    for number, line in enumerate(file.read_text(encoding="utf-8-sig").split("\n"), 1):
        if quoted.search(line):
            return f"{file}, line {number}"
    return str(file)
