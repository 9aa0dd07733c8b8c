"""Reads a workshop file. instructors/workshop.md describes the keys."""

import datetime
import grp
import json
import pwd
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any

import tomllib

from tfhpc import files, lesson, sites
from tfhpc.errors import UserError, refuse_newer
from tfhpc.lesson import programme
from tfhpc.lesson.programme import Item
from tfhpc.sites.keys import nearest
from tfhpc.workshop.access import group_id

FORMAT = 1


@dataclass(frozen=True)
class Workshop:
    path: Path
    days: list[list[Item]]
    title: str = "TensorFlow on HPC"
    dates: list[datetime.date] = field(default_factory=list)
    start: int = 9 * 60  # minutes after midnight
    place: str = ""
    contacts: list[str] = field(default_factory=list)
    site: str = ""
    account: str = ""
    reservation: str = ""
    students: int = 0
    gpus: int = 0
    job_minutes: int = 3
    group: str = ""
    learners: list[str] = field(default_factory=list)
    class_folder: str = ""

    @property
    def is_track(self) -> bool:
        return self.path.parent == lesson.ROOT / "workshops" and self.path.stem in lesson.TRACKS

    @property
    def reference(self) -> str:
        """What --workshop takes to find it again, from any folder."""
        return self.path.stem if self.is_track else str(self.path)

    @property
    def episodes(self) -> list[lesson.Episode]:
        return [item.episode for day in self.days for item in day if item.episode]

    @property
    def own_episodes(self) -> list[lesson.Episode]:
        shipped = lesson.pages("episodes")
        return [episode for episode in self.episodes if episode.path not in shipped]

    def cluster(
        self, site: str | None = None, account: str | None = None, reservation: str | None = None
    ) -> sites.Site:
        """Its site, unless overruled. On other days a job that named the reservation would wait."""
        is_on = not self.dates or datetime.date.today() in self.dates
        if reservation is None and is_on:
            reservation = self.reservation or None
        account = (self.account or None) if account is None else account
        return sites.load(site or self.site or "generic", account, reservation)

    def roll(self) -> list[str]:
        """The user names of the class, as far as the file gives them."""
        if not self.group:
            return self.learners
        number = group_id(self.group)
        first_group = [user.pw_name for user in pwd.getpwall() if user.pw_gid == number]
        return sorted({*self.learners, *grp.getgrnam(self.group).gr_mem, *first_group})


def load(name_or_path: str | Path) -> Workshop:
    """One of the three tracks, or an instructor's file."""
    path = _find(str(name_or_path))
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Put text, times and episode numbers in straight"
            ' quotes, as in programme = ["01", "break"].'
        ) from None
    table = {key.lower().replace("-", "_"): value for key, value in written.items()}
    version = table.pop("format", None)
    if type(version) is not int or version < 1:
        raise UserError(f"{path} needs the line `format = {FORMAT}` at its top.")
    refuse_newer(path, version, FORMAT)

    values = {key: _value(key, value, path) for key, value in table.items()}
    days = programme.read(values.pop("programme", []), path)
    if len(values.get("dates", [])) not in (0, len(days)):
        raise UserError(
            f"{path} has {len(values['dates'])} dates for a programme of {len(days)} days."
            ' Give a date for each, and put "next day" between them.'
        )
    for key in ("site", "class_folder"):
        if values.get(key) and not (key == "site" and values[key].lower() in sites.shipped()):
            values[key] = str(path.parent / Path(values[key]).expanduser())
    return Workshop(path, days, **values)


def write_new(path: Path, track: str, site: str) -> None:
    if path.exists():
        raise UserError(f"{path} exists. Edit it, or name another file.")
    template = Template(Path(__file__).with_name("workshop.toml.in").read_text(encoding="utf-8"))
    shipped = _find(track).read_text(encoding="utf-8")
    quoted = json.dumps(sites.reference(site), ensure_ascii=False)
    text = template.substitute(site=quoted, programme=shipped[shipped.index("programme") :])
    files.write(path, text.encode())


def _find(name_or_path: str) -> Path:
    if name_or_path.lower() in lesson.TRACKS:
        return lesson.ROOT / "workshops" / f"{name_or_path.lower()}.toml"
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise UserError(
            f"There is no workshop file {name_or_path!r}.{nearest(name_or_path, lesson.TRACKS)}"
            f" Give the path of one, or a track: {', '.join(lesson.TRACKS)}."
        )
    return path.resolve()


def _value(key: str, value: Any, path: Path) -> Any:
    if key not in _KEYS:
        raise UserError(f"{path}: unknown key {key!r}.{nearest(key, _KEYS, 0.4)}")
    try:
        return _KEYS[key](value)
    except ValueError as wanted:
        raise UserError(f"{path}: {key} must be {wanted}.") from None


def _text(value: Any) -> str:
    if type(value) not in (str, int) or re.search(r"[\x00-\x1f\x7f]", str(value)):
        raise ValueError("one line of text, in quotes")
    return str(value).strip()


def _count(value: Any) -> int:
    if not str(value).isdecimal() or not 0 < int(value) <= 10_000:
        raise ValueError("a whole number from 1 to 10000")
    return int(value)


def _date(value: Any) -> datetime.date:
    try:
        return datetime.date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("written as [2027-03-15], year first") from None


def _clock(value: Any) -> int:
    if not (clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(value).strip())):
        raise ValueError('a time such as "09:00" or "13:30"')
    return int(clock[1]) * 60 + int(clock[2])


def _several(one: Callable[[Any], Any]) -> Callable[[Any], list[Any]]:
    return lambda value: [
        one(v) for v in (value if isinstance(value, list) else [value]) if v != ""
    ]


def _users(value: Any) -> list[str]:
    return re.findall(r"[^\s,;]+", " ".join(_several(_text)(value)))


_KEYS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["title", "place", "site", "account", "reservation"], _text),
    **dict.fromkeys(["group", "class_folder"], _text),
    **dict.fromkeys(["programme", "contacts"], _several(_text)),
    **dict.fromkeys(["students", "gpus", "job_minutes"], _count),
    "dates": _several(_date),
    "start": _clock,
    "learners": _users,
}
