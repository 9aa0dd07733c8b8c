"""The only reader of Slurm's formats: #SBATCH lines, values, and the output of its commands.

It suits Slurm 22.05 and later, and needs only the standard library.
"""

from tfhpc.scheduler import constraints
from tfhpc.scheduler.commands import authentication_sockets, is_practice, run
from tfhpc.scheduler.directives import (
    Directives,
    Option,
    directive,
    read_directives,
    without_option,
)
from tfhpc.scheduler.gres import gpu_count, gpus_in
from tfhpc.scheduler.jobs import (
    JOB_ID,
    UNFINISHED,
    WAITING,
    Job,
    accounted,
    job_details,
    listed,
    look_up,
    refusal,
    submit,
)
from tfhpc.scheduler.layout import Node, host_names, nodes, partition_states, reservation
from tfhpc.scheduler.request import Request, read_request
from tfhpc.scheduler.values import (
    bytes_of,
    clock,
    exit_of,
    megabytes_of,
    memory_per_node,
    minutes_of,
    seconds_of,
    tasks_on_nodes,
)

__all__ = [
    "JOB_ID",
    "UNFINISHED",
    "WAITING",
    "Directives",
    "Job",
    "Node",
    "Option",
    "Request",
    "accounted",
    "authentication_sockets",
    "bytes_of",
    "clock",
    "constraints",
    "directive",
    "exit_of",
    "gpu_count",
    "gpus_in",
    "host_names",
    "is_practice",
    "job_details",
    "listed",
    "look_up",
    "megabytes_of",
    "memory_per_node",
    "minutes_of",
    "nodes",
    "partition_states",
    "read_directives",
    "read_request",
    "refusal",
    "reservation",
    "run",
    "seconds_of",
    "submit",
    "tasks_on_nodes",
    "without_option",
]
