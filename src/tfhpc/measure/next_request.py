"""The options of sbatch to use next time, each spelt as the job spelt it."""

import math

from tfhpc import scheduler
from tfhpc.measure.allocation import Allocation
from tfhpc.measure.usage import Usage

MARGIN = 1.25  # on cores and memory
MARGIN_NEAR_THE_LIMIT = 1.5
TIME_MARGIN = 1.5
FEWEST_MINUTES = 5


def cores_needed(usage: Usage, has_gpu: bool) -> int:
    # A third is taken off, so that a program with one thread is not given two cores.
    cores = math.ceil(MARGIN * usage.cores_when_busy - 1 / 3)
    return max(cores, 2 if has_gpu else 1)


def cores_to_ask_for(needed: int, held: Allocation) -> int:
    """Round up to a whole number of cores for each task, but to no more than the job has."""
    for_each_task = math.ceil(needed / held.tasks_measured)
    return min(held.cores, for_each_task * held.tasks_measured)


def cores_option(cores: int, held: Allocation) -> str:
    return f"--cpus-per-task={cores // held.tasks_measured}"


def memory_option(
    usage: Usage, held: Allocation, cores: int, gpus: int, near_the_limit: bool
) -> str:
    if near_the_limit:  # the limit may have cut the peak off
        mib = MARGIN_NEAR_THE_LIMIT * max(usage.peak_memory_mib, held.memory_mib or 0)
    else:
        mib = MARGIN * usage.peak_memory_mib

    # The node's other tasks are taken to need as much as the measured one.
    if held.memory_option == "--mem-per-cpu":
        mib /= cores
    elif held.memory_option == "--mem-per-gpu":
        if not held.gpu_option.startswith("--gpus-per-task"):
            mib *= held.commands_on_node
        mib /= max(1, gpus)
    else:
        mib *= held.commands_on_node
    return f"{held.memory_option}={_round_size_up(mib)}"


def gpu_option(held: Allocation, gpus_on_node: int) -> str:
    count = gpus_on_node
    if held.gpu_option.startswith("--gpus="):
        count = gpus_on_node * held.nodes
    elif held.gpu_option.startswith("--gpus-per-task="):
        count = math.ceil(gpus_on_node / held.tasks_measured)
    return f"{held.gpu_option}{count}"


def time_option(seconds: float) -> str:
    minutes = max(FEWEST_MINUTES, math.ceil(TIME_MARGIN * seconds / 60))
    return f"--time={scheduler.clock(minutes)}"


def _round_size_up(mib: float) -> str:
    hundreds = max(1, math.ceil(mib / 100))
    if hundreds < 10:
        return f"{100 * hundreds}M"
    return f"{math.ceil(mib / 1024)}G"
