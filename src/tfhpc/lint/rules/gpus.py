"""GPUs that are used without being asked for, or asked for and left idle."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, counted, error
from tfhpc.lint.job import Job
from tfhpc.lint.rules.header import ignored
from tfhpc.scheduler import Request, directive
from tfhpc.scheduler.values import whole_number
from tfhpc.sites.resources import gpu_options

_GPU_NAMES = r"(?i)(?<!no)(?<!non)(?<!no-)(?<!no_)gpu|\b([vahp]100|h200|a40|l40s?|k80|dgx)\b"
_NEEDS_GPU = r"--nv\b|\bnvidia-smi\b|(device|accelerator)[= ]['\"]?(cuda|gpu)|--(cuda|use[-_]gpu)\b"
_SUGGESTS_GPU = (
    r"(?i)\b(load|add|activate)\b.*(cud(a|nn)|gpu)|CUDA_VISIBLE_DEVICES=['\"]?\d|torchrun"
)
_SEVERAL_GPUS = (
    r"(?i)strategy|distribut|parallel|multi.?gpu|gpu:|cuda:|device_count|multiproc|spawn"
)
_GPU_OF_RANK = r"(set_device\(|gpus\[|cuda:\{)(\w+\.)?local_rank(\(\))?[])}]"
_FOR_TACC = r"^(gpu-[ah]100|h100$)"  # whole nodes, which take no request for GPUs


def missing(job: Job) -> Iterator[Fault]:
    asked, site = job.asked, job.site
    # A request that Slurm ignores has its own fault.
    lines = [job.lines[fault.line - 1] for fault in ignored(job) if fault.level == "error"]
    written = re.search(r"gres.*gpu|-gpus|-G ?\d", "\n".join(lines))
    other_device = re.search(r"mps|shard|dcu|gpu|mig", asked.get("gres").replace("gpu:0", ""))
    if job.gpu_option or written or other_device or job.whole_nodes or not job.is_countable:
        return
    if not (job.work or job.mentions("nvidia-smi")):
        return
    in_site_terms = gpu_options(Request(gpus_per_node=1), site.job(gpus=1)) if site else []
    fix = directive(*in_site_terms[0]) if in_site_terms else directive("gres", "gpu:1")
    place = asked.find("partition")
    at_site = site and site.gpu_partition != site.cpu_partition and site.gpu_partition
    if place and (place.value == at_site or _all_name_gpus(place.value)):
        message = f"The partition {place.value} has GPUs, but a job gets none unless it asks."
        whole = re.search(_FOR_TACC, place.value) or job.mentions(r"\bibrun\b|(?i:mpi4py)")
        sure = place.value == at_site or not (whole or asked.find("constraint", "cpus-per-gpu"))
        yield error(place.line, "no-gpu", message, fix, sure=sure)
        return
    for pattern in (_NEEDS_GPU, _SUGGESTS_GPU):
        if found := re.search(pattern, job.code):
            line = job.code.count("\n", 0, found.start()) + 1
            message = "This line is meant for a GPU, but the job asks for none."
            tested = any(
                c.conditional or "list" in c.within for c in job.script.named("nvidia-smi")
            )
            chosen = asked.find("constraint", "nodelist") or (place and "cpu" not in place.value)
            sure = pattern is _NEEDS_GPU and not (tested or (chosen and not site))
            yield error(line, "no-gpu", message, fix, sure=sure)
            return


def _all_name_gpus(partitions: str) -> bool:
    return all(re.search(_GPU_NAMES, name.replace("_", "-")) for name in partitions.split(","))


def idle(job: Job) -> Iterator[Fault]:
    option, gpus = job.gpu_option, job.gpus_per_node
    if not option or not gpus or gpus < 2 or not job.is_countable or job.hands_over:
        return
    several = any(
        run.spawner or run.command.background or (run.launcher and job.tasks != 1)
        for run in job.work
    )
    if several or job.nodes != 1 or not job.work or job.script.assigned("CUDA_VISIBLE_DEVICES"):
        return
    told = r"(?i)gpus|devices|multi|parallel|mirror|ddp|distrib|strategy|scal"
    uses = [job.program_has(run, _SEVERAL_GPUS) for run in job.work]
    if not any(uses) and not any(re.search(told, run.arguments) for run in job.work):
        message = (
            f"One process gets {gpus} GPUs. Keras and PyTorch use only the first, unless the "
            "program has a distribution strategy."
        )
        one = re.sub(rf"(?<![^:]){gpus}\b", "1", option.value)
        fix = job.rewritten(option, option.name, one)
        yield error(option.line, "idle-gpus", message, fix, sure=None not in uses)


def processes(job: Job) -> Iterator[Fault]:
    """torchrun and its like start one process for each GPU."""
    gpus = job.gpus_per_node
    if not gpus or not job.is_countable:
        return
    for run in job.work:
        given = run.flag("nproc_per_node|nproc|num_gpus") if run.spawner else None
        if run.spawner == "accelerate" and job.nodes == 1:
            given = run.flag("num_processes")
        count = whole_number(given)
        if not count or count == gpus or (run.launcher and job.tasks != job.nodes):
            continue
        message = f"This starts {count} of its processes on a node that has {counted(gpus, 'GPU')}."
        pattern = r"((?:nproc(?:.per.node)?|num.gpus|num.processes)[= ]+)\S+"
        fix = re.sub(pattern, rf"\g<1>{gpus}", run.command.one_line)
        if count > gpus:
            yield error(run.line, "too-few-gpus", message, fix, sure=not job.whole_nodes)
        elif not run.command.background:
            yield error(run.line, "idle-gpus", message, fix, sure=len(job.work) == 1)


def chosen_by_hand(job: Job) -> Iterator[Fault]:
    gpus = job.gpus_per_node
    settings = job.script.assigned("CUDA_VISIBLE_DEVICES")
    if not gpus or not job.is_countable:
        return
    for setting in settings:
        if not re.fullmatch(r"(-?\d{1,3}(,\d{1,3})*)?", setting.value):
            continue
        numbers = [int(number) for number in setting.value.split(",") if number not in ("", "-1")]
        alone = len(settings) == 1 and not setting.conditional
        alone = alone and (not setting.prefix or len(job.work) == 1)
        if not numbers and job.site and job.site.min_gpus:
            continue  # a CPU job, which that cluster gives a GPU all the same
        if numbers and max(numbers) >= gpus and not job.whole_nodes:
            message, sure = f"The job has {counted(gpus, 'GPU')}, and this names others.", True
        elif len(numbers) < gpus and alone:
            message, sure = f"This hides {gpus - len(numbers)} of the job's {gpus} GPUs.", True
        elif alone:
            message, sure = "These numbers may belong to another job's GPUs.", False
        else:
            continue
        message += " Slurm sets CUDA_VISIBLE_DEVICES itself: take this setting out."
        rest = re.sub(r"(export\s+)?CUDA_VISIBLE_DEVICES=\S*\s*", "", job.source_line(setting.line))
        fix = rest if setting.prefix else f"# {job.source_line(setting.line)}"
        yield error(setting.line, "gpu-numbers", message, fix, sure=sure)


def containers(job: Job) -> Iterator[Fault]:
    if not job.gpu_option or job.mentions(r"--nv|--rocm|_NV=|_ROCM="):
        return
    for run in job.work:
        if re.search(r"\b(apptainer|singularity) +(exec|run) +[^$]", run.command.text):
            message = "Without --nv, a container cannot see the job's NVIDIA GPUs."
            fix = re.sub(r"\b(exec|run) ", r"\1 --nv ", job.source_line(run.line), count=1)
            yield advice(run.line, "no-gpu", message, fix)
            return


def told_of_more(job: Job) -> Iterator[Fault]:
    gpus = job.gpus_per_node
    if not gpus or not job.is_countable or job.whole_nodes:
        return
    for run in job.work:
        numbered = re.search(r"\bcuda:(\d{1,3})\b", run.arguments)
        count = whole_number(run.flag("gpus|n_?gpus?|num_gpus|(?:trainer.)?devices|gpus_per_node"))
        wanted = int(numbered[1]) + 1 if numbered else count or 0
        if wanted > gpus * (job.nodes or 1) and not run.spawner and not run.launcher:
            message = f"The program is told to use more than the job's {counted(gpus, 'GPU')}."
            fix = f"#SBATCH --gres=gpu:{wanted}"
            if numbered:
                fix = run.command.one_line.replace(numbered[0], "cuda:0")
            yield error(run.line, "too-few-gpus", message, fix, sure=numbered and job.nodes == 1)


def bound_to_tasks(job: Job) -> Iterator[Fault]:
    option = job.asked.find("gpus-per-task")
    together = (
        job.mentions(r"(?i)MASTER_ADDR|distributed|\bddp\b(?!\.)|NCCL")
        and "gpu-bind" not in job.text
    )
    if option and option.value == "1" and together and (job.gpus_per_node or 0) > 1:
        message = "Each task sees only its own GPU, as number 0. Most PyTorch code wants all."
        fix = job.rewritten(option, "gpus-per-node", job.gpus_per_node)
        yield advice(option.line, "gpu-numbers", message, fix)


def task_for_each(job: Job) -> Iterator[Fault]:
    gpus, tasks, nodes = job.gpus_per_node, job.tasks, job.nodes
    if not (gpus and tasks and nodes and job.is_countable) or tasks == gpus * nodes:
        return
    for run in job.work:
        lightning = run.flag("(?:trainer.)?(?:num_nodes|devices)") or "ddp" in run.words
        if run.launcher == "srun" and not (run.spawner or run.settings) and lightning:
            message = f"Lightning and its like need a task for each GPU: {gpus} on every node."
            yield advice(run.line, "idle-gpus", message, f"#SBATCH --ntasks-per-node={gpus}")


def more_tasks_than_gpus(job: Job) -> Iterator[Fault]:
    gpus, tasks, nodes = job.gpus_per_node, job.tasks, job.nodes
    if not (gpus and tasks and nodes and job.is_countable) or job.whole_nodes:
        return
    for run in job.work:
        is_for_each_task = run.launcher and not {"ntasks", "ntasks-per-node"} & set(run.settings)
        if is_for_each_task and run.is_python and not run.spawner and tasks > gpus * nodes:
            message = (
                f"{run.launcher} starts {tasks} processes, and the job has "
                f"{counted(gpus * nodes, 'GPU')}. Training needs a GPU for each process."
            )
            sure = job.program_has(run, _GPU_OF_RANK)
            yield error(run.line, "too-few-gpus", message, sure=sure)
            return


RULES = [
    more_tasks_than_gpus,
    missing,
    idle,
    processes,
    chosen_by_hand,
    containers,
    told_of_more,
    bound_to_tasks,
    task_for_each,
]
