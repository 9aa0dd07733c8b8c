"""A profile in the making: each value, where it came from, and the TOML that says so."""

import datetime
import json
from collections.abc import Iterable
from dataclasses import dataclass

from tfhpc.sites.profile import FORMAT
from tfhpc.sites.settings import KINDS

Value = str | int | bool | list[str]


@dataclass(frozen=True)
class Entry:
    section: str  # one of KINDS, or empty for the top
    key: str
    value: Value
    why: str = ""
    is_guess: bool = False

    @property
    def line(self) -> str:
        return f"{self.key} = {json.dumps(self.value, ensure_ascii=False)}"  # TOML reads JSON's

    def __str__(self) -> str:
        return f"{self.line} under [{self.section}]" if self.section else self.line


_HEADING = """\
# Drafted by `tfhpc site detect`. Check each GUESS against the cluster's documentation, then run
# `tfhpc site check` on this file. reference/profiles.md describes every key.
format = {format}
source = "tfhpc site detect"
checked = "{today}"
"""
_NOT_DETECTED = """
# No command tells these. Fill in what applies, and remove its #.
# ondemand = "https://ondemand.example.edu"
# job_scratch = "$TMPDIR"
# storage = "Home holds 20 GB. Keep environments and checkpoints in `/project`."
# scratch = "`/scratch/$USER` is emptied of files older than 30 days."
"""


def latest(entries: Iterable[Entry]) -> list[Entry]:
    """A later entry replaces an earlier one for the same key."""
    return list({(entry.section, entry.key): entry for entry in entries}.values())


def toml(entries: list[Entry], remarks: list[str]) -> str:
    text = _HEADING.format(format=FORMAT, today=datetime.date.today())
    text += "".join(f"# Note: {_one_line(remark)}\n" for remark in remarks)
    for section in ("", *KINDS):
        lines = [_commented(entry) for entry in latest(entries) if entry.section == section]
        if not section:
            text += "\n" + "".join(lines) + _NOT_DETECTED
            if not any(entry.key == "login" for entry in entries):
                text += '# login = "cluster.example.edu"\n'
        elif lines:
            text += f"\n[{section}]\n" + "".join(lines)
    return text


def _commented(entry: Entry) -> str:
    return f"{entry.line:32}  # {'GUESS: ' * entry.is_guess}{_one_line(entry.why)}\n"


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
