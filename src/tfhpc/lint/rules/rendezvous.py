"""How the workers of torchrun or accelerate find each other across nodes."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, counted, error
from tfhpc.lint.job import Job
from tfhpc.lint.programs import Run
from tfhpc.scheduler.values import whole_number

_NODE_COUNT = "nnodes|num_machines|num_nodes"
_TORCHRUN = (
    "srun torchrun --nnodes=$SLURM_JOB_NUM_NODES --rdzv_backend=c10d "
    "--rdzv_endpoint=$(hostname):29500 ..."
)


def workers_meet(job: Job) -> Iterator[Fault]:
    if not job.nodes or not job.is_countable:
        return
    for run in job.work:
        command = run.command
        # A script like these places each worker itself, in a way that we cannot follow.
        if command.repeated or command.background or command.conditional:
            continue
        if {"nodes", "nodelist"} & set(run.settings):
            continue
        yield from _node_count(run, job.nodes)
        if job.nodes > 1 and run.launcher:
            yield from _rank(run)
            yield from _meeting_place(job, run)


def _node_count(run: Run, nodes: int) -> Iterator[Fault]:
    count = whole_number(run.flag(_NODE_COUNT))
    if run.spawner and count and count != nodes and (run.launcher or count > nodes):
        message = f"{run.spawner} is told of {counted(count, 'node')}, and the job has {nodes}."
        option = r"((?:nnodes|num.machines|num.nodes)[= ]+)\S+"
        fix = re.sub(option, r"\1$SLURM_JOB_NUM_NODES", run.command.one_line)
        yield error(run.line, "rendezvous", message, fix)


def _rank(run: Run) -> Iterator[Fault]:
    rank = run.flag("node_rank|machine_rank|rank") or ""
    if re.fullmatch(r"\d+|\$\{?SLURM_(PROCID|NODEID)\}?", rank):
        message = (
            "Every node gets the same rank, because this shell fills it in before srun starts "
            "them. Leave it for a shell on each node to fill in."
        )
        fix = "srun bash -c 'torchrun --node_rank=$SLURM_NODEID ...'"
        yield error(run.line, "rendezvous", message, fix, sure="c10d" not in run.arguments)


def _meeting_place(job: Job, run: Run) -> Iterator[Fault]:
    is_torchrun = run.spawner == "torchrun"
    may_know_of_nodes = run.flag(_NODE_COUNT) or job.mentions(r"PET_|\$\w*(ARGS|OPT)")
    address = run.flag("master_addr|rdzv_endpoint|main_process_ip")
    address = address or job.script.values.get("MASTER_ADDR", "")
    is_standalone = is_torchrun and "--standalone" in run.words
    if is_torchrun and not may_know_of_nodes:
        message = f"Without --nnodes, each of the {job.nodes} nodes trains on its own."
        yield error(run.line, "rendezvous", message, _TORCHRUN, sure="$" not in run.arguments)
    elif is_standalone or re.match(r"localhost|127\.0\.0\.1", address):
        message = "Each node looks for the others on itself, so they never meet."
        fix = 'export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)'
        yield error(run.line, "rendezvous", message, fix)


RULES = [workers_meet]
