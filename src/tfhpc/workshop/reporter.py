"""Telling the instructor why a learner's jobs failed, since their logs may be closed to others.

It runs as the learner: once in `tfhpc start`, and beside each kernel of a copy that shares, as
`python -m tfhpc.workshop.reporter KERNEL_PID`. See docs/class-view.md.
"""

import getpass
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from tfhpc import scheduler
from tfhpc.checks import sharing
from tfhpc.errors import UserError
from tfhpc.workshop import causes, jobs

SECONDS_BETWEEN_LOOKS = 15
_LOGS = [
    f"{below}*.{ending}" for below in ("", "*/", "*/logs/") for ending in ("out", "err", "log")
]


class Reporter:
    """Follows the jobs that were submitted from one copy. The learner's other jobs are private."""

    def __init__(self, top: Path) -> None:
        self._top = top.resolve()
        self._logs: dict[Path, int] = {}  # when each was last written
        self._is_job_running = False
        self._reported: set[tuple[str, int | None]] = set()

    def look(self) -> None:
        """Report each new failure. Trouble with Slurm or a disk must not disturb the learner."""
        folder = sharing.class_folder(self._top)  # They can decline at any time.
        if not (folder and folder.is_dir()):
            return
        with suppress(UserError, OSError):
            logs = self._times_of_logs()
            # A whole class must not keep asking Slurm when nothing can have happened.
            if logs != self._logs or self._is_job_running:
                self._report(folder, logs)
                self._logs = logs

    def _report(self, folder: Path, logs: dict[Path, int]) -> None:
        only_mine = f"--user={getpass.getuser()}"
        is_first_look = not self._logs
        found = jobs.of_today(only_mine) if is_first_look else scheduler.listed(only_mine)
        own = [job for job in found if self._is_from_the_copy(job)]
        under_way = scheduler.UNFINISHED - scheduler.WAITING
        self._is_job_running = any(job.state in under_way for job in own)
        for job in own:
            # The end of a log can reach this node after the job has ended. It is then read again.
            version = (job.id, logs.get(Path(job.log).resolve()))
            if causes.has_failed(job) and version not in self._reported:
                self._reported.add(version)  # first, so that one unreadable log holds up no other
                sharing.leave(folder, "", sharing.JOB_FAILED, causes.of_own_job(job), job=job.id)

    def _is_from_the_copy(self, job: scheduler.Job) -> bool:
        return bool(job.folder) and Path(job.folder).resolve().is_relative_to(self._top)

    def _times_of_logs(self) -> dict[Path, int]:
        logs = [path for pattern in _LOGS for path in self._top.glob(pattern)]
        return {path: path.lstat().st_mtime_ns for path in logs}


def follow(top: Path, kernel: int) -> None:
    """Report for as long as the kernel's process lives. Of several kernels, one does the work."""
    reporter = Reporter(top)
    lock = FileLock(top / ".tfhpc-reporter.lock")
    while psutil.pid_exists(kernel):
        if _is_our_turn(lock):
            reporter.look()
        time.sleep(SECONDS_BETWEEN_LOOKS)


def _is_our_turn(lock: FileLock) -> bool:
    try:
        if not lock.is_locked:
            lock.acquire(blocking=False)
    except TimeoutError:
        return False
    except (OSError, NotImplementedError):  # This disk has no locks. A second report is harmless.
        return True
    return True


if __name__ == "__main__":
    follow(Path.cwd(), int(sys.argv[1]))
