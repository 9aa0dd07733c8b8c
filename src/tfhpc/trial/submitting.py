"""Starts a trial: as a short job with the script's own nodes and GPUs, or on this machine."""

import math
import os
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from tfhpc import hardware, scheduler
from tfhpc.errors import UserError
from tfhpc.scheduler.values import array_ranges
from tfhpc.sites import Site
from tfhpc.trial.folder import Plan, TrialFolder

# These would delay the trial, tie it to real jobs, write real files, or stop it at its start.
LEFT_OUT = (
    *("array", "begin", "chdir", "deadline", "dependency", "error", "hold", "mail-type"),
    *("open-mode", "output", "requeue", "signal", "test-only", "time", "time-min", "wait"),
)
LEFT_OUT_VARIABLES = ("SBATCH_ARRAY_INX", "SBATCH_SIGNAL", "SBATCH_WAIT", "SBATCH_REQUEUE")
SPARE_MINUTES = 1  # for making the view, and for deleting it


def has_slurm() -> bool:
    return shutil.which("sbatch") is not None


def refuse_a_login_node() -> None:
    """Without sbatch the trial runs where it is typed, which must not be a shared login node."""
    if any(os.getenv(name) for name in ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")):
        return
    has_scheduler = any(map(shutil.which, ("srun", "qsub", "bsub")))
    has_modules = any(os.getenv(name) for name in ("LMOD_CMD", "MODULESHOME"))
    is_remote_cluster = has_modules and bool(os.getenv("SSH_CONNECTION"))
    if has_scheduler or is_remote_cluster or re.search("login|head|front", socket.gethostname()):
        raise UserError(
            "This looks like a cluster's login node, where a trial must not train, and sbatch is"
            " not on PATH. Make it available, perhaps with `module load slurm`, or run tfhpc try"
            " inside an interactive job."
        )


def array_tasks(script: str) -> list[int]:
    """Return the numbers at the ends of the array's ranges, in order. A plain job has none."""
    ranges = array_ranges(scheduler.read_directives(script).get("array")) or []
    return sorted({task for tasks in ranges for task in (tasks[0], tasks[-1])})


def variables_of_the_real_job(name: str, script: str, is_local: bool) -> dict[str, str]:
    """Return those of Slurm's variables that the trial would otherwise lack, or have wrong."""
    request = scheduler.read_request(script)
    variables = {}
    if tasks := array_tasks(script):
        variables = {"ARRAY_TASK_MIN": tasks[0], "ARRAY_TASK_MAX": tasks[-1]}
        variables["ARRAY_TASK_COUNT"] = request.array_tasks
    named = {f"SLURM_{key}": str(value) for key, value in variables.items()}
    if not is_local:
        return named

    cores = min(request.cpus_per_task or 1, hardware.reachable_cores())
    named |= {"SLURM_JOB_ID": "0", "SLURM_JOBID": "0", "SLURM_JOB_NAME": _job_name(name, script)}
    named |= {"SLURM_SUBMIT_DIR": os.getcwd(), "SLURM_CPUS_PER_TASK": str(cores)}
    named |= {"SLURM_JOB_NUM_NODES": "1", "SLURM_NTASKS": "1", "SLURM_PROCID": "0"}
    if request.megabytes:
        named["SLURM_MEM_PER_NODE"] = str(request.megabytes)
    if tasks:
        named |= {"SLURM_ARRAY_JOB_ID": "0", "SLURM_ARRAY_TASK_ID": str(tasks[-1])}
    return named


class LocalTrial:
    id = None
    place = "on this machine"

    def __init__(self, folder: TrialFolder) -> None:
        # If this is an interactive job, the trial must not be taken for a part of it.
        variables = {name: text for name, text in os.environ.items() if name[:6] != "SLURM_"}
        with folder.log.open("ab") as log:
            self._process = subprocess.Popen(
                [folder.launcher, "batch"],
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def state(self) -> tuple[str, str]:
        return ("RUNNING" if self._process.poll() is None else "COMPLETED"), ""

    def cancel(self) -> None:
        self._process.terminate()
        self._process.wait()


class SlurmTrial:
    def __init__(self, folder: TrialFolder, plan: Plan, script: str, site: Site | None) -> None:
        batch = folder.path / "trial.sbatch"
        batch.write_text(_batch_script(folder, plan, script), errors="surrogateescape")
        # On the command line, these also overrule the user's SBATCH_ variables.
        log = str(folder.log).replace("%", "%%")
        options = [f"--output={log}", f"--error={log}", "--open-mode=append", "--no-requeue"]
        options.append(f"--time={math.ceil(plan.seconds / 60) + SPARE_MINUTES}")
        if tasks := array_tasks(script):  # Counting from 0 or 1 goes wrong at the last task.
            options.append(f"--array={tasks[-1]}")
        self.id, queue = _submit(_test_queues(script, site), [*options, str(batch)])
        self.place = " ".join([f"as job {self.id}", *(["with", *queue] if queue else [])])

    def state(self) -> tuple[str, str]:
        """Return the job's state, and the reason if it is waiting."""
        try:
            jobs = scheduler.listed(f"--jobs={self.id}")
        except UserError as error:  # A busy controller may fail to answer for a while.
            return ("COMPLETED" if "Invalid job id" in str(error) else "UNKNOWN"), ""
        return (jobs[0].state, jobs[0].reason) if jobs else ("COMPLETED", "")

    def cancel(self) -> None:
        with suppress(UserError):
            scheduler.run("scancel", self.id)


def _job_name(name: str, script: str) -> str:
    return scheduler.read_directives(script).get("job-name") or Path(name).name


def _batch_script(folder: TrialFolder, plan: Plan, script: str) -> str:
    asked = scheduler.read_directives(script).options
    lines = [scheduler.directive("job-name", _job_name(plan.script, script))]
    lines += [scheduler.directive(one.name, one.value) for one in asked if one.name not in LEFT_OUT]
    return "\n".join(["#!/bin/bash", *lines, f"exec {shlex.quote(str(folder.launcher))} batch", ""])


def _test_queues(script: str, site: Site | None) -> list[list[str]]:
    """Return the options for each queue that is meant for short tests, the likeliest first."""
    request = scheduler.read_request(script)
    queues = []
    if site:
        job = site.job(request.gpus_per_node, request.nodes)
        settings = {"partition": job.test_partition, "qos": job.test_qos}
        queues.append([f"--{name}={value}" for name, value in settings.items() if value])
    # A partition that is only called "debug" may have other hardware than the real job's.
    states, default = scheduler.partition_states()
    own = os.getenv("SBATCH_PARTITION") or scheduler.read_directives(script).get("partition")
    sibling = re.compile(rf"{re.escape(own or default)}[-_]?(debug|test|dev|devel)")
    for name, state in states.items():
        if state == "up" and sibling.fullmatch(name):
            queues.append([f"--partition={name}"])
    return [queue for queue in queues if queue]


def _submit(queues: list[list[str]], arguments: list[str]) -> tuple[str, list[str]]:
    """Submit to the first test queue that takes the job, or else to the script's own."""
    variables = {name: text for name, text in os.environ.items() if name not in LEFT_OUT_VARIABLES}
    for queue in queues:
        with suppress(UserError):
            # sbatch alone may accept a job that is over the queue's limits, and never start it.
            scheduler.run("sbatch", "--test-only", *queue, *arguments, env=variables)
            return scheduler.submit(*queue, *arguments, env=variables), queue
    return scheduler.submit(*arguments, env=variables), []
