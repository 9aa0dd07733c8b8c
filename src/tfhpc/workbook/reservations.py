"""Taking a class's reservation out of the job scripts that a learner has edited or written."""

from collections.abc import Iterable
from pathlib import Path

from tfhpc import scheduler
from tfhpc.files import write


def drop(top: Path, reservations: Iterable[str]) -> list[str]:
    """Take out exactly these reservations, and return the names of the scripts that changed."""
    changed = []
    for name, before in _scripts(top).items():
        after = before
        for reservation in reservations:
            after = scheduler.without_option(after, "reservation", value=reservation)
        if after != before:
            write((top / name).resolve(), after.encode(errors="surrogateescape"))
            changed.append(name)
    return changed


def asked_for(top: Path) -> dict[str, str]:
    """Return the reservation of each script that names one."""
    found = {}
    for name, text in _scripts(top).items():
        if reservation := scheduler.read_directives(text).get("reservation"):
            found[name] = reservation
    return found


def _scripts(top: Path) -> dict[str, str]:
    """Read the job scripts so that every byte can be written back as it was."""
    return {
        path.relative_to(top).as_posix(): path.read_bytes().decode(errors="surrogateescape")
        for path in sorted(top.glob("slurm/**/*.sbatch"))
        if path.is_file()
    }
