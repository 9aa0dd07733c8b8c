"""Making a class folder, and reading what learners' checks have left in it."""

import json
import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tfhpc.checks import sharing
from tfhpc.checks.sharing import ENTER, READ, WRITE
from tfhpc.errors import UserError
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.text import printable
from tfhpc.workshop import access

MOST_BYTES = 1_000_000  # of one kernel's file, which is about 5,000 checks
_NAME_THE_CLASS = (
    'Give the students\' Unix group in the workshop file, as group = "tf-class", or their user'
    ' names, as learners = ["user1", "user2"].'
)


@dataclass(frozen=True)
class Entry:
    """One verdict of one learner, or the cause of one of their failed jobs."""

    time: int
    user: str
    exercise: str  # empty in the entry that says that they have made their copy
    verdict: str
    diagnosis: str
    job: str = ""


def open_up(workshop: Workshop) -> None:
    """Let the class, and nobody else, add files. They cannot list or remove one another's."""
    folder = Path(workshop.class_folder)
    if not (workshop.group or workshop.learners):
        raise UserError(f"Only the class may write in {folder}. {_NAME_THE_CLASS}")
    if folder.exists() and any(path.suffix != ".jsonl" for path in folder.iterdir()):
        raise UserError(f"{folder} holds other files. Name a new folder as the class_folder.")
    group = access.group_id(workshop.group)
    access_list = _access_list(workshop)

    folder.mkdir(mode=0o700, exist_ok=True)
    if group is not None and folder.stat().st_gid != group:
        try:
            os.chown(folder, -1, group)
        except PermissionError:
            raise UserError(
                f"You cannot give {folder} to the group {workshop.group}. You must own the folder"
                " and belong to the group: ask the administrators to add you."
            ) from None
    with suppress(OSError, AttributeError):  # It may have inherited a list, or kept an older one.
        os.removexattr(folder, sharing.ACCESS_LIST)
    folder.chmod(0o1700 if group is None else 0o1730)
    if access_list:
        try:
            os.setxattr(folder, sharing.ACCESS_LIST, access_list)
        except (OSError, AttributeError):
            raise UserError(
                f"The file system of {folder} cannot admit these learners by name. Ask for a Unix"
                " group that holds them all, and give it in the workshop file as group."
            ) from None


def unknown_learners(workshop: Workshop) -> list[str]:
    """Name the learners who have no account on this machine, and so cannot be admitted yet."""
    return [name for name in workshop.learners if access.user_id(name) is None]


def trouble(workshop: Workshop) -> str:
    """Say what is wrong with the class folder, or return an empty text."""
    folder = Path(workshop.class_folder)
    fix = "Run: tfhpc workshop open"
    if not (workshop.group or workshop.learners):
        fix = f"{_NAME_THE_CLASS} Then run: tfhpc workshop open"
    if not folder.is_dir():
        return f"The class folder {folder} does not exist. {fix}"
    if folder.stat().st_mode & stat.S_IWOTH:
        return f"Any user of the cluster can write in the class folder {folder}. {fix}"
    if not os.access(folder, os.R_OK):
        return f"Only {folder.owner()}, who made the class folder {folder}, can read it."
    if not (sharing.keeps_files_private(folder) and _admits_the_class(folder, workshop)):
        return f"The class folder {folder} has the wrong permissions for this class. {fix}"
    space = os.statvfs(folder)
    if (space.f_blocks and not space.f_bavail) or (space.f_files and not space.f_favail):
        return f"The class folder {folder} is on a full disk, so it misses verdicts."
    return ""


def read(folder: Path) -> list[Entry]:
    """Return every learner's verdicts, oldest first."""
    entries: list[Entry] = []
    for path in folder.glob("*.jsonl"):
        with suppress(OSError):
            entries += _entries(path)
    return sorted(entries, key=lambda entry: entry.time)


def _access_list(workshop: Workshop) -> bytes | None:
    """Make the list that admits the learners outside the group. None if there are no such."""
    outside = set(workshop.learners) - access.members(workshop.group)
    numbers = [access.user_id(name) for name in outside]
    users = {number: WRITE | ENTER for number in numbers if number is not None}
    if not users:
        return None
    return sharing.access_list(READ | WRITE | ENTER, users, WRITE | ENTER if workshop.group else 0)


def _admits_the_class(folder: Path, workshop: Workshop) -> bool:
    info = folder.stat()
    if not info.st_mode & stat.S_IWGRP:  # With a list, this bit covers the users in it too.
        return False
    if workshop.group and info.st_gid != access.group_id(workshop.group):
        return False
    wanted = _access_list(workshop)
    try:
        return wanted is None or os.getxattr(folder, sharing.ACCESS_LIST) == wanted
    except (OSError, AttributeError):
        return False


def _entries(path: Path) -> Iterator[Entry]:
    """A file is its owner's record, whatever it says. Lines that make no sense are passed over."""
    # A learner could have left a link or a pipe there, which must not be followed or waited for.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        info = os.fstat(file.fileno())
        lines = file.read(MOST_BYTES).splitlines() if stat.S_ISREG(info.st_mode) else []
    user = str(info.st_uid)
    with suppress(KeyError):
        user = pwd.getpwuid(info.st_uid).pw_name
    for line in lines:
        with suppress(ValueError, KeyError, TypeError, OverflowError, RecursionError):
            fields = json.loads(line)
            if fields["format"] <= sharing.FORMAT and 0 < fields["time"] < 2**40:
                yield Entry(
                    time=int(fields["time"]),
                    user=user,
                    exercise=_shown(fields["exercise"]),
                    verdict=_shown(fields["verdict"]),
                    diagnosis=_shown(fields["diagnosis"]),
                    job=_shown(fields.get("job", "")),  # Format 1 has no jobs.
                )


def _shown(value: object) -> str:
    return printable(str(value)[:200], instead="?")
