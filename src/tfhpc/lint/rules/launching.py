"""Tasks and nodes that nothing starts, and launchers that disagree with the request."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, counted, error
from tfhpc.lint.job import Job
from tfhpc.lint.programs import LAUNCHERS, Run
from tfhpc.scheduler import gpu_count, megabytes_of
from tfhpc.scheduler.values import whole_number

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
_THREADS = r"(?:n|num_)?(?:threads|jobs|cores|cpus?|workers)|n_jobs|runThreadN|nproc"
_TORCHRUN = (
    "srun torchrun --nnodes=$SLURM_JOB_NUM_NODES --rdzv_backend=c10d "
    "--rdzv_endpoint=$(hostname):29500 ..."
)
# Many centres teach --ntasks as the way to ask for a few cores.
_TASKS_AS_CORES = 16


def no_launcher(job: Job) -> Iterator[Fault]:
    if not job.is_countable or not job.work or job.mentions(_REACHES_NODES):
        return
    if any(run.is_script or "$" in run.words[0] for run in job.work):
        return
    run = job.work[-1]
    spreads = [job.program_has(run, _SPREADS) for run in job.work]
    if any(spreads):
        return
    unseen = job.hands_over or any(
        not r.spawner and re.search(_SPREADS, r.arguments) for r in job.work
    )
    unseen = unseen and not all(run.flag("(?:num_)?threads|runThreadN") for run in job.work)
    unseen = unseen or job.mentions(r"(?i)launcher|\bdask|parsl")
    nodes, tasks = job.asked.find("nodes"), job.asked.find("ntasks", "ntasks-per-node")
    if nodes and (job.nodes or 1) > 1:
        message = (
            f"The script runs on the first of these {job.nodes} nodes, and nothing starts work on "
            f"the rest. Ask for one, or, if line {run.line} is written for several, put srun first."
        )
        sure = not unseen and not (job.mentions("NODELIST") and not run.spawner and _passes_on(job))
        yield error(nodes.line, "idle-nodes", message, job.rewritten(nodes, "nodes", 1), sure=sure)
    elif tasks and job.tasks and job.tasks > 1 and not (job.hands_over and job.nodes == 1):
        as_cores = job.mentions(rf"SLURM_(NTASKS|NPROCS|TASKS_PER|CPUS_ON)|[ =]{job.tasks}\b")
        as_cores = as_cores or any(run.command.background or run.spawner for run in job.work)
        if as_cores and job.nodes == 1:
            return
        message = (
            f"Nothing starts these {job.tasks} tasks, so line {run.line} runs once"
            f"{'' if job.nodes == 1 else ', and cannot reach cores that land on other nodes'}. "
            "Ask for cores instead, or put srun before a program that is written for tasks."
        )
        many = tasks.name == "ntasks" and job.tasks > _TASKS_AS_CORES
        many = many and (run.is_python or job.nodes != 1)
        has_cores = (job.cpus or 1) > 1 and not (job.gpu_option and job.nodes == 1)
        sure = not (unseen or as_cores or job.whole_nodes) and (many or has_cores)
        cores = f"--{tasks.name}=1" + ("" if job.cpus else f" --cpus-per-task={job.tasks}")
        yield error(tasks.line, "idle-tasks", message, job.line_with(tasks, cores), sure=sure)


def _passes_on(job: Job) -> bool:
    return any("NODELIST" in run.arguments for run in job.work)


def copies(job: Job) -> Iterator[Fault]:
    option = job.asked.find("ntasks", "ntasks-per-node") or job.asked.find("nodes")
    if not option or not job.is_countable or not job.tasks or job.tasks < 2:
        return
    for run in job.work:
        if not run.launcher or {"ntasks", "ntasks-per-node", "multi-prog"} & set(run.settings):
            continue
        each = job.tasks // (job.nodes or 1)
        if re.fullmatch(LAUNCHERS, run.name) and run.launcher == "srun":
            message = (
                f"srun starts {job.tasks} copies of {run.name}, and each starts all the tasks."
            )
            yield error(run.line, "copies", message, " ".join(run.words))
        elif run.spawner and job.nodes and each > 1 and "nodes" not in run.settings:
            if run.flag("nproc_per_node|nproc|num_processes") == "1":
                continue
            message = (
                f"{run.launcher} starts {run.spawner} {each} times on a node, and each starts its "
                "own processes. It needs one task a node."
            )
            fix = job.rewritten(option, "ntasks-per-node", 1)
            yield error(run.line, "copies", message, fix, sure=run.spawner != "deepspeed")
        elif run.launcher == "srun" and not job.cpus and run.flag(_THREADS) == str(job.tasks):
            message = f"srun starts {job.tasks} copies, each with {job.tasks} threads on one core."
            fix = job.line_with(option, f"--{option.name}=1 --cpus-per-task={job.tasks}")
            yield error(run.line, "copies", message, fix, sure=not job.mentions(_KNOWS_RANK))
        elif run.is_interpreted and not run.spawner and run.launcher == "srun":
            knows = job.mentions(_KNOWS_RANK) or job.program_has(run, _KNOWS_RANK)
            if knows or (knows is None and job.gpus_per_node == each):
                continue
            message = (
                f"srun starts {job.tasks} copies of this program. Unless it is written for that, "
                "they repeat the same work and overwrite each other's files."
            )
            cores = "" if job.cpus or option.name == "nodes" else f" --cpus-per-task={each}"
            fix = job.line_with(option, f"--{option.name}=1{cores}")
            yield error(run.line, "copies", message, fix, sure=knows is False)


def beyond_allocation(job: Job) -> Iterator[Fault]:
    for run in job.runs if job.is_countable else []:
        wants = {name: whole_number(value) for name, value in run.settings.items()}
        free = {"overcommit", "oversubscribe", "use-hwthread-cpus", "jobid"} & set(run.settings)
        if not run.launcher or free:
            continue
        tasks, nodes = wants.get("ntasks"), wants.get("nodes")
        cores = (job.tasks or 0) * (job.cpus or 1)
        stated = job.asked.find("ntasks", "ntasks-per-node", "cpus-per-task")
        if run.launcher == "srun" and nodes and job.nodes and nodes > job.nodes:
            message = f"srun wants {nodes} nodes, and the job has {job.nodes}."
            yield error(run.line, "step-too-large", message, f"#SBATCH --nodes={nodes}")
        elif tasks and job.tasks and tasks > job.tasks and not job.whole_nodes:
            message = f"{run.launcher} wants {tasks} tasks, and the job asks for {job.tasks}."
            sure = stated and tasks > cores
            if sure or run.launcher != "srun" or not job.asked.find("nodes", "cpus-per-task"):
                fix = f"#SBATCH --ntasks={tasks}"
                yield error(run.line, "step-too-large", message, fix, sure=sure)
        elif tasks and job.tasks and 1 < tasks * (wants.get("cpus-per-task") or 1) < job.tasks:
            alone = len(job.work) == 1 and not run.command.background and not run.is_chore
            if alone and not job.mentions("OMP_NUM_THREADS"):
                message = f"{run.launcher} starts {tasks} of the job's {job.tasks} tasks."
                fix = re.sub(rf" (-np?|--ntasks)[ =]?{tasks}\b", "", run.command.one_line)
                yield advice(run.line, "idle-tasks", message, fix)
        yield from _step_size(job, run)
        step_gpus = gpu_count("gres", run.settings.get("gres", "none")) or 0
        if job.gpus_per_node is not None and step_gpus > job.gpus_per_node and not job.whole_nodes:
            has = job.gpus_per_node
            message = f"srun wants {counted(step_gpus, 'GPU')} a node, and the job asks for {has}."
            fix = f"#SBATCH --gres={run.settings['gres']}"
            yield error(run.line, "step-too-large", message, fix)


def _step_size(job: Job, run: Run) -> Iterator[Fault]:
    if run.launcher != "srun" or job.whole_nodes:
        return
    cores = whole_number(run.settings.get("cpus-per-task")) or 0
    if job.cpus and job.tasks and cores > job.cpus * job.tasks:
        message = f"srun wants {cores} cores for a task, and the job asks for {job.cpus}."
        yield error(run.line, "step-too-large", message, f"#SBATCH --cpus-per-task={cores}")
    memory, granted = run.settings.get("mem", ""), job.asked.get("mem")
    if 0 < (megabytes_of(granted) or 0) < (megabytes_of(memory) or 0):
        message = f"srun wants {memory} of memory, and the job asks for {granted}."
        yield error(run.line, "step-too-large", message, f"#SBATCH --mem={memory}")


def side_by_side(job: Job) -> Iterator[Fault]:
    steps = [run for run in job.work if run.launcher == "srun" and run.command.background]
    for run in steps if (job.tasks or 1) > 1 else []:
        limited = {"ntasks", "nodes", "nodelist", "overlap", "het-group"} & set(run.settings)
        if not limited and (run.command.repeated or len(steps) > 1) and "$" not in run.words[0]:
            message = f"Each srun takes all {job.tasks} tasks, so the steps wait for each other."
            fix = run.command.one_line.replace("srun", "srun --ntasks=1 --exact", 1) + " &"
            yield error(run.line, "copies", message, fix)
            return


def rendezvous(job: Job) -> Iterator[Fault]:
    """How the workers of torchrun or accelerate find each other."""
    nodes = job.nodes
    for run in job.work if nodes and job.is_countable else []:
        placed = run.command.repeated or run.command.background or run.command.conditional
        if not nodes or placed or {"nodes", "nodelist"} & set(run.settings):
            continue
        told = run.flag("nnodes|num_machines|num_nodes")
        count = whole_number(told)
        if run.spawner and count and count != nodes and (run.launcher or count > nodes):
            message = f"{run.spawner} is told of {counted(count, 'node')}, and the job has {nodes}."
            pattern = r"((?:nnodes|num.machines|num.nodes)[= ]+)\S+"
            fix = re.sub(pattern, r"\1$SLURM_JOB_NUM_NODES", run.command.one_line)
            yield error(run.line, "rendezvous", message, fix)
        if nodes < 2 or not run.launcher:
            continue
        rank = run.flag("node_rank|machine_rank|rank") or ""
        if re.fullmatch(r"\d+|\$\{?SLURM_(PROCID|NODEID)\}?", rank):
            message = (
                "Every node gets the same rank, because this shell fills it in before srun starts "
                "them. Leave it for a shell on each node to fill in."
            )
            fix = "srun bash -c 'torchrun --node_rank=$SLURM_NODEID ...'"
            yield error(run.line, "rendezvous", message, fix, sure="c10d" not in run.arguments)
        address = run.flag("master_addr|rdzv_endpoint|main_process_ip")
        address = address or job.script.values.get("MASTER_ADDR", "")
        alone = run.spawner == "torchrun" and "--standalone" in run.words
        if run.spawner == "torchrun" and not told and not job.mentions(r"PET_|\$\w*(ARGS|OPT)"):
            message = f"Without --nnodes, each of the {nodes} nodes trains on its own."
            yield error(run.line, "rendezvous", message, _TORCHRUN, sure="$" not in run.arguments)
        elif alone or re.match(r"localhost|127\.0\.0\.1", address):
            message = "Each node looks for the others on itself, so they never meet."
            fix = 'export MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)'
            yield error(run.line, "rendezvous", message, fix)


def threads(job: Job) -> Iterator[Fault]:
    cores = (job.cpus or 1) * (job.tasks or 0)
    if not cores or not job.is_countable or job.whole_nodes or job.asked.find("cpus-per-gpu"):
        return
    counts = [(a.line, a.value) for a in job.script.assigned("OMP_NUM_THREADS")]
    counts += [(run.line, run.flag(_THREADS) or "") for run in job.work]
    for line, value in counts:
        if (count := whole_number(value)) and count > cores:
            message = f"{count} threads or workers must share the job's {counted(cores, 'core')}."
            yield advice(line, "too-few-cores", message, f"#SBATCH --cpus-per-task={count}")


def measuring(job: Job) -> Iterator[Fault]:
    for run in job.work:
        if found := re.search(
            r"(tfhpc measure\b.*? -- )(srun\b.*? )(python.*)", run.command.one_line
        ):
            message = "tfhpc measure cannot see the tasks that srun starts. Put it after srun."
            yield advice(run.line, "measure-order", message, found[2] + found[1] + found[3])


def one_at_a_time(job: Job) -> Iterator[Fault]:
    steps = [run for run in job.work if run.launcher == "srun"]
    in_turn = all(r.settings.get("ntasks") == "1" and not r.command.background for r in steps)
    several = len(steps) > 1 or any(run.command.repeated for run in steps)
    if several and in_turn and steps == job.work and (job.tasks or 1) > 1:
        message = f"These steps run in turn, on 1 of {job.tasks} tasks. Add &, and end with wait."
        yield advice(steps[0].line, "idle-tasks", message, f"{steps[0].command.one_line} &")


RULES = [
    measuring,
    no_launcher,
    copies,
    beyond_allocation,
    side_by_side,
    rendezvous,
    threads,
    one_at_a_time,
]
