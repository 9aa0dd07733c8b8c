"""Reading a folder of hand-ins, with the zip files in it. Nothing here runs a student's code."""

import io
import json
import lzma
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from tfhpc.lesson.exercises import CHECK_CALL
from tfhpc.text import printable

MOST_MEGABYTES = 50  # of one notebook, or of a zip file inside another
_MOST_ZIP_LEVELS = 2  # A class's zip file may hold each student's zip file.
_OTHER_ARCHIVES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
_ADDED_BY_SYSTEMS = ("__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini")
# A zip file that is damaged, has a password, or is compressed in an unknown way raises these.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)

Parts = tuple[str, ...]


@dataclass(frozen=True)
class HandIn:
    """One file that was handed in, or a folder that was not looked into."""

    parts: Parts  # of its path, in which a zip file counts as a folder
    cells: tuple[str, ...] = ()  # a notebook's code, up to its last check
    why_not_marked: str = ""
    needs_a_look: bool = False  # True if it may hold answers that could not be read
    is_hidden: bool = False
    first_line: str = ""  # of a file that is no notebook

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    @property
    def exercises(self) -> set[str]:
        """The names that its code passes to check()."""
        return set(CHECK_CALL.findall("\n".join(self.cells)))


def read(folder: Path) -> list[HandIn]:
    """Account for everything in the folder."""
    found: list[HandIn] = []
    for path in sorted(folder.iterdir()):
        found += _read_path(path, (_name(path.name),))
    return found


def _read_path(path: Path, parts: Parts) -> Iterator[HandIn]:
    try:
        if _is_hidden(parts[-1]):
            yield _hidden(parts)
        elif path.is_symlink() and len(parts) > 1:
            # The instructor makes the links at the top. A student's could lead to another's work.
            yield HandIn(parts, why_not_marked="a link, which is not followed", needs_a_look=True)
        elif path.is_dir():
            children = sorted(path.iterdir())
            if all(_is_hidden(child.name) for child in children):
                yield HandIn(parts, why_not_marked="an empty folder")
            for child in children:
                yield from _read_path(child, (*parts, _name(child.name)))
        elif path.is_file():
            with path.open("rb") as file:
                yield from _read_file(file, parts, zip_level=0)
        else:
            yield HandIn(parts, why_not_marked="not an ordinary file", needs_a_look=True)
    except OSError as error:
        yield _unreadable(parts, error)


def _read_file(file: IO[bytes], parts: Parts, zip_level: int) -> Iterator[HandIn]:
    """A notebook is known by its content, since browsers and mail programs change endings."""
    name = parts[-1].lower()
    is_zip = name.endswith(".zip") and zip_level < _MOST_ZIP_LEVELS
    if is_zip and zip_level == 0:
        yield from _read_zip(file, parts, zip_level)
        return
    start = file.read(200)
    if not is_zip and name.endswith((".zip", *_OTHER_ARCHIVES)):
        yield HandIn(parts, why_not_marked="an archive: unpack it first", needs_a_look=True)
    elif is_zip or b"{" in start[:16] or ".ipynb" in name:
        content = start + file.read(MOST_MEGABYTES * 10**6)
        if file.read(1):
            yield HandIn(parts, why_not_marked=f"over {MOST_MEGABYTES} MB", needs_a_look=True)
        elif is_zip:
            yield from _read_zip(io.BytesIO(content), parts, zip_level)
        else:
            yield _notebook(content, parts)
    else:
        first_line = start.partition(b"\n")[0].decode(errors="replace")
        yield HandIn(parts, why_not_marked="not a notebook", first_line=first_line)


def _read_zip(file: IO[bytes], parts: Parts, zip_level: int) -> Iterator[HandIn]:
    try:
        archive = zipfile.ZipFile(file)
    except _ZIP_ERRORS as error:
        yield _unreadable(parts, error)
        return
    members = sorted(archive.infolist(), key=lambda member: member.filename)
    if not members:
        yield HandIn(parts, why_not_marked="an empty zip file")
    for member in members:
        names = PurePosixPath(member.filename.replace("\\", "/")).parts
        inner = (*parts, *map(_name, names))
        if member.is_dir():
            inside = (other for other in members if other.filename.startswith(member.filename))
            if all(other is member for other in inside):
                yield HandIn(inner, why_not_marked="an empty folder")
        elif any(map(_is_hidden, names)):
            yield _hidden(inner)
        else:
            try:
                with archive.open(member) as opened:
                    yield from _read_file(opened, inner, zip_level + 1)
            except (OSError, *_ZIP_ERRORS) as error:
                yield _unreadable(inner, error)


def _notebook(content: bytes, parts: Parts) -> HandIn:
    try:
        cells = json.loads(content)["cells"]
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, RecursionError):
        if ".ipynb" in parts[-1].lower():
            return HandIn(parts, why_not_marked="not a readable notebook", needs_a_look=True)
        return HandIn(parts, why_not_marked="not a notebook")
    while code and "check(" not in code[-1]:
        code.pop()
    return HandIn(parts, tuple(code), "" if code else "a notebook with no exercise")


def _name(name: str) -> str:
    """Spell accents in one way, as macOS and Linux do not, and make the name safe to print."""
    return printable(unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " "))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _ADDED_BY_SYSTEMS


def _hidden(parts: Parts) -> HandIn:
    return HandIn(parts, why_not_marked="hidden, or added by a program", is_hidden=True)


def _unreadable(parts: Parts, error: Exception) -> HandIn:
    reason = printable(getattr(error, "strerror", None) or str(error))
    return HandIn(parts, why_not_marked=f"cannot be read ({reason})", needs_a_look=True)
