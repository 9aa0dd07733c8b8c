"""What held a run back, or was wasted. The thresholds are rules of thumb."""

import signal
from dataclasses import dataclass

from tfhpc.measure.allocation import Allocation
from tfhpc.measure.units import duration, size
from tfhpc.measure.usage import Usage, gpu_percent, mean

INPUT_SHARE = 0.2  # of a step, from which a run is waiting for input
UNUSED_PERCENT = 1  # a GPU that is less busy than this is not used
BUSY_PERCENT = 50  # a GPU that is less busy than this is short of work
STALLED_CORES = 0.25  # a command that computes on fewer is waiting for something
CORES_FULL = 0.75
MEMORY_FULL = 0.85

WAITING_FOR_INPUT = "waiting for input"
GPU_IDLE = "GPU idle"


@dataclass(frozen=True)
class UsageFinding:
    """One thing that a run's use of its allocation shows, with the evidence and what to do."""

    name: str
    reason: str
    advice: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}. {self.advice}"


NOT_MEASURED = UsageFinding(
    "not measured",
    "the tasks that srun starts are not its children",
    "Measure inside each task: srun tfhpc measure -- python train.py",
)
FAILED = UsageFinding(
    "the command failed", "it may have needed more later", "Find the cause with tfhpc explain."
)


def too_short(usage: Usage) -> UsageFinding:
    reason = f"{duration(usage.seconds)} says little about cores and GPUs"
    return UsageFinding("too short to judge", reason, "Measure a few minutes of the work.")


def memory_near_the_limit(
    usage: Usage, held: Allocation, status: int | None = None
) -> UsageFinding | None:
    if not held.memory_mib or usage.peak_memory_mib < MEMORY_FULL * held.memory_mib:
        return None
    reason = f"the peak was {size(usage.peak_memory_mib)} of {size(held.memory_mib)}"
    if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        advice = "That is probably why it was killed. Ask for more."
    else:
        advice = "A job that passes it is killed. Ask for more."
    return UsageFinding("memory near the limit", reason, advice)


def count_gpus_in_use(usage: Usage, gpus_held: int, claimed: int | None) -> int:
    """Readings of every card outrank the number that the program claims to use."""
    percents = list(usage.gpu_busy.values())
    if not percents or len(percents) != gpus_held:
        return min(gpus_held, claimed or gpus_held)
    threshold = max(UNUSED_PERCENT, max(percents) / 20)
    in_use = sum(percent >= threshold for percent in percents)
    if in_use == 0 and claimed:
        return 1
    return in_use


def unused_gpus(gpus_held: int, in_use: int) -> UsageFinding | None:
    if in_use == gpus_held:
        return None
    if in_use:
        reason = f"the job holds {gpus_held} GPUs and uses {in_use}"
        advice = "Ask for fewer, or spread the model over them with MirroredStrategy."
    else:
        reason = f"no GPU was busy for even {UNUSED_PERCENT}% of the time"
        advice = (
            "If the program should use one, run tfhpc doctor --require-gpu in a job. If not, take"
            " the GPU out of the request."
        )
    return UsageFinding(GPU_IDLE, reason, advice)


def cores_are_full(usage: Usage, held: Allocation) -> bool:
    busy = mean(usage.samples_after_start_up, lambda sample: sample.cores_busy) or 0
    return busy >= CORES_FULL * min(held.cores, held.reachable_cores)


def waiting(usage: Usage, held: Allocation, input_share: float | None) -> UsageFinding | None:
    """Return what the run spent its time waiting for, if anything."""
    cores, advice = _advice_on_input(usage, held)
    if input_share is not None and input_share >= INPUT_SHARE:
        reason = f"{input_share:.0%} of a step is spent waiting for a batch, {cores}"
        return UsageFinding(WAITING_FOR_INPUT, reason, advice)

    busiest = _busiest_gpu_percent(usage)
    if busiest is not None and busiest < BUSY_PERCENT:
        if input_share is not None:
            return _steps_too_small(busiest)
        advice += " Steps too small to fill the GPU look the same: slurmfit's Profiler can tell."
        return UsageFinding(WAITING_FOR_INPUT, f"the GPU is {busiest:.0f}% busy, {cores}", advice)

    if late := _late_start(usage):
        return late
    # Idle cores are evidence only if no GPU may be doing the work.
    if input_share is None and not held.gpus and not usage.cards:
        return _stalled(usage)
    return None


def _advice_on_input(usage: Usage, held: Allocation) -> tuple[str, str]:
    """Return the state of the cores, and the advice that follows from it."""
    if cores_are_full(usage, held):
        return (
            "and the cores are busy",
            "Cache what the pipeline repeats. If nothing repeats, ask for more cores.",
        )
    return (
        "while some cores are idle",
        "More cores or GPUs will not help yet. Replace Python in the pipeline with a parallel"
        " map, cache what it repeats, and stage the files on scratch.",
    )


def _busiest_gpu_percent(usage: Usage) -> float | None:
    samples = usage.samples_after_start_up
    percents = [gpu_percent(samples, card) for card in range(len(usage.cards))]
    return max((percent for percent in percents if percent is not None), default=None)


def _steps_too_small(percent: float) -> UsageFinding:
    reason = f"batches arrive on time, yet the GPU is only {percent:.0f}% busy"
    advice = (
        "The steps are too small to fill it. Try a larger batch and steps_per_execution, or"
        " ask for a MIG slice or no GPU."
    )
    return UsageFinding(GPU_IDLE, reason, advice)


def _late_start(usage: Usage) -> UsageFinding | None:
    if not usage.samples:
        return None
    first = usage.samples_after_start_up[0]
    start = first.seconds - first.span
    if start <= max(120, usage.seconds / 2):
        return None
    reason = f"its first work came after {duration(start)}"
    return UsageFinding(GPU_IDLE, reason, "Prepare the data in a job without a GPU.")


def _stalled(usage: Usage) -> UsageFinding | None:
    if usage.cpu_seconds + usage.queued_seconds >= STALLED_CORES * usage.seconds:
        return None
    reason = f"the command computed for only {usage.cores_busy:.0%} of the time"
    advice = "Look for slow storage, many small files, the network or another program."
    return UsageFinding(WAITING_FOR_INPUT, reason, advice)


def compute_bound(input_share: float) -> UsageFinding:
    advice = "The pipeline keeps up. Time a larger batch, XLA and mixed precision, one by one."
    return UsageFinding("compute-bound", f"only {input_share:.0%} of a step is input wait", advice)


def too_many_cores(usage: Usage, held: Allocation, needed: int) -> UsageFinding | None:
    if not held.job or needed > held.cores / 2:
        return None
    reason = f"the job holds {held.cores}, and uses {usage.cores_when_busy:.1f} when it is busy"
    advice = "Ask for fewer."
    if needed < held.tasks_measured:
        advice = f"Without srun or mpirun, ask for one task with --cpus-per-task={needed}."
    return UsageFinding("too many cores", reason, advice)


def no_waste(usage: Usage, held: Allocation) -> UsageFinding:
    if len(usage.gpu_busy) < len(held.gpus):
        advice = "slurmfit's Profiler can say whether training waits for input."
        return UsageFinding("no waste seen", "the GPU's use could not be read", advice)
    subject = "the GPU is" if usage.gpu_busy else f"{usage.cores_busy:.1f} cores are"
    return UsageFinding("no waste seen", f"{subject} kept busy", "A profiler can say with what.")
