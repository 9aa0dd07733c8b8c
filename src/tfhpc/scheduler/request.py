"""What a script's #SBATCH lines add up to: its nodes, tasks, cores, GPUs, memory and time."""

import math
import re
from dataclasses import dataclass

from tfhpc.scheduler.directives import Directives, Option, read_directives
from tfhpc.scheduler.gres import gpu_count, gpus_asked
from tfhpc.scheduler.options import GPU_OPTIONS, MEMORY_OPTIONS
from tfhpc.scheduler.values import array_ranges, megabytes_of, minutes_of, whole_number


@dataclass(frozen=True)
class Request:
    """One job's size. Where a script lets Slurm choose, this is the smallest job that fits."""

    nodes: int = 1
    tasks_per_node: int = 1
    cpus_per_task: int = 0  # 0 if the script does not say, as for the memory and the time
    gpus_per_node: int = 0
    gpu_type: str = ""
    megabytes: int = 0  # on each node
    minutes: int = 0
    array_tasks: int = 1


def read_request(script: str) -> Request:
    """Work out what a script asks for, however its options are spelt."""
    asked = read_directives(script)
    nodes = count_nodes(asked) or 1
    tasks_per_node = math.ceil((count_tasks(asked) or 1) / nodes)
    gpus, gpu_type = _gpus(asked, nodes, tasks_per_node)
    cpus_for_gpus = (asked.number("cpus-per-gpu") or 0) * gpus
    cpus_per_task = asked.number("cpus-per-task") or math.ceil(cpus_for_gpus / tasks_per_node)
    ranges = array_ranges(asked.get("array")) or []
    return Request(
        nodes=nodes,
        tasks_per_node=tasks_per_node,
        cpus_per_task=cpus_per_task,
        gpus_per_node=gpus,
        gpu_type=gpu_type,
        megabytes=_megabytes(asked, (cpus_per_task or 1) * tasks_per_node, gpus),
        minutes=minutes_of(asked.get("time")) or 0,
        array_tasks=sum(len(indexes) for indexes in ranges) or 1,
    )


def count_nodes(asked: Directives) -> int | None:
    """Return the least number of nodes, or None if the script leaves it to Slurm."""
    if asked.find("nodes"):
        return whole_number(re.split("[-,]", asked.get("nodes"))[0])
    tasks = asked.number("ntasks")
    tasks_per_node = asked.number("ntasks-per-node")
    if tasks and tasks_per_node:
        return math.ceil(tasks / tasks_per_node)
    return 1 if tasks == 1 or not asked.find("ntasks") else None


def count_tasks(asked: Directives) -> int | None:
    """Return the number of tasks on all nodes together, or None if the hardware decides it."""
    if asked.find("ntasks", "ntasks-per-gpu", "ntasks-per-socket", "ntasks-per-core"):
        return asked.number("ntasks")
    nodes = count_nodes(asked)
    tasks_per_node = asked.number("ntasks-per-node") if asked.find("ntasks-per-node") else 1
    return nodes * tasks_per_node if nodes and tasks_per_node else None


def count_gpus_per_node(asked: Directives) -> int | None:
    """Return the GPUs that every node gets, or None if the script does not settle that."""
    option = gpu_option(asked)
    if not option:
        return 0
    count = gpu_count(option.name, option.value)
    if count is None or option.name in ("gres", "gpus-per-node"):
        return count
    nodes, tasks = count_nodes(asked), count_tasks(asked)
    if option.name == "gpus" and nodes and count % nodes == 0:
        return count // nodes
    is_stated = asked.find("ntasks", "ntasks-per-node", "nodes")
    if option.name == "gpus-per-task" and is_stated and tasks and nodes:
        return count * math.ceil(tasks / nodes)
    return None


def gpu_option(asked: Directives) -> Option | None:
    """Return the option by which the script asks for GPUs, even if its value is faulty."""
    for name in GPU_OPTIONS:
        option = asked.find(name)
        if not option or gpu_count(name, option.value) == 0:
            continue
        if name != "tres-per-task" or "gpu" in option.value:
            return option
    return None


def _gpus(asked: Directives, nodes: int, tasks_per_node: int) -> tuple[int, str]:
    """Return the GPUs on the fullest node, and their type."""
    option = gpu_option(asked)
    if not option:
        return 0, ""
    kinds = gpus_asked(option.name, option.value) or [("", 1)]
    count = sum(count for _, count in kinds)
    if option.name == "gpus":
        count = math.ceil(count / nodes)
    elif option.name in ("gpus-per-task", "tres-per-task"):
        count *= tasks_per_node
    elif option.name == "gpus-per-socket":
        count *= asked.number("sockets-per-node") or 1
    return count, kinds[0][0]


def _megabytes(asked: Directives, cpus_per_node: int, gpus_per_node: int) -> int:
    option = asked.find(*MEMORY_OPTIONS)
    if not option:
        return 0
    shares = {"mem": 1, "mem-per-cpu": cpus_per_node, "mem-per-gpu": gpus_per_node}
    return math.ceil((megabytes_of(option.value) or 0) * shares[option.name])
