"""jobs.json: the jobs that worked on a run, what they ran on, and for how long (Episode 12).

A job's time counts from the start of the job, and includes any work that a kill has lost. That is
the time for which its GPUs were held, and so the time that a paper should report.
"""

import json
import os
import subprocess
import sys
import time
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from . import devices, files, jobs, locks, sources
from .messages import Refused

FORMAT = 1
FILE = "jobs.json"

_last_run_ended: float | None = None  # One program can make several runs, one after the other.


class Usage:
    """This job's entry in a run's jobs.json. Only the chief makes one."""

    def __init__(self, out: Path, lock: locks.Lock, began: float, has_checkpoint: bool) -> None:
        """`began` is what `start_time` said."""
        self.path = out / FILE
        self.lock = lock
        self.began = began
        self.jobs = read(out)
        if has_checkpoint and not self.jobs:  # An older slurmfit began this run, and kept no list.
            self.jobs.append({"job": None, "seconds": None})
        if self.jobs and lock.killed and self.jobs[-1].get("lock") == lock.killed.name:
            killed = self.jobs[-1]
            its_start = datetime.fromisoformat(killed["started"]).timestamp()
            killed["seconds"] = max(killed["seconds"], round(lock.killed.last_seen - its_start, 2))

        self.entry = self._new_entry()
        self.jobs.append(self.entry)

    def save(self, **facts: Any) -> None:
        """Bring this job's time up to date, with any more facts about it."""
        self.entry.update(facts, seconds=round(time.time() - self.began, 2))
        self.lock.check()
        content = {"format": FORMAT, "jobs": self.jobs}
        files.write_text(self.path, json.dumps(content, indent=2) + "\n")

    def summary(self) -> dict[str, Any]:
        """Return what result.json says of the jobs. If a time is unknown, the totals are None."""
        totals = dict.fromkeys(["job_seconds", "gpu_hours", "core_hours"], None)
        if all(job["seconds"] is not None for job in self.jobs):
            totals = {
                "job_seconds": round(sum(job["seconds"] for job in self.jobs), 2),
                "gpu_hours": self._hours("gpus"),
                "core_hours": self._hours("cores"),
            }
        return {"commit": self.entry["commit"], **totals, "jobs": self.jobs}

    def _hours(self, resource: str) -> float:
        return round(sum(job["seconds"] * job[resource] for job in self.jobs) / 3600, 6)

    def _new_entry(self) -> dict[str, Any]:
        program = sources.running()
        version = program.version if program else None
        # A requeued job runs the kept copy of the program, whatever has been committed since.
        same_code = [job for job in self.jobs if version and job.get("program") == version]
        nodes = int(os.getenv("SLURM_JOB_NUM_NODES") or 1)
        gpus_on_node = int(os.getenv("SLURM_GPUS_ON_NODE") or len(devices.granted_gpus()))
        cores_on_node = int(os.getenv("SLURM_CPUS_ON_NODE") or devices.cores())
        started = datetime.fromtimestamp(self.began, timezone.utc)
        return {
            "job": jobs.number(),
            "restart": jobs.restarts(),
            "cluster": os.getenv("SLURM_CLUSTER_NAME"),
            "partition": os.getenv("SLURM_JOB_PARTITION"),
            "started": started.isoformat(timespec="milliseconds"),
            "seconds": 0.0,
            "nodes": nodes,
            "gpus": nodes * gpus_on_node,
            "cores": nodes * cores_on_node,
            "program": version,
            "commit": same_code[0]["commit"] if same_code else commit(program),
            "lock": self.lock.path.name,
        }


def read(out: Path) -> list[dict[str, Any]]:
    """Return the jobs that have worked on a run, oldest first."""
    path = out / FILE
    if not path.exists():
        return []
    try:
        content = json.loads(path.read_bytes())
        files.require_format(content, FORMAT, path)
        return list(content["jobs"])
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(f"{path} is damaged. Delete it, and run the job again.") from error


def start_time() -> float:
    """Return the moment from which a run that begins now has held the job's devices."""
    if _last_run_ended is not None:
        return _last_run_ended
    if sources.running() is None:  # A notebook may have been open for hours.
        return time.time()
    # A sweep runs many programs in one job, and each has held the devices only while it ran.
    is_the_job = os.getenv("SLURM_TASK_PID") in (str(os.getpid()), str(os.getppid()))
    if is_the_job and os.getenv("SLURMFIT_JOB_NAME") and os.getenv("SLURM_JOB_START_TIME"):
        return float(os.environ["SLURM_JOB_START_TIME"])
    return time.time() - _age_of_process()


def note_end_of_run() -> None:
    """Keep a later run in this program from counting this run's time too."""
    global _last_run_ended
    if sources.running() is not None:
        _last_run_ended = time.time()


def commit(program: sources.Program | None) -> dict[str, Any] | None:
    """Return the program's git commit, and whether its files differ from it. It may have none."""
    folder = Path(sys.argv[0]).resolve().parent if program else Path.cwd()

    def git(*arguments: str) -> subprocess.CompletedProcess[str]:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
        options: dict[str, Any] = {"capture_output": True, "text": True, "errors": "replace"}
        return subprocess.run(command, cwd=folder, timeout=20, **options)

    try:
        head = git("rev-parse", "--verify", "HEAD")
        if head.returncode != 0:
            return None
        status = git("status", "--porcelain", "--untracked-files=no")
        is_modified = status.returncode != 0 or bool(status.stdout)
        if program:  # A file that was never added is not in the commit either.
            top = folder.parents[program.main.count("/") - 1] if "/" in program.main else folder
            paths = [str(top / name) for name in program.sources]
            is_modified |= git("ls-files", "--error-unmatch", "--", *paths).returncode != 0
    except (OSError, subprocess.TimeoutExpired):  # Many compute nodes have no git.
        return None
    return {"id": head.stdout.strip(), "modified": is_modified}


def _age_of_process() -> float:
    """Return the seconds since Python started, or 0 on a system other than Linux."""
    ticks = locks.start_ticks(os.getpid())
    if not ticks:
        return 0.0
    return max(time.clock_gettime(time.CLOCK_BOOTTIME) - int(ticks) / os.sysconf("SC_CLK_TCK"), 0.0)
