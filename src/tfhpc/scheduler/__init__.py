"""Calls Slurm's commands and reads their output, from version 22.05 on. Standard library only."""

from tfhpc.scheduler import constraints
from tfhpc.scheduler.commands import is_practice, run
from tfhpc.scheduler.jobs import (
    JOB_ID,
    UNFINISHED,
    WAITING,
    Job,
    accounted,
    listed,
    look_up,
    refusal,
    submit,
)
from tfhpc.scheduler.layout import Node, host_names, nodes, partition_states, reservation
from tfhpc.scheduler.values import bytes_of, exit_of, seconds_of

__all__ = [
    "JOB_ID",
    "UNFINISHED",
    "WAITING",
    "Job",
    "Node",
    "accounted",
    "bytes_of",
    "constraints",
    "exit_of",
    "host_names",
    "is_practice",
    "listed",
    "look_up",
    "nodes",
    "partition_states",
    "refusal",
    "reservation",
    "run",
    "seconds_of",
    "submit",
]
