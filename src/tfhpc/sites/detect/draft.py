"""A profile in the making: each value, where it came from, and the TOML that says so."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass

import tomlkit
from tomlkit.items import Table

from tfhpc.sites.profile import FORMAT
from tfhpc.sites.settings import KINDS
from tfhpc.text import printable

Value = str | int | bool | list[str]

_HEADING = (
    "Drafted by `tfhpc site detect`. Check each GUESS against the cluster's documentation, then",
    "run `tfhpc site check` on this file. reference/profiles.md describes every key.",
)
_NOT_DETECTED: dict[str, Value] = {
    "ondemand": "https://ondemand.example.edu",
    "job_scratch": "$TMPDIR",
    "storage": "Home holds 20 GB. Keep environments and checkpoints in `/project`.",
    "scratch": "`/scratch/$USER` is emptied of files older than 30 days.",
    "login": "cluster.example.edu",
}
_ABOUT_THE_NETWORK = "Only if the administrators say that no stranger can reach the nodes' ports:"
_COMMENT_COLUMN = 34


@dataclass(frozen=True)
class Entry:
    """One value of a profile, and the reason for it."""

    section: str  # one of KINDS, or empty for the top
    key: str
    value: Value
    why: str = ""
    is_guess: bool = False

    def __str__(self) -> str:
        line = _line(self.key, self.value)
        return f"{line} under [{self.section}]" if self.section else line


def latest(entries: Iterable[Entry]) -> list[Entry]:
    """Return one entry for each key. A later one replaces an earlier one."""
    return list({(entry.section, entry.key): entry for entry in entries}.values())


def toml(entries: list[Entry], remarks: list[str]) -> str:
    """Return the text of the profile, in which a comment gives the source of each value."""
    entries = latest(entries)
    document = tomlkit.document()
    for line in _HEADING:
        document.add(tomlkit.comment(line))
    document["format"] = FORMAT
    document["source"] = "tfhpc site detect"
    document["checked"] = datetime.date.today().isoformat()
    for remark in remarks:
        document.add(tomlkit.comment(f"Note: {printable(remark, instead=' ')}"))
    document.add(tomlkit.nl())
    _add(document, [entry for entry in entries if not entry.section])

    document.add(tomlkit.nl())
    document.add(tomlkit.comment("No command tells these. Fill in what applies, and remove its #."))
    for key, example in _NOT_DETECTED.items():
        if key not in document:
            document.add(tomlkit.comment(_line(key, example)))
    document.add(tomlkit.comment(_ABOUT_THE_NETWORK))
    document.add(tomlkit.comment(_line("trusted_network", True)))

    for kind in KINDS:
        section = tomlkit.table()
        _add(section, [entry for entry in entries if entry.section == kind])
        if section:
            document[kind] = section
    return document.as_string()


def _add(table: tomlkit.TOMLDocument | Table, entries: list[Entry]) -> None:
    for entry in entries:
        item = tomlkit.item(entry.value)
        why = f"GUESS: {entry.why}" if entry.is_guess else entry.why
        item.comment(printable(why, instead=" "))
        item.trivia.comment_ws = " " * max(2, _COMMENT_COLUMN - len(_line(entry.key, entry.value)))
        table.add(entry.key, item)


def _line(key: str, value: Value) -> str:
    return tomlkit.dumps({key: value}).strip()
