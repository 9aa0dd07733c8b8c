"""Finds what spoils a job with no error: a hang, idle GPUs or nodes, and too little memory."""

import re
from collections import defaultdict
from dataclasses import replace

from tfhpc.measure import Usage, findings, next_request
from tfhpc.measure.units import duration, size
from tfhpc.measure.usage import Sample
from tfhpc.scheduler.options import GPU_OPTIONS, MEMORY_OPTIONS
from tfhpc.trial.evidence import Event, Evidence, Place, Task, source_of
from tfhpc.trial.verdict import Problem

IDLE_CORES = 0.1
IDLE_MIB_PER_S = 0.5
HANG_SECONDS = 30  # or half of a shorter trial
_KILLED_FOR_MEMORY = re.compile(r"oom.kill|Exceeded job memory limit|exceeded memory limit")
_KNOWS_ITS_RANK = re.compile(r"PROCID|LOCALID|NODEID|RANK|TF_CONFIG|mpi4py|horovod|SlurmCluster")


def idle_seconds(evidence: Evidence) -> float:
    """Return how long every running task has left its cores, its GPUs and the disk alone."""
    running = [task for task in evidence.tasks if task.status is None]
    return min((_idle_seconds(task.usage) for task in running), default=0)


def _idle_seconds(usage: Usage) -> float:
    samples = usage.samples
    # Short bursts, such as those of a timer, are averaged over three samples.
    for end in range(len(samples), 0, -1):
        if _is_working(samples[max(0, end - 3) : end]):
            return usage.seconds - samples[end - 1].seconds
    return usage.seconds


def _is_working(samples: list[Sample]) -> bool:
    cores = sum(one.cores_busy for one in samples) / len(samples)
    traffic = sum(one.read_mib_per_s + one.written_mib_per_s for one in samples) / len(samples)
    uses_gpu = any(any(one.gpu_percent) for one in samples)
    return cores > IDLE_CORES or traffic > IDLE_MIB_PER_S or uses_gpu


def is_a_server(evidence: Evidence) -> bool:
    """A job whose last command is TensorBoard or Jupyter is meant to wait."""
    commands = [line for line in evidence.script.split("\n") if line.strip()[:1] not in ("", "#")]
    line = evidence.last_line
    is_last = bool(line and commands and line.code.endswith(commands[-1].strip()))
    if not line or not is_last or evidence.fits:
        return False
    return bool(re.search("tensorboard|jupyter|board[.]py", line.code))


def hang(evidence: Evidence) -> list[Problem]:
    if not evidence.was_stopped or is_a_server(evidence):
        return []
    idle = idle_seconds(evidence)
    is_long = idle >= min(HANG_SECONDS, evidence.plan.seconds / 2)
    # Steps that wait for slow storage use little of anything, but they still end.
    last_step = max((fit["time"] for fit in evidence.fits), default=0)
    if not is_long or last_step > evidence.ended["time"] - idle / 2:
        return []
    message = f"The job did nothing for the last {duration(idle)} of the trial."
    advice = (
        "It may wait for a worker that never started, a lock, the network or a window. If it is"
        " meant to wait this long, give the trial more --minutes."
    )
    return [Problem("hang", message, where_it_stopped(evidence), advice)]


def where_it_stopped(evidence: Evidence) -> list[Place]:
    return [*evidence.last_position(), *filter(None, [evidence.last_line])]


def fullest_node(evidence: Evidence) -> Task | None:
    """Return the script's own task, with the peak of the node that needed most memory."""
    batch = next((task for task in evidence.tasks if task.step == "batch"), None)
    if batch is None:
        return None
    peak = 0.0
    for task in evidence.tasks:
        # The peaks of tasks that ran on one node at the same time are added up.
        together = [
            other.usage.peak_memory_mib
            for other in evidence.tasks
            if other.node == task.node
            and other.began <= task.began <= other.began + other.usage.seconds
        ]
        peak = max(peak, sum(together))
    return replace(batch, usage=replace(batch.usage, peak_memory_mib=peak))


def memory_to_ask_for(node: Task, is_near_the_limit: bool = False) -> str:
    held = node.held
    return next_request.memory_option(
        node.usage, held, held.cores, len(held.gpus), is_near_the_limit
    )


def memory(evidence: Evidence) -> list[Problem]:
    node = fullest_node(evidence)
    was_killed = evidence.state == "OUT_OF_MEMORY" or _KILLED_FOR_MEMORY.search(evidence.log())
    is_near = node and findings.memory_near_the_limit(node.usage, node.held)
    if not (was_killed or is_near):
        return []
    places = [*filter(None, [evidence.directive(*MEMORY_OPTIONS)])]
    message = "Slurm killed the job for using more memory than it asked for."
    advice = "Ask for more, or load less of the data at once."
    if was_killed:
        places += evidence.last_position()
    if node and node.held.memory_mib:
        peak, limit = size(node.usage.peak_memory_mib), size(node.held.memory_mib)
        advice = f"Try {memory_to_ask_for(node, True)}, or load less of the data at once."
        if not was_killed:
            message = f"The memory reached {peak}, and a job is killed when it passes its {limit}."
    # A kill explains the errors that follow from it, so it comes first.
    return [Problem("memory", message, places, advice, time=0 if was_killed else float("inf"))]


