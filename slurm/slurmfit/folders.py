"""The one rule that names a run's folder, and the one that says whether it is taken (Episode 8).

A run goes into the folder that was given as `out`, or else into a new runs/NAME-JOBID.
A folder is taken while another job holds it, and once it has a run's files in it.
"""

import atexit
import itertools
import os
import re
import sys
from pathlib import Path

from . import jobs, locks
from .messages import Refused

RUNS = Path("runs")
RUN_FILES = ("result.json", "history.csv", "checkpoint-*.npz", "*.keras", "*.h5")


def claim(out: str | os.PathLike[str] | None = None, name: str | None = None) -> Path:
    """Return a folder for a program that cannot resume, and hold it until the program ends.

    A requeued job gets the folder that it had. If it had finished there, the program ends here.
    """
    candidates = [Path(out)] if out else begun_by_this_job(name or default_name())
    ours = [folder for folder in candidates if _was_ours_before_a_requeue(folder)]
    if ours:
        folder = ours[-1]
    elif out:
        folder = Path(out)
    else:
        folder = new(name or default_name())

    if ours and is_finished(folder):
        print(f"This job has already finished. Its results are in {folder}.")
        raise SystemExit(0)
    if not ours:
        require_free(folder)
    lock = locks.hold(folder)
    atexit.register(lock.release)
    if not ours:
        require_free(folder)  # Another job may have ended there while we waited for the lock.
    jobs.ignore_warning_at_exit()
    return folder


def new(name: str) -> Path:
    """Make runs/NAME-JOBID or, if that exists, the first free one of runs/NAME-JOBID-2, -3..."""
    for attempt in itertools.count(1):
        folder = _nth_of_this_job(name, attempt)
        try:
            folder.mkdir(parents=True)  # Of two programs that try at once, only one succeeds.
            break
        except OSError as error:
            if not os.path.lexists(folder):
                raise Refused(f"Cannot make {folder}: {error.strerror}. Give --out.") from error
    return folder


def require_free(folder: Path) -> None:
    """Refuse a folder that has a run's files in it, whether that run finished or not."""
    for pattern in RUN_FILES:
        for path in sorted(folder.glob(pattern)):
            raise Refused(
                f"{folder} already holds a run ({path.name}). Choose another --out, or delete that"
                " folder."
            )


def is_finished(folder: Path) -> bool:
    """A run writes result.json last."""
    return (folder / "result.json").exists()


def default_name() -> str:
    """The job's name, which launch.sh passes on, or else the name of the program."""
    name = os.getenv("SLURMFIT_JOB_NAME") or Path(sys.argv[0]).stem
    return re.sub(r"[^\w-]+", "_", name).strip("_-") or "run"


def named(name: str) -> list[Path]:
    """Every folder that `new` has made for this name, and runs/NAME itself."""
    folders = [path for path in RUNS.glob("*") if has_name(path, name)]
    return sorted(path for path in folders if path.is_dir() and not path.is_symlink())


def has_name(folder: Path, name: str) -> bool:
    """Whether a folder is called NAME, NAME-JOBID or NAME-JOBID-N."""
    return bool(re.fullmatch(rf"{re.escape(name)}(-(\d+|local)(-\d+)?)?", folder.name))


def begun_by_this_job(name: str) -> list[Path]:
    """The folders that `new` has made for this name and this job's number, oldest first."""
    folders = (_nth_of_this_job(name, attempt) for attempt in itertools.count(1))
    return list(itertools.takewhile(os.path.lexists, folders))


def _nth_of_this_job(name: str, attempt: int) -> Path:
    stem = f"{name}-{jobs.number()}"
    return RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")


def _was_ours_before_a_requeue(folder: Path) -> bool:
    holder = locks.last_holder(folder)
    return bool(holder and holder.is_earlier_attempt() and holder.command == locks.command())
