"""Slurm's environment variables, without those that describe another job.

sbatch hands the whole environment on. A job that is submitted from inside another, such as a
Jupyter session, therefore inherits each SLURM_ variable that Slurm does not set afresh for it.
"""

import os

from tfhpc import scheduler
from tfhpc.errors import UserError

MEMORY_VARIABLES = {"SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU"}
# Each variable is the job's own only if this field of `scontrol show job` names a GPU.
GPU_FIELDS = {
    "SLURM_GPUS": "TresPerJob",
    "SLURM_GPUS_PER_NODE": "TresPerNode",
    "SLURM_GPUS_PER_TASK": "TresPerTask",
}


def own_variables() -> dict[str, str]:
    """Return the variables that describe the job in which this process runs."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("SLURM_")}
    if "SLURM_JOB_ID" not in variables:
        return {}
    inherited = _inherited_task_counts(variables)
    try:
        details = scheduler.job_details(variables["SLURM_JOB_ID"])
    except (UserError, OSError):  # a container may have no scontrol
        details = {}
    if details:
        inherited |= _contradicted_by(details, variables)
    return {name: value for name, value in variables.items() if name not in inherited}


def _inherited_task_counts(variables: dict[str, str]) -> set[str]:
    """Slurm always sets SLURM_TASKS_PER_NODE afresh, so the job's own counts agree with it."""
    tasks = sum(scheduler.tasks_on_nodes(variables.get("SLURM_TASKS_PER_NODE", "")))
    if not tasks:
        return set()
    counts = ("SLURM_NTASKS", "SLURM_STEP_NUM_TASKS")
    return {name for name in counts if variables.get(name) != str(tasks)}


def _contradicted_by(details: dict[str, str], variables: dict[str, str]) -> set[str]:
    """Return the variables that do not agree with the scheduler's record of the job."""
    inherited = {name for name, field in GPU_FIELDS.items() if "gpu" not in details.get(field, "")}
    if "ArrayTaskId" not in details:
        inherited.add("SLURM_ARRAY_TASK_ID")
    if details.get("JobId") == variables["SLURM_JOB_ID"] and details.get("Restarts") == "0":
        inherited.add("SLURM_RESTART_COUNT")

    own = _memory_variable(details)
    if own is None or own in variables:  # otherwise srun has asked for memory in its own way
        inherited |= MEMORY_VARIABLES - {own}
    return inherited


def _memory_variable(details: dict[str, str]) -> str | None:
    """Return the variable that holds the job's request for memory, or None if it made none."""
    if "MemPerTres" in details:
        return "SLURM_MEM_PER_GPU"
    if scheduler.bytes_of(details.get("MinMemoryCPU", "")):
        return "SLURM_MEM_PER_CPU"
    if scheduler.bytes_of(details.get("MinMemoryNode", "")):
        return "SLURM_MEM_PER_NODE"
    return None
