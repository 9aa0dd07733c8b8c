"""Tasks and nodes that nothing starts, and launchers that start the same work many times."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, error
from tfhpc.lint.job import Job
from tfhpc.lint.programs import LAUNCHERS, THREAD_OPTIONS, Run
from tfhpc.scheduler import Option

_REACHES_NODES = (
    rf"\b({LAUNCHERS}|ssh|pdsh|sbatch|deepspeed|horovodrun)\b|(?i:(host|machine).?file)"
)
_SPREADS = (
    r"(?i)srun|mpirun|mpiexec|spawn\(|rmpi|MPIPool|NODELIST|dask|\bray\b|launch|parsl|submitit"
)
_KNOWS_RANK = (
    r"(?i)(?<!co)mpi|rank|SLURM_?(PROCID|LOCALID|NODEID|CLUSTER)|horovod|hvd|distribut|ddp|MASTER_"
    r"|TF_CONFIG|NCCL|nodes"
)
# Many centres teach --ntasks as the way to ask for a few cores.
_TASKS_AS_CORES = 16


def no_launcher(job: Job) -> Iterator[Fault]:
    """Find a job with several nodes or tasks, in which nothing starts work on them."""
    if not job.is_countable or not job.work or job.mentions(_REACHES_NODES):
        return
    if any(run.is_script or "$" in run.words[0] for run in job.work):
        return
    if any(job.program_has(run, _SPREADS) for run in job.work):
        return
    nodes = job.asked.find("nodes")
    tasks = job.asked.find("ntasks", "ntasks-per-node")
    if nodes and (job.nodes or 1) > 1:
        yield _idle_nodes(job, nodes)
    elif tasks and (job.tasks or 1) > 1:
        yield from _idle_tasks(job, tasks)


def _may_spread_unseen(job: Job) -> bool:
    """Say whether a program might start work elsewhere, in a way that the script does not show."""
    if job.mentions(r"(?i)launcher|\bdask|parsl"):
        return True
    if all(run.flag("(?:num_)?threads|runThreadN") for run in job.work):
        return False
    is_told_to = any(not run.spawner and re.search(_SPREADS, run.arguments) for run in job.work)
    return job.hands_over or is_told_to


def _idle_nodes(job: Job, option: Option) -> Fault:
    last = job.work[-1]
    message = (
        f"The script runs on the first of these {job.nodes} nodes, and nothing starts work on "
        "the rest. "
    )
    is_for_one_node = job.program_has(last, _KNOWS_RANK) is False or last.flag("(?:num_)?threads")
    if is_for_one_node:
        message += "The program is not written for several nodes, so ask for one."
        fix = job.rewritten(option, "nodes", 1)
    else:
        message += (
            f"Start line {last.line} with srun. If its program is not written for several nodes, "
            "ask for one instead."
        )
        fix = re.sub(r"^((?:\w+=\S* +|time +|exec +)*)", r"\1srun ", last.command.one_line)
    gets_node_list = any("NODELIST" in run.arguments for run in job.work) and not last.spawner
    sure = not _may_spread_unseen(job) and not gets_node_list
    return error(option.line, "idle-nodes", message, fix, sure=sure)


def _idle_tasks(job: Job, option: Option) -> Iterator[Fault]:
    last = job.work[-1]
    is_on_one_node = job.nodes == 1
    names_the_count = job.mentions(rf"SLURM_(NTASKS|NPROCS|TASKS_PER|CPUS_ON)|[ =]{job.tasks}\b")
    starts_processes = any(run.command.background or run.spawner for run in job.work)
    uses_as_cores = names_the_count or starts_processes
    if is_on_one_node and (uses_as_cores or job.hands_over):
        return

    message = f"Nothing starts these {job.tasks} tasks, so line {last.line} runs once"
    if not is_on_one_node:
        message += ", and cannot reach cores that land on other nodes"
    message += ". Ask for cores instead, or put srun before a program that is written for tasks."
    corrected = f"--{option.name}=1"
    if not job.cpus:
        corrected += f" --cpus-per-task={job.tasks}"

    is_many = option.name == "ntasks" and (job.tasks or 0) > _TASKS_AS_CORES
    is_too_many = is_many and (last.is_python or not is_on_one_node)
    has_cores_too = (job.cpus or 1) > 1 and not (job.gpu_option and is_on_one_node)
    may_be_meant = _may_spread_unseen(job) or uses_as_cores or job.whole_nodes
    sure = (is_too_many or has_cores_too) and not may_be_meant
    yield error(option.line, "idle-tasks", message, job.line_with(option, corrected), sure=sure)


def copies(job: Job) -> Iterator[Fault]:
    """Find a launcher that runs the same work once for every task."""
    option = job.asked.find("ntasks", "ntasks-per-node") or job.asked.find("nodes")
    if not option or not job.is_countable or not job.tasks or job.tasks < 2:
        return
    tasks_per_node = job.tasks // (job.nodes or 1)
    for run in job.work:
        if not run.launcher or {"ntasks", "ntasks-per-node", "multi-prog"} & set(run.settings):
            continue
        by_srun = run.launcher == "srun"
        if by_srun and re.fullmatch(LAUNCHERS, run.name):
            message = (
                f"srun starts {job.tasks} copies of {run.name}, and each starts all the tasks."
            )
            yield error(run.line, "copies", message, " ".join(run.words))
        elif run.spawner and job.nodes and tasks_per_node > 1 and "nodes" not in run.settings:
            yield from _copies_of_spawner(job, run, option, tasks_per_node)
        elif by_srun and not job.cpus and run.flag(THREAD_OPTIONS) == str(job.tasks):
            message = f"srun starts {job.tasks} copies, each with {job.tasks} threads on one core."
            fix = job.line_with(option, f"--{option.name}=1 --cpus-per-task={job.tasks}")
            yield error(run.line, "copies", message, fix, sure=not job.mentions(_KNOWS_RANK))
        elif by_srun and run.is_interpreted and not run.spawner:
            yield from _copies_of_program(job, run, option, tasks_per_node)


def _copies_of_spawner(job: Job, run: Run, option: Option, tasks_per_node: int) -> Iterator[Fault]:
    if run.flag("nproc_per_node|nproc|num_processes") == "1":
        return
    message = (
        f"{run.launcher} starts {run.spawner} {tasks_per_node} times on a node, and each starts "
        "its own processes. It needs one task a node."
    )
    fix = job.rewritten(option, "ntasks-per-node", 1)
    yield error(run.line, "copies", message, fix, sure=run.spawner != "deepspeed")


def _copies_of_program(job: Job, run: Run, option: Option, tasks_per_node: int) -> Iterator[Fault]:
    knows_rank = job.mentions(_KNOWS_RANK) or job.program_has(run, _KNOWS_RANK)
    has_task_for_each_gpu = job.gpus_per_node == tasks_per_node
    if knows_rank or (knows_rank is None and has_task_for_each_gpu):
        return
    message = (
        f"srun starts {job.tasks} copies of this program. Unless it is written for that, "
        "they repeat the same work and overwrite each other's files."
    )
    corrected = f"--{option.name}=1"
    if not job.cpus and option.name != "nodes":
        corrected += f" --cpus-per-task={tasks_per_node}"
    fix = job.line_with(option, corrected)
    yield error(run.line, "copies", message, fix, sure=knows_rank is False)


def measuring(job: Job) -> Iterator[Fault]:
    """Find `tfhpc measure` in front of srun, or of a command that only a shell has."""
    for run in job.runs:
        if "tfhpc" in run.wrappers and run.name in ("source", "."):
            message = f"tfhpc measure starts a program, and `{run.name}` is part of the shell."
            parts = re.search(r"(tfhpc measure\b.*?-- )(\S+ \S+ )(python.*)", run.command.one_line)
            fix = parts[2] + parts[1] + parts[3] if parts else ""
            yield error(run.line, "measure-order", f"{message} Put it before the program.", fix)
        found = re.search(r"(tfhpc measure\b.*? -- )(srun\b.*? )(python.*)", run.command.one_line)
        if found:
            measure, srun, program = found.groups()
            message = "tfhpc measure cannot see the tasks that srun starts. Put it after srun."
            yield advice(run.line, "measure-order", message, srun + measure + program)


RULES = [measuring, no_launcher, copies]
