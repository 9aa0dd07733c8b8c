"""The record of a run: its samples and totals."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, groupby

MOST_SAMPLES = 1000


@dataclass(frozen=True)
class Card:
    name: str
    model: str
    memory_mib: float | None


@dataclass(frozen=True)
class Sample:
    """The `span` seconds that end at `seconds`: means of use and traffic, and peaks of memory."""

    seconds: float
    span: float
    cores_busy: float
    memory_mib: float
    read_mib_per_s: float = 0
    written_mib_per_s: float = 0
    gpu_percent: Sequence[float | None] = ()
    gpu_memory_mib: Sequence[float | None] = ()


def mean(samples: Iterable[Sample], value: Callable[[Sample], float | None]) -> float | None:
    """Return the mean over time, of the samples that have the value."""
    total = seconds = 0.0
    for sample in samples:
        number = value(sample)
        if number is not None:
            total += number * sample.span
            seconds += sample.span
    return total / seconds if seconds else None


def gpu_percent(samples: Iterable[Sample], card: int) -> float | None:
    return mean(samples, lambda sample: sample.gpu_percent[card])


def gpu_peak_mib(samples: Iterable[Sample], card: int) -> float | None:
    readings = (sample.gpu_memory_mib[card] for sample in samples)
    return max((reading for reading in readings if reading is not None), default=None)


def merge(samples: Sequence[Sample]) -> Sample:
    """Return one sample that covers the time of several neighbours."""
    cards = range(len(samples[0].gpu_percent))
    return Sample(
        seconds=samples[-1].seconds,
        span=sum(sample.span for sample in samples),
        cores_busy=mean(samples, lambda sample: sample.cores_busy) or 0,
        memory_mib=max(sample.memory_mib for sample in samples),
        read_mib_per_s=mean(samples, lambda sample: sample.read_mib_per_s) or 0,
        written_mib_per_s=mean(samples, lambda sample: sample.written_mib_per_s) or 0,
        gpu_percent=[gpu_percent(samples, card) for card in cards],
        gpu_memory_mib=[gpu_peak_mib(samples, card) for card in cards],
    )


@dataclass
class Usage:
    """The totals of a run, and its samples."""

    seconds: float = 0
    cpu_seconds: float = 0
    queued_seconds: float = 0  # ready to run, with no core free
    peak_memory_mib: float = 0
    peak_summed_rss_mib: float = 0
    peak_mapped_mib: float = 0
    peak_files_in_memory_mib: float = 0
    read_mib: float = 0
    written_mib: float = 0
    device_read_mib: float = 0
    device_written_mib: float = 0
    used_srun: bool = False
    cards: list[Card] = field(default_factory=list)
    gpu_problem: str | None = None
    samples: list[Sample] = field(default_factory=list)

    def add(self, sample: Sample) -> None:
        """However long the run, the samples stay few: when they are many, neighbours merge."""
        self.samples.append(sample)
        if len(self.samples) > MOST_SAMPLES:
            width = 2 * sample.seconds / MOST_SAMPLES
            groups = groupby(self.samples, lambda old: (old.seconds - old.span / 2) // width)
            self.samples = [merge(list(group)) for _, group in groups]

    @property
    def cores_busy(self) -> float:
        return self.cpu_seconds / self.seconds if self.seconds else 0

    @property
    def cores_when_busy(self) -> float:
        """The level that the busiest tenth of the run reaches. A quiet start does not lower it."""
        seconds = 0.0
        for sample in sorted(self.samples, key=lambda sample: sample.cores_busy, reverse=True):
            seconds += sample.span
            if seconds >= self.seconds / 10:
                return max(sample.cores_busy, self.cores_busy)
        return self.cores_busy

    @property
    def samples_after_start_up(self) -> list[Sample]:
        """The samples from a GPU's first work onwards, or all of them if no GPU has worked."""
        later = dropwhile(lambda sample: not any(sample.gpu_percent), self.samples)
        return list(later) or self.samples

    @property
    def gpu_busy(self) -> dict[str, float]:
        """The mean use in per cent, of each card that reports any."""
        means = {card.name: gpu_percent(self.samples, i) for i, card in enumerate(self.cards)}
        return {name: percent for name, percent in means.items() if percent is not None}
