"""The CPU time, memory and disk traffic of a process and its descendants."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import psutil

from tfhpc.measure import proc
from tfhpc.measure.allocation import Allocation
from tfhpc.measure.memory import Memory, MemoryReading
from tfhpc.measure.memory_files import MemoryFiles

# The fields of /proc/PID/io, by the names that `Usage` gives them.
TRAFFIC_FIELDS = {
    "read_mib": "rchar",
    "written_mib": "wchar",
    "device_read_mib": "read_bytes",
    "device_written_mib": "write_bytes",
}


@dataclass(frozen=True)
class Reading:
    """Times and traffic are totals so far, and include the processes that have ended."""

    cpu_seconds: float
    queued_seconds: float
    traffic: dict[str, float]
    memory: MemoryReading
    has_srun: bool


class Tree:
    """This process's descendants, and itself if it does the work and is not a wrapper."""

    def __init__(self, allocation: Allocation, wrapper: bool) -> None:
        self.wrapper = wrapper
        self.ignored: set[int] = set()  # the wrapper's own helpers
        self._root = psutil.Process()
        self._members = {self._root.pid: self._root}
        self._known_pids = set(self._members)
        self._memory = Memory(MemoryFiles(allocation))
        self._queued_by_pid: dict[int, float] = {}
        self._queued_seconds = 0.0

    def read(self) -> Reading:
        self._find_members()
        working = [pid for pid in self._members if self._does_the_work(pid)]
        return Reading(
            cpu_seconds=self._cpu_seconds(),
            queued_seconds=self._add_time_queued(working),
            traffic=self._traffic(),
            memory=self._memory.read(working),
            has_srun=any(proc.text(f"{pid}/comm") == "srun\n" for pid in working),
        )

    def _does_the_work(self, pid: int) -> bool:
        is_the_wrapper = self.wrapper and pid == self._root.pid
        return not is_the_wrapper and pid not in self.ignored

    def _find_members(self) -> None:
        """Look only at new processes. A node has thousands, and `children()` would read them all.

        Parents come before their children in `_members`. A child's totals pass to its parent when
        it is reaped, so in that order they are never counted twice.
        """
        alive = set(psutil.pids())
        parent_pids = {}
        for pid in alive - self._known_pids:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                parent_pids[process] = process.ppid()
        self._known_pids = alive
        self._members = {pid: process for pid, process in self._members.items() if pid in alive}
        while children := [child for child, pid in parent_pids.items() if pid in self._members]:
            for child in children:
                self._members[child.pid] = child
                del parent_pids[child]

    def _cpu_seconds(self) -> float:
        seconds = 0.0
        for pid, process in self._members.items():
            with suppress(psutil.Error):
                times = process.cpu_times()
                seconds += times.children_user + times.children_system
                if self._does_the_work(pid):
                    seconds += times.user + times.system
        return seconds

    def _traffic(self) -> dict[str, float]:
        """Return the MiB read and written, without what the measuring itself reads and writes."""
        members = [proc.fields(f"{pid}/io") for pid in self._members]
        ours = [proc.fields(f"self/task/{thread}/io") for thread in self._measuring_threads()]
        return {
            name: (_sum_of(field, members) - _sum_of(field, ours)) / 2**20
            for name, field in TRAFFIC_FIELDS.items()
        }

    def _measuring_threads(self) -> set[int]:
        this_thread, main_thread = threading.get_native_id(), self._root.pid
        if self.wrapper:
            return {this_thread, main_thread}
        return {this_thread} - {main_thread}

    def _add_time_queued(self, pids: Iterable[int]) -> float:
        """Return the total time that each process's first thread has waited for a core."""
        before, self._queued_by_pid = self._queued_by_pid, {}
        for pid in pids:
            if counters := proc.text(f"{pid}/schedstat").split():
                seconds = int(counters[1]) / 1e9
                self._queued_by_pid[pid] = seconds
                self._queued_seconds += seconds - before.get(pid, 0)
        return self._queued_seconds


def _sum_of(field: str, counters: list[proc.Fields]) -> int:
    return sum(int(one.get(field, 0)) for one in counters)
