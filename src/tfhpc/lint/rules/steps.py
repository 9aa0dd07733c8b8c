"""Steps, which are the commands that a launcher starts, that do not fit the job's request."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, counted, error
from tfhpc.lint.job import Job
from tfhpc.lint.programs import THREAD_OPTIONS, Run
from tfhpc.scheduler import gpu_count, megabytes_of
from tfhpc.scheduler.values import whole_number

# With one of these options, a step may be larger than the request.
_UNLIMITED = {"overcommit", "oversubscribe", "use-hwthread-cpus", "jobid"}


def beyond_allocation(job: Job) -> Iterator[Fault]:
    """Find a step that asks for more than the job has, or for far less."""
    if not job.is_countable:
        return
    for run in job.runs:
        if not run.launcher or _UNLIMITED & set(run.settings):
            continue
        yield from _nodes_and_tasks(job, run)
        if not job.whole_nodes:
            yield from _cores_and_memory(job, run)
            yield from _gpus(job, run)


def _nodes_and_tasks(job: Job, run: Run) -> Iterator[Fault]:
    nodes = whole_number(run.settings.get("nodes"))
    tasks = whole_number(run.settings.get("ntasks"))
    cores_per_task = whole_number(run.settings.get("cpus-per-task")) or 1
    if run.launcher == "srun" and nodes and job.nodes and nodes > job.nodes:
        message = f"srun wants {nodes} nodes, and the job has {job.nodes}."
        yield error(run.line, "step-too-large", message, f"#SBATCH --nodes={nodes}")
    elif not tasks or not job.tasks:
        return
    elif tasks > job.tasks and not job.whole_nodes:
        message = f"{run.launcher} wants {tasks} tasks, and the job asks for {job.tasks}."
        is_stated = job.asked.find("ntasks", "ntasks-per-node", "cpus-per-task")
        sure = is_stated and tasks > job.tasks * (job.cpus or 1)
        # srun can make more tasks out of the cores that such a job has.
        may_fit = run.launcher == "srun" and job.asked.find("nodes", "cpus-per-task")
        if sure or not may_fit:
            yield error(run.line, "step-too-large", message, f"#SBATCH --ntasks={tasks}", sure=sure)
    elif 1 < tasks * cores_per_task < job.tasks:
        is_alone = len(job.work) == 1 and not run.command.background and not run.is_chore
        if is_alone and not job.mentions("OMP_NUM_THREADS"):
            message = f"{run.launcher} starts {tasks} of the job's {job.tasks} tasks."
            fix = re.sub(rf" (-np?|--ntasks)[ =]?{tasks}\b", "", run.command.one_line)
            yield advice(run.line, "idle-tasks", message, fix)


def _cores_and_memory(job: Job, run: Run) -> Iterator[Fault]:
    if run.launcher != "srun":
        return
    cores = whole_number(run.settings.get("cpus-per-task")) or 0
    if job.cpus and job.tasks and cores > job.cpus * job.tasks:
        message = f"srun wants {cores} cores for a task, and the job asks for {job.cpus}."
        yield error(run.line, "step-too-large", message, f"#SBATCH --cpus-per-task={cores}")
    wanted = run.settings.get("mem", "")
    granted = job.asked.get("mem")
    if 0 < (megabytes_of(granted) or 0) < (megabytes_of(wanted) or 0):
        message = f"srun wants {wanted} of memory, and the job asks for {granted}."
        yield error(run.line, "step-too-large", message, f"#SBATCH --mem={wanted}")


def _gpus(job: Job, run: Run) -> Iterator[Fault]:
    gres = run.settings.get("gres", "none")
    wanted = gpu_count("gres", gres) or 0
    granted = job.gpus_per_node
    if granted is not None and wanted > granted:
        message = f"srun wants {counted(wanted, 'GPU')} a node, and the job asks for {granted}."
        yield error(run.line, "step-too-large", message, f"#SBATCH --gres={gres}")


def side_by_side(job: Job) -> Iterator[Fault]:
    """Find steps that are meant to run at once, of which each takes the whole job."""
    if (job.tasks or 1) == 1:
        return
    steps = [run for run in job.work if run.launcher == "srun" and run.command.background]
    for run in steps:
        is_limited = {"ntasks", "nodes", "nodelist", "overlap", "het-group"} & set(run.settings)
        has_company = run.command.repeated or len(steps) > 1
        if has_company and not is_limited and "$" not in run.words[0]:
            message = f"Each srun takes all {job.tasks} tasks, so the steps wait for each other."
            fix = run.command.one_line.replace("srun", "srun --ntasks=1 --exact", 1) + " &"
            yield error(run.line, "copies", message, fix)
            return


def one_at_a_time(job: Job) -> Iterator[Fault]:
    """Find steps of one task that run in turn, while the job's other tasks stand idle."""
    steps = [run for run in job.work if run.launcher == "srun"]
    in_turn = all(run.settings.get("ntasks") == "1" and not run.command.background for run in steps)
    are_several = len(steps) > 1 or any(run.command.repeated for run in steps)
    if are_several and in_turn and steps == job.work and (job.tasks or 1) > 1:
        message = f"These steps run in turn, on 1 of {job.tasks} tasks. Add &, and end with wait."
        yield advice(steps[0].line, "idle-tasks", message, f"{steps[0].command.one_line} &")


def threads(job: Job) -> Iterator[Fault]:
    """Find more threads or workers than the job has cores."""
    cores = (job.cpus or 1) * (job.tasks or 0)
    if not cores or not job.is_countable or job.whole_nodes or job.asked.find("cpus-per-gpu"):
        return
    counts = [(setting.line, setting.value) for setting in job.script.assigned("OMP_NUM_THREADS")]
    counts += [(run.line, run.flag(THREAD_OPTIONS) or "") for run in job.work]
    for line, value in counts:
        count = whole_number(value) or 0
        if count > cores:
            message = f"{count} threads or workers must share the job's {counted(cores, 'core')}."
            yield advice(line, "too-few-cores", message, f"#SBATCH --cpus-per-task={count}")


RULES = [beyond_allocation, side_by_side, threads, one_at_a_time]
