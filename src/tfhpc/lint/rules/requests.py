"""Requests that Slurm reads, but not as their writer meant, or that contradict each other."""

import math
import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, counted, error
from tfhpc.lint.job import Job
from tfhpc.scheduler import directive, gpu_count, megabytes_of, minutes_of, options, seconds_of


def memory(job: Job) -> Iterator[Fault]:
    option = job.asked.find(*options.MEMORY_OPTIONS)
    size = megabytes_of(option.value) if option else None
    if not option and job.gpu_option and not job.site and not job.whole_nodes and job.work:
        message = "With no --mem the job gets the cluster's default, which can be under 1 GB."
        yield advice(job.top, "memory", message, "#SBATCH --mem=16G")
    if not option or not size:
        return
    if option.value.isdigit() and size <= 512 and job.work:
        heavy = any(run.is_interpreted or run.spawner for run in job.work) or job.gpu_option
        if heavy or size < 100:
            message = f"A bare number is megabytes, so this asks for {size:.0f} MB."
            fix = job.rewritten(option, option.name, f"{size:.0f}G") if size <= 64 else ""
            yield error(option.line, "memory", message, fix, sure=heavy and size < 100)
    elif size >= 3.9 * 1024**2 and option.value.upper().rstrip("B").endswith("G"):
        message = f"This asks for {size / 1024**2:.0f} TB. Did you mean megabytes?"
        fix = job.rewritten(option, option.name, f"{size / 1024:.0f}M")
        yield error(option.line, "memory", message, fix, sure=size > 7 * 1024**2)
    elif option.name == "mem-per-cpu":
        cores = (job.cpus or 1) * (job.asked.number("ntasks-per-node") or 1)
        if cores > 1 and size * cores > 512 * 1024:
            message = f"This is for each of {cores} cores: {size * cores / 1024:.0f} GB in all."
            yield advice(option.line, "memory", message, job.rewritten(option, "mem", option.value))


def time_limit(job: Job) -> Iterator[Fault]:
    option = job.asked.find("time")
    if not option and job.asked.options and "--time" not in job.text:
        message = "With no --time the job gets the partition's default, which may be minutes."
        yield advice(job.top, "time", message, "#SBATCH --time=01:00:00")
    elif option and job.work and 0 < (seconds := seconds_of(option.value) or 0) < 60:
        message = (
            f"This is {counted(seconds, 'second')}, which Slurm rounds up to one minute. "
            "Write hours:minutes:seconds."
        )
        sure = seconds < 10 or (job.gpu_option and seconds < 30)
        yield error(option.line, "time", message, sure=sure)
    elif option and option.value in ("24", "48", "72"):
        fix = job.rewritten(option, "time", f"{option.value}:00:00")
        yield advice(option.line, "time", "A bare number is minutes, not hours.", fix)
    elif option and (two := re.fullmatch(r"(\d{1,3}):(\d\d)", option.value)):
        length = counted(minutes_of(option.value) or 0, "minute")
        message = f"Two fields are minutes:seconds, so this is {length}. For hours, write three."
        fix = job.rewritten(option, "time", f"{int(two[1]):02}:{two[2]}:00")
        yield advice(option.line, "time", message, fix)


def repeated(job: Job) -> Iterator[Fault]:
    if not job.is_countable:
        return
    for option in job.asked.options:
        last = job.asked.find(option.name)
        if last and last.value != option.value and option.name in options.WITH_VALUE:
            if option.name == "mail-type":  # the one option that adds up
                continue
            lost_gpu = option.name == "gres" and "gpu" in option.value and "gpu" not in last.value
            message = f"--{option.name} is given again on line {last.line}, and the last one wins."
            value = f"{option.value},{last.value}" if lost_gpu else last.value
            fix = directive(option.name, value)
            yield error(option.line, "repeated-option", message, fix, sure=lost_gpu)


def conflicts(job: Job) -> Iterator[Fault]:
    asked = job.asked
    if not job.is_countable:
        return
    for names in (options.MEMORY_OPTIONS, ("cpus-per-task", "cpus-per-gpu")):
        given = [option for name in names if (option := asked.find(name))]
        if len(given) > 1:
            message = f"sbatch refuses --{given[0].name} together with --{given[1].name}. Keep one."
            yield error(given[1].line, "conflict", message, job.line_with(given[1], ""))
    if (option := asked.find("mem-per-gpu")) and not job.gpu_option:
        message = "sbatch refuses --mem-per-gpu in a job that asks for no GPU."
        yield error(option.line, "conflict", message, "#SBATCH --gres=gpu:1")
    counts = ("ntasks", "ntasks-per-node", "nodes", "gpus")
    if (option := asked.find("gpus-per-task")) and not asked.find(*counts):
        message = "sbatch refuses --gpus-per-task without a number of tasks, here or as you submit."
        yield advice(option.line, "conflict", message, "#SBATCH --ntasks=1")
    option = asked.find("nodes")
    if not option or not job.nodes:
        return
    gpus = gpu_count("gpus", asked.get("gpus", "0"))
    if gpus and gpus < job.nodes and (total := asked.find("gpus")):
        message = (
            f"--gpus counts for the whole job, and sbatch refuses {job.nodes} nodes with less."
        )
        yield error(total.line, "conflict", message, job.rewritten(total, "gpus-per-node", gpus))
    tasks, each = asked.number("ntasks"), asked.number("ntasks-per-node")
    if tasks and tasks < job.nodes:
        message = f"With {counted(tasks, 'task')}, Slurm cuts these {job.nodes} nodes to {tasks}."
        yield error(option.line, "conflict", message, job.rewritten(option, "nodes", tasks))
    elif tasks and each and option.value.isdigit() and tasks > each * job.nodes:
        message = f"{tasks} tasks do not fit on {counted(job.nodes, 'node')} at {each} a node."
        fix = job.rewritten(option, "nodes", math.ceil(tasks / each))
        yield error(option.line, "conflict", message, fix)


def overruled(job: Job) -> Iterator[Fault]:
    """Find --ntasks that leaves fewer tasks on each node than --ntasks-per-node names."""
    option = job.asked.find("ntasks")
    tasks, each = job.asked.number("ntasks"), job.asked.number("ntasks-per-node")
    nodes = job.asked.number("nodes") or 1
    if not (option and tasks and each and job.is_countable) or not nodes <= tasks < each * nodes:
        return
    if nodes == 1 or tasks <= each * (nodes - 1) or tasks == nodes:
        message = (
            f"--ntasks overrules --ntasks-per-node={each}, so the job has "
            f"{counted(tasks, 'task')} and not {each * nodes}. Keep only the one that you mean."
        )
        is_launched = any(run.launcher and not run.spawner for run in job.work)
        sure = is_launched and job.gpus_per_node == each
        yield error(option.line, "conflict", message, sure=sure)


def mail(job: Job) -> Iterator[Fault]:
    if (option := job.asked.find("mail-user")) and "mail-type" not in job.text:
        message = "Slurm sends no mail without --mail-type."
        yield advice(option.line, "mail", message, "#SBATCH --mail-type=END,FAIL")


RULES = [memory, time_limit, repeated, conflicts, overruled, mail]
