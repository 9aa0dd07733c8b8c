"""Choose the entry for one line of a log."""

from collections.abc import Iterable
from functools import cache

from tfhpc.explain.diagnosis import Event
from tfhpc.explain.reading import excerpt
from tfhpc.explain.table import KINDS, Entry, Pattern, entries, regex


@cache
def all_patterns() -> list[Pattern]:
    return [Pattern(text, entry) for entry in ranked() for text in entry.patterns]


def recognise(number: int, line: str, patterns: list[Pattern], trail: str = "") -> Event:
    # A program that quotes another's output shows its line ends as \n. The first line leads.
    entry, start = _best(line.partition("\\n")[0], patterns)
    if "\\n" in line and not (entry and entry.kind in ("failure", "general")):
        entry, start = _best(line, patterns)
    for rival in ranked() if trail else ():
        if _outranks(rival, entry) and any(regex(text).search(trail) for text in rival.trails):
            entry = rival
    if entry and entry.kind == "hint":
        return Event(number, excerpt(line, start), hint=entry, trail=trail)
    return Event(number, excerpt(line, start), entry, trail=trail)


def _best(line: str, patterns: Iterable[Pattern]) -> tuple[Entry | None, int]:
    entry, start = None, 0
    for pattern in patterns:
        if _outranks(pattern.entry, entry) and (match := pattern.search(line)):
            entry, start = pattern.entry, match.start()
    return entry, start


def _outranks(rival: Entry, entry: Entry | None) -> bool:
    if not entry:
        return True
    if rival.kind == entry.kind and (entry.name in rival.explains or rival.name in entry.explains):
        return entry.name in rival.explains
    return _rank()[rival.name] < _rank()[entry.name]


@cache
def ranked() -> list[Entry]:
    return sorted(entries(), key=lambda entry: KINDS.index(entry.kind))


@cache
def _rank() -> dict[str, int]:
    return {entry.name: place for place, entry in enumerate(ranked())}
