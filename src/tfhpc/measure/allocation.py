"""What Slurm gave the measured command."""

from dataclasses import dataclass

from tfhpc import hardware, scheduler
from tfhpc.measure.job_variables import own_variables

Variables = dict[str, str]


@dataclass(frozen=True)
class Allocation:
    """A batch script has the whole of the job's share of its node. A task of srun has its own."""

    job: str | None = None  # as squeue shows it: 1234, or 1234_7 in an array
    task: int | None = None  # set only if srun started several
    restarts: int = 0
    nodes: int = 1
    tasks_on_node: int = 1
    cores: int = 1
    reachable_cores: int = 1
    memory_mib: float | None = None
    memory_option: str = "--mem"
    gpus: tuple[str, ...] = ()
    gpu_option: str = "--gres=gpu:"  # all but the number
    pretend: bool = False

    @property
    def tasks_measured(self) -> int:
        """How many of the node's tasks the measured command stands for."""
        return self.tasks_on_node if self.task is None else 1

    @property
    def commands_on_node(self) -> int:
        """How many commands like the measured one share the job's part of this node."""
        return self.tasks_on_node // self.tasks_measured

    @classmethod
    def current(cls) -> "Allocation":
        """Return the allocation of this process. Outside Slurm, that is all that it can reach."""
        reachable = hardware.reachable_cores()
        gpus = tuple(hardware.granted_gpus())
        pretend = bool(hardware.pretend_gpus())
        variables = own_variables()
        if not variables:
            return cls(cores=reachable, reachable_cores=reachable, gpus=gpus, pretend=pretend)

        tasks = _tasks_on_node(variables)
        is_one_of_several = _number(variables, "STEP_NUM_TASKS") > 1
        commands_on_node = tasks if is_one_of_several else 1
        cores_on_node = _number(variables, "CPUS_ON_NODE")
        cores = _number(variables, "CPUS_PER_TASK") * tasks or cores_on_node or reachable
        memory_option, memory_mib = _memory(variables, max(cores_on_node, cores), len(gpus))
        return cls(
            job=_job(variables),
            task=_number(variables, "PROCID") if is_one_of_several else None,
            restarts=_number(variables, "RESTART_COUNT"),
            nodes=_number(variables, "JOB_NUM_NODES") or 1,
            tasks_on_node=tasks,
            cores=max(1, cores // commands_on_node),
            reachable_cores=reachable,
            memory_mib=memory_mib / commands_on_node or None,
            memory_option=memory_option,
            gpus=gpus,
            gpu_option=_gpu_option(variables),
            pretend=pretend,
        )


def _number(variables: Variables, name: str) -> int:
    """Return the number in SLURM_NAME, or 0 if there is none."""
    text = variables.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0


def _job(variables: Variables) -> str:
    job = variables["SLURM_JOB_ID"]
    if "SLURM_ARRAY_TASK_ID" not in variables:
        return job
    array = variables.get("SLURM_ARRAY_JOB_ID", job)
    return f"{array}_{variables['SLURM_ARRAY_TASK_ID']}"


def _tasks_on_node(variables: Variables) -> int:
    if "SLURM_NTASKS" not in variables and "SLURM_NTASKS_PER_NODE" not in variables:
        return 1  # the job asked for no tasks, and then Slurm's list counts cores instead
    counts = scheduler.tasks_on_nodes(variables.get("SLURM_TASKS_PER_NODE", ""))
    node = _number(variables, "NODEID")
    return counts[node] if node < len(counts) else 1


def _memory(variables: Variables, cores: int, visible_gpus: int) -> tuple[str, int]:
    """Return the option that asked for memory, and the MiB that it gives on this node.

    Several variables are left only if the scheduler could not be asked. A cluster's default is
    usually for each CPU, so that one is the likeliest to be inherited, and comes last.
    """
    if per_node := _number(variables, "MEM_PER_NODE"):
        return "--mem", per_node
    if per_gpu := _number(variables, "MEM_PER_GPU"):
        gpus = _number(variables, "GPUS_ON_NODE") or visible_gpus
        return "--mem-per-gpu", per_gpu * gpus
    if per_cpu := _number(variables, "MEM_PER_CPU"):
        return "--mem-per-cpu", per_cpu * cores
    return "--mem", 0


def _gpu_option(variables: Variables) -> str:
    """Return the job's own spelling, since a second one adds to the first or clashes with it."""
    for option in ("gpus-per-task", "gpus-per-node", "gpus"):
        name = option.upper().replace("-", "_")
        if value := variables.get(f"SLURM_{name}"):
            gpu_type = value.rstrip("0123456789")  # empty, or such as "a100:"
            return f"--{option}={gpu_type}"
    return "--gres=gpu:"