def idle_gpus(evidence: Evidence) -> list[Problem]:
    """Compare the GPUs that the job holds on its first node with those that it trains on."""
    node = fullest_node(evidence)
    if node is None or evidence.plan.is_local or not node.held.gpus:
        return []
    held = len(node.held.gpus)
    tasks = {task.name for task in evidence.tasks if task.node == node.node}
    fits = [fit for fit in evidence.fits if fit["task"] in tasks and fit["devices"]]
    directive = [*filter(None, [evidence.directive(*GPU_OPTIONS)])]
    if not fits:
        return _idle_by_the_driver(evidence, node, directive)

    by_process: dict[str, int] = defaultdict(int)
    for fit in fits:
        by_process[fit["process"]] = max(by_process[fit["process"]], _gpus_used(fit, node))
    used = sum(by_process.values())
    if used >= held or (used and evidence.was_stopped):  # A later training may use the others.
        return []
    devices = fits[0]["devices"]
    places = [*evidence.places(fits[0]), *directive]
    if devices["visible"] != ",".join(node.held.gpus):
        places = [*_lines_with("CUDA_VISIBLE_DEVICES", places, evidence), *places]
        advice = f"CUDA_VISIBLE_DEVICES is {devices['visible']!r}. Leave it as Slurm sets it."
    elif used:
        advice = "Build and compile the model inside MirroredStrategy's scope, or ask for one GPU."
    else:
        advice = "TensorFlow sees no GPU. To find out why, run tfhpc doctor --require-gpu in a job."
    holds = "a GPU" if held == 1 else f"{held} GPUs"
    message = f"The job holds {holds}, but trains on {f'only {used}' if used else 'the CPU'}."
    return [Problem("idle-gpu", message, places, advice)]


def _gpus_used(fit: Event, node: Task) -> int:
    devices = fit["devices"]
    seen = devices["gpus"]
    if node.held.pretend and devices["visible"] is None:
        seen = len(node.held.gpus)
    elif node.held.pretend:  # TensorFlow cannot see these, so count the ones that it would see.
        seen = len(set(devices["visible"].split(",")) & set(node.held.gpus))
    if not devices["is_distributed"]:
        return min(seen, 1)
    return seen if node.held.pretend else min(seen, devices["replicas"])


def _idle_by_the_driver(evidence: Evidence, node: Task, places: list[Place]) -> list[Problem]:
    """For a program without Keras, a GPU is unused if its memory stayed empty to the end."""
    empty = [
        card.name
        for index, card in enumerate(node.usage.cards)
        if all(one.gpu_memory_mib[index] is not None for one in node.usage.samples)
        and len({one.gpu_memory_mib[index] for one in node.usage.samples}) == 1
        and not any(one.gpu_percent[index] for one in node.usage.samples)
    ]
    if not empty or evidence.status != 0 or evidence.seconds < HANG_SECONDS:
        return []
    message = f"The job never used {len(empty)} of its {len(node.held.gpus)} GPUs."
    return [Problem("idle-gpu", message, places, "Ask only for the GPUs that the program uses.")]


def _lines_with(word: str, places: list[Place], evidence: Evidence) -> list[Place]:
    """Return the first line that sets the variable, in the script or in the files of `places`."""
    for file in dict.fromkeys([evidence.plan.script, *(place.file for place in places)]):
        for number, code in enumerate(source_of(file).split("\n"), 1):
            if re.search(rf"^[^#]*{word}\W*=", code):
                return [Place(file, number, code.strip())]
    return []


def idle_nodes(evidence: Evidence) -> list[Problem]:
    node = fullest_node(evidence)
    if node is None or not (evidence.fits or evidence.status == 0):
        return []  # The work may not have begun.
    training = {fit["task"] for fit in evidence.fits}
    working = {task.node for task in evidence.tasks if task.name in training or not training}
    launches = any(task.step != "batch" for task in evidence.tasks)
    if len(working) >= node.held.nodes or (launches and evidence.was_stopped):
        return []
    message = f"The job holds {node.held.nodes} nodes, and works on only {len(working)}."
    advice = (
        "Start the program with srun, and train with MultiWorkerMirroredStrategy. Or ask for one"
        " node."
    )
    places = [*filter(None, [evidence.directive("nodes", "ntasks")])]
    return [Problem("idle-node", message, places, advice)]


def repeated_work(evidence: Evidence) -> list[Problem]:
    """srun starts a copy of the program for each task. The copies must share the work out."""
    steps = {task.name: task.step for task in evidence.tasks}
    alone: dict[str, dict[str, Event]] = defaultdict(dict)
    for fit in evidence.fits:
        if fit["devices"] and not fit["devices"]["has_workers"]:
            alone[steps.get(fit["task"], "")][fit["task"]] = fit
    for step, fits in alone.items():
        places = evidence.places(next(iter(fits.values())))
        sources = [evidence.script, *(source_of(place.file) for place in places)]
        if step and len(fits) > 1 and not any(map(_KNOWS_ITS_RANK.search, sources)):
            message = f"Each of the {len(fits)} tasks trains a whole model of its own."
            advice = "Ask for one task, or train with MultiWorkerMirroredStrategy."
            directive = evidence.directive("ntasks", "ntasks-per-node", "nodes")
            return [
                Problem("repeated-work", message, [*filter(None, [directive]), *places], advice)
            ]
    return []
