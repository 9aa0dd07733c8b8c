"""Files that are kept in memory, such as those in /dev/shm.

They count against a job's limit, but belong to no process unless one maps them.
"""

import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tfhpc.measure import proc
from tfhpc.measure.allocation import Allocation

MIB = 2**20
SEARCH_BUDGET = 0.002  # of one core
SEARCH_ALLOWANCE = 0.1  # seconds of CPU time, for the start of the run
CGROUPS = Path("/sys/fs/cgroup")

FileId = tuple[int, int]  # the numbers of a file's device and inode


@dataclass(frozen=True)
class FilesReading:
    mib: float
    unmapped_mib: float  # the part that the processes' own sizes leave out


class MemoryFiles:
    """Asks the job's control group if Slurm made one, or else looks for the user's new files."""

    def __init__(self, allocation: Allocation) -> None:
        self._commands_on_node = allocation.commands_on_node
        self._statistics = _cgroup_statistics(proc.text("self/cgroup")) if allocation.job else None
        self._folders = _folders_in_memory(in_a_job=allocation.job is not None)
        self._since = _start_of_work(in_a_job=allocation.job is not None)
        self._sizes: dict[FileId, float] = {}
        self._used_at_last_search = 0.0
        self._began = time.monotonic()
        self._search_cost = 0.0

    def read(self, pids: Collection[int], mapped_mib: float) -> FilesReading:
        """`mapped_mib` is how much memory of this kind the processes' own sizes include."""
        if self._statistics:
            mib = _shared_memory_mib(self._statistics)
        else:
            self._search_if_changed(pids)
            mib = sum(self._sizes.values())
            if mib and mapped_mib:  # what they map may be other memory than these files
                mapped_files = _mapped_files(pids) & self._sizes.keys()
                mapped_mib = min(mapped_mib, sum(self._sizes[file] for file in mapped_files))
        unmapped_mib = max(0, mib - mapped_mib)
        return FilesReading(mib / self._commands_on_node, unmapped_mib / self._commands_on_node)

    def _search_if_changed(self, pids: Collection[int]) -> None:
        used = 0.0
        for folder in self._folders.values():
            with suppress(OSError):
                used += shutil.disk_usage(folder).used / MIB
        budget = SEARCH_ALLOWANCE + SEARCH_BUDGET * (time.monotonic() - self._began)
        if abs(used - self._used_at_last_search) < 1 or self._search_cost > budget:
            return
        before = time.thread_time()
        self._sizes = {}
        for status in (*self._new_files(), *self._open_files(pids)):
            self._sizes[status.st_dev, status.st_ino] = status.st_blocks * 512 / MIB
        self._used_at_last_search = used
        self._search_cost += time.thread_time() - before

    def _new_files(self) -> Iterator[os.stat_result]:
        """Yield this user's files that were written since the work began."""
        for top in self._folders.values():
            for folder, _, names in os.walk(top):
                for name in names:
                    with suppress(OSError):
                        status = os.lstat(os.path.join(folder, name))
                        is_ours = status.st_uid == os.getuid() and status.st_ctime >= self._since
                        if is_ours and status.st_dev in self._folders:
                            yield status

    def _open_files(self, pids: Collection[int]) -> Iterator[os.stat_result]:
        """Yield the temporary files that the processes hold open, and that have no name."""
        for pid in pids:
            with suppress(OSError):
                for link in Path(f"/proc/{pid}/fd").iterdir():
                    with suppress(OSError):
                        if os.readlink(link).endswith(" (deleted)"):
                            status = link.stat()
                            if status.st_dev in self._folders:
                                yield status


def _cgroup_statistics(memberships: str) -> Path | None:
    """Return the memory.stat of the job's control group, given the text of /proc/self/cgroup."""
    for line in memberships.splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):  # versions 2 and 1
            continue
        folder = CGROUPS / controllers / group.lstrip("/")
        for parent in (folder, *folder.parents):
            if parent.name.startswith("job_") and os.access(parent / "memory.stat", os.R_OK):
                return parent / "memory.stat"
    return None


def _shared_memory_mib(statistics: Path) -> float:
    try:
        counts = dict(line.split() for line in statistics.read_text().splitlines())
    except OSError:
        return 0
    # In version 1, only the totals include the job's steps.
    return int(counts.get("total_shmem") or counts.get("shmem") or 0) / MIB


def _folders_in_memory(in_a_job: bool) -> dict[int, str]:
    """Return the usual places for temporary files that are in memory, by their device."""
    mounts = [mount for mount in psutil.disk_partitions(all=True) if mount.fstype == "tmpfs"]
    devices = set()
    for mount in mounts:
        with suppress(OSError):
            devices.add(os.stat(mount.mountpoint).st_dev)
    places = ["/dev/shm"]
    if in_a_job:  # on a laptop, the user's other programs write there all the time
        places += ["/tmp", os.getenv("TMPDIR", ""), os.getenv("SLURM_TMPDIR", "")]
    folders: dict[int, str] = {}
    for folder in places:
        with suppress(OSError):
            device = os.stat(folder).st_dev
            if device in devices:
                folders.setdefault(device, folder)
    return folders


def _start_of_work(in_a_job: bool) -> float:
    """Return when the job began on this node, since its script may copy data in before us."""
    process = psutil.Process()
    started = process.create_time()
    if in_a_job:
        with suppress(psutil.Error):
            for parent in process.parents():
                if parent.name().startswith("slurmstepd"):
                    started = parent.create_time()
        if (job_start := os.getenv("SLURM_JOB_START_TIME", "")).isdecimal():  # from Slurm 23.02
            started = min(started, int(job_start))
    return started


def _mapped_files(pids: Collection[int]) -> set[FileId]:
    files = set()
    for pid in pids:
        for line in proc.text(f"{pid}/maps").split("\n")[:-1]:
            device, inode = line.split()[3:5]
            major, minor = (int(number, 16) for number in device.split(":"))
            files.add((os.makedev(major, minor), int(inode)))
    return files
