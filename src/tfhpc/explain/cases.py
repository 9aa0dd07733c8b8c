"""One thing to explain: a log, or a job together with the log that it wrote."""

import io
import os
from dataclasses import dataclass, field
from pathlib import Path

from tfhpc import scheduler
from tfhpc.errors import UserError
from tfhpc.explain.diagnosis import Diagnosis, is_failure
from tfhpc.explain.scan import scan


@dataclass
class Case:
    found: Diagnosis
    log: str = ""  # empty for standard input, and for a job that has no log
    job: scheduler.Job | None = None
    script: str = ""
    alike: list[str] = field(default_factory=list)  # other tasks of the array that ended so
    folder: str | Path = ""  # where the job ran, if Slurm does not say

    @property
    def place(self) -> Path | None:
        """The job's folder, if it is on this machine."""
        folder = self.folder or (self.job.folder if self.job else "")
        if not folder and self.script:
            folder = "."  # the script's name was typed here
        if not folder and self.log:
            folder = os.path.dirname(os.path.abspath(self.log))
        return Path(os.path.abspath(folder)) if folder and os.path.isdir(folder) else None

    @property
    def verdict(self) -> str:
        if self.job and self.job.state in scheduler.WAITING:
            return "waiting"
        if self.job and self.job.state in scheduler.UNFINISHED and not self.found.first:
            return "running"
        return self.found.verdict


def of_log(path: str) -> Case:
    with open(path, "rb") as log:
        return Case(scan(log), path)


def of_job(job_id: str) -> list[Case]:
    """One case for a job. For an array, one for each way in which its tasks ended."""
    try:
        jobs = scheduler.look_up(job_id)
    except UserError:
        if logs := _logs_named_after(job_id, Path()):  # Slurm has forgotten it, or is not here
            return [of_log(log) for log in logs]
        raise
    cases: dict[tuple[str, ...], Case] = {}
    for job in jobs:
        case = _of_task(job)
        first = case.found.first
        cause = (first.name, "" if first.entry else first.text) if first else ()
        ending = (case.verdict, job.state, *cause)
        if ending in cases:
            cases[ending].alike.append(job.id)
        else:
            cases[ending] = case
    return sorted(cases.values(), key=lambda case: case.verdict != "failed")


def _of_task(job: scheduler.Job) -> Case:
    if job.state in scheduler.WAITING:  # any log is of an earlier run
        return Case(scan(io.BytesIO(), [f"{job.state} ({job.reason})"]), "", job, job.script)
    ended = f"{job.state} {job.exit_code}:{53 if job.never_began else job.signal}"
    if job.exit_code_is_exact and job.state == "FAILED" and job.exit_code in (6, 9, 11, 15):
        ended = f"State=FAILED with status {job.exit_code}"  # in sacct's form it could be a signal
    logs = [path for path in (job.error_log, job.log) if path and Path(path).is_file()]
    if job.log and not logs:
        logs = _logs_named_after(job.id, Path(job.folder))
    if job.never_began:  # any log is of another run
        logs = []
    cases = []
    for path in logs:
        with open(path, "rb") as log:
            cases.append(Case(scan(log, [ended]), path, job, job.script))
    cases = cases or [Case(scan(io.BytesIO(), [ended]), "", job, job.script)]
    return max(cases, key=lambda case: _how_telling(case.found))


def _logs_named_after(job_id: str, folder: Path) -> list[str]:
    places = [f"{below}*{job_id}.{end}" for below in ("", "*/") for end in ("err", "out", "log")]
    paths = [path for place in places for path in sorted(folder.glob(place)) if path.is_file()]
    return [str(path) for path in paths if not path.stem.removesuffix(job_id)[-1:].isdigit()]


def _how_telling(found: Diagnosis) -> tuple[bool, ...]:
    """To choose between a job's standard error and its standard output."""
    own = found.first if found.first and found.first.number else None
    return bool(own and is_failure(own)), bool(own), bool(found.doubts), not found.empty
