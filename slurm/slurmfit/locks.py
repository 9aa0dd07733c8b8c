"""One job at a time in a folder, on any file system (Episode 8).

The operating system's own locks are not used, because many clusters do not share them between
nodes. A job holds a folder by creating the next of the files .lock-1, .lock-2 and so on, which
only one job can do. The file says who the holder is, and the holder touches it every few seconds.
"""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from . import files, jobs
from .messages import Refused, note

HEARTBEAT_SECONDS = 3.0
SILENCE_SECONDS = 60.0  # A holder on another node that is silent for this long has died.
LONG_AGO_SECONDS = 600.0  # This is more than the clocks of two nodes can differ by.


class InUse(Refused):
    """Another job holds the folder."""


@dataclass(frozen=True)
class Holder:
    """The process that made a lock."""

    machine: str
    pid: int
    started: str
    job: str
    restarts: int
    command: str

    def is_earlier_attempt(self) -> bool:
        """Whether this was our own job, before Slurm requeued it."""
        return self.job == jobs.number() and self.restarts < jobs.restarts()


@dataclass(frozen=True)
class Killed:
    """A lock that its holder never released."""

    name: str
    last_seen: float  # When the holder last touched it.


class Lock:
    """A folder that this process holds, until `release` or the end of a `with` block."""

    def __init__(self, path: Path, killed: Killed | None = None) -> None:
        self.path = path.absolute()
        self.killed = killed  # The lock that this one took the place of.
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def __enter__(self) -> "Lock":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def check(self) -> None:
        """Stop if another job took the folder while this one was suspended or cut off."""
        folder = self.path.parent
        if _newest(folder) != self.path:
            raise Refused(f"Another job has taken over {folder}, so this one stops.")

    def release(self) -> None:
        """Date the lock to 1970. Deleting it could let two jobs choose different next numbers."""
        self._released.set()
        self._heart.join()
        with suppress(OSError):
            os.utime(self.path, (0, 0))

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(self.path)


def hold(folder: Path) -> Lock:
    """Make the folder if need be, and keep other jobs out of it. Refuse if one is there now."""
    in_use = f"Another job is using {folder}. Wait for it (squeue --me), or choose another --out."
    try:
        folder.mkdir(parents=True, exist_ok=True)
        previous = _newest(folder)
        if previous and _is_alive(previous):
            raise InUse(in_use)
        last_seen = _touched(previous) if previous else 0
        number = _number(previous) + 1 if previous else 1
        path = folder / f".lock-{number}"
        with path.open("x") as file:
            json.dump(asdict(_this_process()), file)
    except (FileExistsError, FileNotFoundError) as error:
        if folder.is_dir():  # Another job was quicker.
            raise InUse(in_use) from None
        raise Refused(f"Cannot use {folder}: it is not a folder. Choose another --out.") from error
    except OSError as error:
        raise Refused(f"Cannot use {folder}: {error.strerror}. Choose another --out.") from error
    if _newest(folder) != path:
        raise InUse(in_use)
    if previous:
        previous.unlink(missing_ok=True)
    files.remove_partial_files(folder)
    return Lock(path, Killed(previous.name, last_seen) if previous and last_seen else None)


def is_held(folder: Path) -> bool:
    """Whether a job seems to hold the folder now. Unlike `hold`, this never waits to be sure."""
    path = _newest(folder)
    try:
        return path is not None and time.time() - _touched(path) < SILENCE_SECONDS
    except FileNotFoundError:  # Another job has just taken it.
        return True


def last_holder(folder: Path) -> Holder | None:
    """Who holds the folder or held it last, if that is known."""
    path = _newest(folder)
    return _read(path) if path else None


def command() -> str:
    """A checksum of this program's command line, which may hold a secret and is not stored."""
    return files.checksum(json.dumps(sys.argv).encode())


def _is_alive(path: Path) -> bool:
    holder = _read(path)
    touched = _touched(path)
    if touched == 0:
        return False
    if holder and holder.machine and holder.machine == _machine():
        return start_ticks(holder.pid) == holder.started
    if holder and holder.is_earlier_attempt():
        return False
    if time.time() - touched > LONG_AGO_SECONDS:
        return False

    note(f"waiting up to {SILENCE_SECONDS:.0f} s to see whether another job uses {path.parent}.")
    deadline = time.monotonic() + SILENCE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(HEARTBEAT_SECONDS / 10)
        latest = _touched(path)
        if latest != touched:
            return latest != 0
    return False


def _touched(path: Path) -> float:
    with path.open("rb") as file:  # Opening it makes NFS ask the server, and not its cache.
        return os.fstat(file.fileno()).st_mtime


def _read(path: Path) -> Holder | None:
    try:
        return Holder(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):  # Its maker has not written it yet, or was killed.
        return None


def _newest(folder: Path) -> Path | None:
    return max(folder.glob(".lock-[0-9]*"), key=_number, default=None)


def _number(path: Path) -> int:
    digits = path.name.removeprefix(".lock-")
    return int(digits) if digits.isdecimal() else 0


def _this_process() -> Holder:
    pid = os.getpid()
    return Holder(_machine(), pid, start_ticks(pid), jobs.number(), jobs.restarts(), command())


def _machine() -> str:
    """A text that is equal for two processes if each can see the other. It needs Linux."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        container = os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""
    return f"{os.uname().nodename} {boot} {container} {os.getuid()}"


def start_ticks(pid: int) -> str:
    """When a process began, since its number is used again. It is empty if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ""
    state, started = fields[0], fields[19]
    return "" if state == "Z" else started
