"""A workshop, and the file that describes it. instructors/workshop.md explains the keys."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit
import tomllib

from tfhpc import files, lesson, sites, templates
from tfhpc.errors import UserError, refuse_newer
from tfhpc.lesson import programme
from tfhpc.lesson.programme import Item
from tfhpc.paths import ROOT
from tfhpc.sites.keys import nearest

FORMAT = 1
_TRACKS_FOLDER = ROOT / "workshops"
_TEMPLATE = Path(__file__).with_name("workshop.toml.in")
# Control characters, and the other characters that end a line.
_NOT_IN_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


@dataclass(frozen=True)
class Workshop:
    """What a workshop file says. Its texts are as typed, and must be escaped in a page."""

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
    students: int = 0  # 0 where the file does not say
    gpus: int = 0
    job_minutes: int = 3
    group: str = ""
    learners: list[str] = field(default_factory=list)
    class_folder: str = ""

    @property
    def is_track(self) -> bool:
        """Whether this is one of the workshops that come with the lesson."""
        return self.path.parent == _TRACKS_FOLDER and self.path.stem in lesson.TRACKS

    @property
    def reference(self) -> str:
        """The text to give as --workshop to find this workshop again, from any folder."""
        return self.path.stem if self.is_track else str(self.path)

    @property
    def episodes(self) -> list[lesson.Episode]:
        """The episodes of the programme, in the order in which they are taught."""
        return [item.episode for day in self.days for item in day if item.episode]

    @property
    def own_episodes(self) -> list[lesson.Episode]:
        """The episodes of the programme that the instructor wrote."""
        shipped = lesson.pages("episodes")
        return [episode for episode in self.episodes if episode.path not in shipped]

    def cluster(
        self, site: str | None = None, account: str | None = None, reservation: str | None = None
    ) -> sites.Site:
        """Load the workshop's site. Each argument that is given overrules the file.

        The reservation is used only on the workshop's dates. Before them, a job that named it
        would wait.
        """
        is_today = not self.dates or datetime.date.today() in self.dates
        if reservation is None and is_today:
            reservation = self.reservation or None
        if account is None:
            account = self.account or None
        return sites.load(site or self.site or "generic", account, reservation)


def load(name_or_path: str | Path) -> Workshop:
    """Read one of the shipped tracks, or an instructor's file."""
    path = _find(str(name_or_path))
    table = _read_table(path)
    version = str(table.pop("format", ""))
    if not version.isdecimal() or int(version) < 1:
        raise UserError(f"{path} needs the line `format = {FORMAT}` at its top.")
    refuse_newer(path, int(version), FORMAT)

    values = {key: _read_value(key, value, path) for key, value in table.items()}
    if values.get("title") == "":
        del values["title"]
    days = programme.read(values.pop("programme", []), path)
    dates = values.get("dates", [])
    if dates and len(dates) != len(days):
        raise UserError(
            f"{path} has {len(dates)} dates for a programme of {len(days)} days."
            ' Give a date for each, and put "next day" between them.'
        )
    if values.get("site") and values["site"].lower() not in sites.shipped():
        values["site"] = _path_from(path.parent, values["site"])
    if values.get("class_folder"):
        values["class_folder"] = _path_from(path.parent, values["class_folder"])
    return Workshop(path, days, **values)


def write_new(path: Path, track: str, site: str) -> None:
    """Write a workshop file for an instructor to fill in, with the programme of a track."""
    if path.exists():
        raise UserError(f"{path} exists. Edit it, or name another file.")
    shipped = tomlkit.parse(_find(track).read_text(encoding="utf-8"))
    text = templates.render(
        _TEMPLATE,
        site=tomlkit.string(sites.reference(site)).as_string(),
        programme=tomlkit.item(shipped["programme"]).as_string(),
    )
    files.write(path, text.encode())


def _find(name_or_path: str) -> Path:
    if name_or_path.lower() in lesson.TRACKS:
        return _TRACKS_FOLDER / f"{name_or_path.lower()}.toml"
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise UserError(
            f"There is no workshop file {name_or_path!r}.{nearest(name_or_path, lesson.TRACKS)}"
            f" Give the path of one, or a track: {', '.join(lesson.TRACKS)}."
        )
    return path.resolve()


def _read_table(path: Path) -> dict[str, Any]:
    """Read the file's keys and values, with each key in lower case and with _ for -."""
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Put text, times and episode numbers in straight"
            ' quotes, as in programme = ["01", "break"].'
        ) from None
    table = {}
    for spelling, value in written.items():
        key = spelling.lower().replace("-", "_")
        if key in table:
            raise UserError(f"{path} gives {key} twice, once as {spelling}. Keep one of them.")
        table[key] = value
    return table


def _read_value(key: str, value: Any, path: Path) -> Any:
    if key not in _READERS:
        raise UserError(f"{path}: unknown key {key!r}.{nearest(key, _READERS, 0.4)}")
    try:
        return _READERS[key](value)
    except ValueError as wanted:
        raise UserError(f"{path}: {key} must be {wanted}.") from None


def _path_from(folder: Path, typed: str) -> str:
    return str(folder / Path(typed).expanduser())


# Each reader below takes a value from the file. Its ValueError says what the value should be.


def _text(value: Any) -> str:
    if type(value) not in (str, int) or _NOT_IN_A_LINE.search(str(value).strip()):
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
    clock = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(value).strip())
    if not clock:
        raise ValueError('a time such as "09:00" or "13:30"')
    return int(clock[1]) * 60 + int(clock[2])


def _as_list(value: Any) -> list[Any]:
    """Accept one value in place of a list, and leave out empty texts."""
    values = value if isinstance(value, list) else [value]
    return [one for one in values if str(one).strip()]


def _texts(value: Any) -> list[str]:
    return [_text(one) for one in _as_list(value)]


def _dates(value: Any) -> list[datetime.date]:
    return [_date(one) for one in _as_list(value)]


def _user_names(value: Any) -> list[str]:
    return re.findall(r"[^\s,;]+", " ".join(_texts(value)))


_READERS: dict[str, Callable[[Any], Any]] = {
    "title": _text,
    "dates": _dates,
    "start": _clock,
    "place": _text,
    "contacts": _texts,
    "site": _text,
    "account": _text,
    "reservation": _text,
    "students": _count,
    "gpus": _count,
    "job_minutes": _count,
    "programme": _texts,
    "class_folder": _text,
    "group": _text,
    "learners": _user_names,
}
