"""The cause of a job's failure or wait, as the headline that `tfhpc explain` gives it.

A headline is in explain's own words, and quotes nothing from a log or a program.
"""

import io
import os
from functools import cache

from tfhpc.errors import UserError
from tfhpc.explain import cases
from tfhpc.explain.report import as_data
from tfhpc.explain.scan import scan
from tfhpc.explain.table import WORDING
from tfhpc.scheduler import WAITING, Job

_FAILED = {"FAILED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL", "PREEMPTED", "DEADLINE"}


def has_failed(job: Job) -> bool:
    """Tell whether the job ended badly. One that was cancelled did not."""
    return job.state in _FAILED


def of_own_job(job: Job) -> str:
    """Return what `tfhpc explain JOBID` says to the job's owner."""
    return _headline(cases.of_job(job.id)[0]) or WORDING["unknown"]


def from_the_log(job: Job) -> str:
    """Explain another user's job. Return nothing if its log is closed to us."""
    logs = [path for path in (job.log, job.error_log) if path]
    if not logs or not all(os.access(path, os.R_OK) for path in logs):
        return ""
    try:
        return _read_once(job.id, job.log)
    except (UserError, OSError):
        return ""


def from_slurm(job: Job) -> str:
    """Explain a job from Slurm's record alone. Return nothing if that shows no cause."""
    if job.state in WAITING:
        record = f"{job.state} ({job.reason})"
    else:
        record = f"{job.state} {job.exit_code}:{53 if job.never_began else job.signal}"
    found = scan(io.BytesIO(), [record])
    if not found.first or found.first.kind == "echo":  # An exit status says only that it failed.
        return ""
    return _headline(cases.Case(found))


@cache
def _read_once(job_id: str, log: str) -> str:
    """The job has ended, so `--watch` need not read its log again."""
    case = cases.of_job(job_id)[0]
    case.script = ""  # To examine a script can start its Python, which the student controls.
    return _headline(case)


def _headline(case: cases.Case) -> str:
    cause = as_data(case)["cause"]
    if not cause:
        return ""
    return cause.get("headline") or WORDING["unknown"]
