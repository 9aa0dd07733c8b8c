"""The memory of several processes together, with each page counted once."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from tfhpc.measure import proc
from tfhpc.measure.memory_files import MemoryFiles

# Asking the kernel which pages are shared takes about 10 ms for each GiB, so it has a budget.
SHARING_BUDGET = 0.002  # of one core
SHARING_ALLOWANCE = 0.05  # seconds of CPU time, for the start of the run
SHARING_SECONDS = 5  # after which an answer is out of date


@dataclass(frozen=True)
class MemoryReading:
    peak_mib: float  # the most since the last reading
    summed_rss_mib: float  # with shared pages counted again for each process
    mapped_mib: float  # of files on a disk
    files_mib: float  # of files that are kept in memory


@dataclass(frozen=True)
class _Sizes:
    """The sizes of one process in MiB. They are all 0 once it has begun to exit."""

    resident: float
    highest: float  # the kernel's record of the largest resident size
    mapped_from_disk: float
    mapped_from_memory: float

    @classmethod
    def of(cls, pid: int) -> "_Sizes":
        status = proc.fields(f"{pid}/status")
        return cls(*(proc.mib(status, name) for name in ("VmRSS", "VmHWM", "RssFile", "RssShmem")))


class Memory:
    """Reads the memory of a changing set of processes, and of the files that they keep in it."""

    def __init__(self, files: MemoryFiles) -> None:
        self._files = files
        self._sizes: dict[int, _Sizes] = {}
        self._total = 0.0
        # For each process, how much of its resident memory is other processes' share.
        self._shared: dict[int, float] = {}
        self._began = self._shared_at = time.monotonic()
        self._sharing_cost = 0.0

    def read(self, pids: Collection[int]) -> MemoryReading:
        sizes = {pid: _Sizes.of(pid) for pid in pids}
        if self._should_ask_about_sharing(sizes):
            self._ask_about_sharing(pids)
            # The processes are asked one after another. If one exits meanwhile, its share passes
            # to those asked later, and would count twice. Sizes read afterwards leave it out.
            sizes = {pid: _Sizes.of(pid) for pid in pids}

        mapped_from_memory = max((size.mapped_from_memory for size in sizes.values()), default=0)
        files = self._files.read(pids, mapped_from_memory)
        total = self._total_of(sizes) + files.unmapped_mib
        peaks = [self._peak_since_last(pid, size, total) for pid, size in sizes.items()]
        self._sizes, self._total = sizes, total
        return MemoryReading(
            peak_mib=max([total, *peaks]),
            summed_rss_mib=sum(size.resident for size in sizes.values()),
            mapped_mib=max((size.mapped_from_disk for size in sizes.values()), default=0),
            files_mib=files.mib,
        )

    def _should_ask_about_sharing(self, sizes: dict[int, _Sizes]) -> bool:
        if _one_process_has_it_all(sizes):
            return False
        now = time.monotonic()
        out_of_date = sizes.keys() != self._shared.keys() or now > self._shared_at + SHARING_SECONDS
        affordable = self._sharing_cost < SHARING_ALLOWANCE + SHARING_BUDGET * (now - self._began)
        return out_of_date and affordable

    def _ask_about_sharing(self, pids: Collection[int]) -> None:
        """Forked workers share their parent's pages, and each one's resident size has them all.

        The proportional size, Pss, divides each page among the processes that share it.
        """
        before = time.thread_time()
        self._shared = {}
        for pid in pids:
            pages = proc.fields(f"{pid}/smaps_rollup")
            self._shared[pid] = proc.mib(pages, "Rss") - proc.mib(pages, "Pss")
        self._shared_at = time.monotonic()
        self._sharing_cost += time.thread_time() - before

    def _total_of(self, sizes: dict[int, _Sizes]) -> float:
        if _one_process_has_it_all(sizes):
            return sum(size.resident for size in sizes.values())
        total = 0.0
        for pid, size in sizes.items():
            # A process that is too new to have been asked is taken to share everything.
            shared = self._shared.get(pid, size.resident)
            total += max(0, size.resident - shared)
        return max(total, *(size.resident for size in sizes.values()))

    def _peak_since_last(self, pid: int, size: _Sizes, total: float) -> float:
        """Return the total at the moment when this process set a new record, if it has set one.

        What the others held at that moment is not known, so the lower of two estimates is taken:
        what they held at the last reading, and what they hold now. The second alone would count
        shared pages twice when a worker lets go of them, as each does before it exits.
        """
        last = self._sizes.get(pid)
        if last is None:
            return size.highest
        if size.highest <= last.highest:
            return 0
        others_then = self._total - last.resident
        others_now = total - size.resident
        return size.highest + min(others_then, others_now)


def _one_process_has_it_all(sizes: dict[int, _Sizes]) -> bool:
    resident = [size.resident for size in sizes.values()]
    return sum(resident) <= 1.02 * max(resident, default=0)
