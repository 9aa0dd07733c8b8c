"""Takes samples in a thread, less often as the run gets longer or a sample costs more."""

import threading
import time
from collections.abc import Callable

from tfhpc.measure.allocation import Allocation
from tfhpc.measure.gpus import Gpus
from tfhpc.measure.processes import Reading, Tree
from tfhpc.measure.usage import Sample, Usage, merge

SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 2.0  # seconds between samples
BUDGET = 0.004  # of one core
ALLOWANCE = 0.1  # seconds of CPU time, for the start of the run
PATIENCE = 5  # seconds, for a driver or a file system that hangs


class Sampler:
    """`with Sampler(allocation) as sampler:` measures this process and its children.

    A `wrapper` leaves itself out. `on_sample` is called in the sampler's thread.
    """

    def __init__(
        self,
        allocation: Allocation,
        on_sample: Callable[[Usage], None] = lambda usage: None,
        wrapper: bool = False,
    ) -> None:
        self.allocation = allocation
        self.on_sample = on_sample
        self.usage = Usage()
        self.tree = Tree(allocation, wrapper)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        # After `exec`, the totals include the script's earlier commands. They are subtracted.
        self._first = self.tree.read()
        self.usage.peak_memory_mib = self._first.memory.peak_mib
        self._began = time.monotonic()

    def __enter__(self) -> "Sampler":
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        seconds = time.monotonic() - self._began
        self._stop.set()
        self._thread.join(PATIENCE)
        samples = self.usage.samples
        if self._thread.is_alive():
            self.usage.gpu_problem = "NVIDIA's driver or the file system stopped answering"
            self._update_totals(self.tree.read(), seconds)
        elif len(samples) > 1:  # the last sample covers so little time that it would be noise
            samples[-2:] = [merge(samples[-2:])]

    def _watch(self) -> None:
        gpus = Gpus(self.allocation)
        self.usage.cards = gpus.cards
        self.usage.gpu_problem = gpus.problem
        cost_of_starting = time.thread_time()
        while True:
            stopped = self._stop.wait(self._pause(time.thread_time() - cost_of_starting))
            self._take_sample(gpus)
            if stopped:
                return
            self.on_sample(self.usage)

    def _pause(self, cost_so_far: float) -> float:
        """Return the seconds until the next sample, given the CPU time that sampling has taken."""
        elapsed = self.usage.seconds
        usual = max(SHORTEST_PAUSE, min(LONGEST_PAUSE, elapsed / 10))
        until_within_budget = (cost_so_far - ALLOWANCE) / BUDGET - elapsed
        return max(usual, until_within_budget)

    def _take_sample(self, gpus: Gpus) -> None:
        usage = self.usage
        reading = self.tree.read()
        seconds = time.monotonic() - self._began
        span = seconds - usage.seconds
        cpu_before, read_before, written_before = (
            usage.cpu_seconds,
            usage.read_mib,
            usage.written_mib,
        )
        self._update_totals(reading, seconds)
        gpu_percent, gpu_memory_mib = gpus.read()
        usage.add(
            Sample(
                seconds=seconds,
                span=span,
                cores_busy=(usage.cpu_seconds - cpu_before) / span,
                memory_mib=reading.memory.peak_mib,
                read_mib_per_s=(usage.read_mib - read_before) / span,
                written_mib_per_s=(usage.written_mib - written_before) / span,
                gpu_percent=gpu_percent,
                gpu_memory_mib=gpu_memory_mib,
            )
        )

    def _update_totals(self, reading: Reading, seconds: float) -> None:
        usage, first, memory = self.usage, self._first, reading.memory
        usage.seconds = seconds
        usage.queued_seconds = reading.queued_seconds - first.queued_seconds
        usage.used_srun |= reading.has_srun
        # Totals dip for a moment while a child is being reaped, so they too are kept at their peak.
        usage.cpu_seconds = max(usage.cpu_seconds, reading.cpu_seconds - first.cpu_seconds)
        for name, total in reading.traffic.items():
            setattr(usage, name, max(getattr(usage, name), total - first.traffic[name]))
        usage.peak_memory_mib = max(usage.peak_memory_mib, memory.peak_mib)
        usage.peak_summed_rss_mib = max(usage.peak_summed_rss_mib, memory.summed_rss_mib)
        usage.peak_mapped_mib = max(usage.peak_mapped_mib, memory.mapped_mib)
        usage.peak_files_in_memory_mib = max(usage.peak_files_in_memory_mib, memory.files_mib)
