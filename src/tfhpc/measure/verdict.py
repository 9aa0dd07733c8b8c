"""Puts together what held a run back, the next request, and what makes the readings doubtful."""

import signal
from dataclasses import dataclass

from tfhpc.measure import findings, next_request
from tfhpc.measure.allocation import Allocation
from tfhpc.measure.findings import UsageFinding
from tfhpc.measure.units import duration, size
from tfhpc.measure.usage import Usage

SHORTEST_SECONDS = 5
ASKS_TO_BE_REQUEUED = 75
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2)


@dataclass(frozen=True)
class Verdict:
    findings: list[UsageFinding]  # at least one, the most important first
    request: list[str]  # options of sbatch
    notes: list[str]


@dataclass(frozen=True)
class _Needs:
    """The cores and GPUs that the work needs, and the findings that say why."""

    cores: int
    gpus: int
    findings: list[UsageFinding]


def judge(
    usage: Usage,
    held: Allocation,
    status: int | None = 0,
    input_share: float | None = None,
    gpus_used: int | None = None,
    whole_seconds: float = 0,
) -> Verdict:
    """Judge a run by its usage and its exit status, which is None while it runs.

    A program that samples itself may also know the share of a step that is spent waiting for
    input, how many GPUs it uses, and how long it has run, sampled or not.
    """
    if usage.used_srun:
        return Verdict([findings.NOT_MEASURED], [], [])
    gpus_held = len(held.gpus) or len(usage.cards)
    memory = findings.memory_near_the_limit(usage, held, status)
    if _has_failed(status):
        if memory is None:
            return Verdict([findings.FAILED], [], [])
        more = next_request.memory_option(usage, held, held.cores, gpus_held, near_the_limit=True)
        return Verdict([memory], [more], [])

    request = []
    notes = _notes_on_cores(usage, held) + _notes_on_memory(usage)
    if usage.seconds < SHORTEST_SECONDS and input_share is None:
        needs = _Needs(held.cores, gpus_held, [findings.too_short(usage)])
    else:
        needs = _needs(usage, held, gpus_held, input_share, gpus_used)
        request.append(next_request.cores_option(needs.cores, held))

    memory_option = next_request.memory_option(usage, held, needs.cores, needs.gpus, bool(memory))
    if held.job and not held.memory_mib:
        notes.append(f"The job had no memory limit. If the cluster takes one, use {memory_option}.")
    else:
        request.append(memory_option)
    if needs.gpus < gpus_held:
        request.append(next_request.gpu_option(held, needs.gpus))
    if status == 0 and not held.restarts:
        request.append(next_request.time_option(max(usage.seconds, whole_seconds)))
    elif status is not None:
        notes.append("This was only part of the work, so no time limit is suggested.")

    found = [memory, *needs.findings] if memory else needs.findings
    return Verdict(found or [findings.no_waste(usage, held)], request, notes)


def _has_failed(status: int | None) -> bool:
    """A run that was asked to stop has not failed. A shell reports signal N as status 128 + N."""
    if status is None or status in (0, ASKS_TO_BE_REQUEUED):
        return False
    return -status not in STOP_SIGNALS and status - 128 not in STOP_SIGNALS


def _needs(
    usage: Usage,
    held: Allocation,
    gpus_held: int,
    input_share: float | None,
    gpus_claimed: int | None,
) -> _Needs:
    gpus_in_use = findings.count_gpus_in_use(usage, gpus_held, gpus_claimed)
    # If no GPU is used, that may be a fault to repair, so none is taken out of the request.
    gpus = gpus_in_use or gpus_held
    found = []
    if unused := findings.unused_gpus(gpus_held, gpus_in_use):
        found.append(unused)
    waiting = None
    if gpus_in_use or not gpus_held:
        waiting = findings.waiting(usage, held, input_share)
    if waiting:
        found.append(waiting)
    if not found and input_share is not None:
        found.append(findings.compute_bound(input_share))

    if waiting and waiting.name == findings.WAITING_FOR_INPUT and (gpus or input_share):
        # A repaired pipeline will need the cores that it leaves idle now.
        cores = 2 * held.cores if findings.cores_are_full(usage, held) else held.cores
        return _Needs(cores, gpus, found)
    needed = next_request.cores_needed(usage, has_gpu=gpus > 0)
    if too_many := findings.too_many_cores(usage, held, needed):
        found.append(too_many)
    return _Needs(next_request.cores_to_ask_for(needed, held), gpus, found)


def _notes_on_cores(usage: Usage, held: Allocation) -> list[str]:
    notes = []
    if held.task is not None:
        notes.append("These lines suit this task. Of all the tasks' lines, take the largest.")
    elif held.nodes > 1:
        notes.append(f"Only the first of the job's {held.nodes} nodes was measured.")
    if held.reachable_cores < held.cores:
        notes.append(
            f"The command could run on only {held.reachable_cores} of its {held.cores} cores. The"
            " machine has no more, or srun was not given --cpus-per-task."
        )
    if usage.queued_seconds > max(SHORTEST_SECONDS / 2, usage.seconds / 4):
        notes.append(
            f"The processes waited {duration(usage.queued_seconds)} for a free core. They"
            " outnumber the cores, or other work shares them."
        )
    return notes


def _notes_on_memory(usage: Usage) -> list[str]:
    notes = []
    if usage.peak_summed_rss_mib > next_request.MARGIN * usage.peak_memory_mib + 100:
        notes.append(
            "The processes share memory. A cluster that counts it again for each of them sees"
            f" {size(usage.peak_summed_rss_mib)}: compare MaxRSS in sacct before you ask for less."
        )
    if usage.peak_mapped_mib > max(1024, usage.peak_memory_mib / 2):
        notes.append(
            f"{size(usage.peak_mapped_mib)} of the memory is mapped files. With less, most clusters"
            " read them again and do not kill the job."
        )
    if usage.peak_files_in_memory_mib > max(50, usage.peak_memory_mib / 10):
        notes.append(
            f"The memory includes {size(usage.peak_files_in_memory_mib)} of files that are kept"
            " there, such as those in /dev/shm."
        )
    return notes
