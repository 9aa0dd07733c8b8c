"""Jobs, as the scheduler remembers them (squeue) and as the accounting database does (sacct)."""

import glob
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from tfhpc.errors import UserError
from tfhpc.scheduler.commands import run
from tfhpc.scheduler.values import (
    bytes_of,
    details_in,
    exit_of,
    expanded,
    memory_per_node,
    seconds_of,
)

JOB_ID = re.compile(r"\d{1,10}(?:[_+]\d{1,10})?", re.ASCII)
WAITING = {"PENDING", "REQUEUED", "REQUEUE_HOLD", "RESV_DEL_HOLD"}
UNFINISHED = WAITING | {"CONFIGURING", "RUNNING", "COMPLETING", "SUSPENDED"}

# Names and paths are the users' own text, and may hold any ordinary separator.
_SEPARATOR = "\x1f"
_NOTHING = ("", "(null)", "N/A", "None assigned")
_SQUEUE = (
    *("JobArrayID", "JobID", "UserName", "Name", "State", "Reason", "NodeList", "TimeUsed"),
    *("TimeLimit", "exit_code", "tres-alloc", "tres-per-node", "tres-per-job", "tres-per-task"),
    *("Reservation", "WorkDir", "BatchFlag", "STDOUT", "STDERR", "Command"),
)
_SACCT = (
    *("JobID", "JobIDRaw", "User", "JobName", "State", "Reason", "NodeList", "Elapsed"),
    *("Timelimit", "ExitCode", "ReqTRES", "MaxRSS", "Reservation", "WorkDir", "SubmitLine"),
)
_SACCT_IF_OFFERED = ("StdOut", "StdErr", "SLUID")  # from 24.05 or later


@dataclass(frozen=True)
class Job:
    """A job, or one task of an array. What Slurm does not say is empty or None."""

    id: str  # 1234, 1234_5, or 1234_[6-9] for tasks that have not started
    user: str
    name: str
    state: str
    reason: str = ""
    nodes: str = ""
    used: str = ""
    limit: str = ""
    has_gpu: bool = False
    exit_code: int = 0
    log: str = ""  # before 24.05 the database does not keep it, and this is a guess
    signal: int = 0
    error_log: str = ""  # only if it is a second file
    folder: str = ""
    command: str = ""  # names the script, among options or arguments
    reservation: str = ""
    memory_asked: int | None = None  # bytes, for each node
    memory_peak: int | None = None  # bytes, of the largest task, as sampled; needs the database
    # Before 25.11, sacct takes 128 from a status above it, so its 9 may stand for 137.
    exit_code_is_exact: bool = True

    @property
    def used_seconds(self) -> int | None:
        return seconds_of(self.used)

    @property
    def limit_seconds(self) -> int | None:
        return seconds_of(self.limit)

    @property
    def script(self) -> str:
        """Its path, if it is still there. Slurm keeps a command line without its quotes."""
        words = self.command.split(" ")[:40]
        for start, end in combinations(range(len(words) + 1), 2):
            path = os.path.join(self.folder, " ".join(words[start:end]))
            if os.path.isfile(path):
                with suppress(OSError), open(path, "rb") as file:
                    if file.read(2) == b"#!":
                        return path
        return ""

    @property
    def never_began(self) -> bool:
        """Slurm could not open the log. The reason varies: 22.05 gives this one for any signal."""
        return self.signal == 53 or (self.reason == "JobLaunchFailure" and not self.signal)


def submit(*arguments: str, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """Runs sbatch and returns the job's number. A site may print advice before it."""
    answer = run("sbatch", "--parsable", *arguments, cwd=cwd, env=env)
    return re.findall(r"^\d+", answer, re.MULTILINE)[-1]


def refusal(*arguments: str, cwd: Path | None = None) -> str:
    """Why sbatch would refuse this job, or nothing if it would take it. Submits nothing."""
    try:
        run("sbatch", "--test-only", *arguments, cwd=cwd)
    except UserError as error:
        return re.sub(r"(sbatch: error|allocation failure): ", "", str(error))
    return ""


def look_up(job_id: str, env: dict[str, str] | None = None) -> list[Job]:
    """The job of that number, or every task if it is an array. Never an empty list."""
    if not JOB_ID.fullmatch(job_id):
        raise UserError(f"{job_id!r} is not a job's number, such as 1234 or 1234_5.")
    try:
        remembered = listed("--all", f"--jobs={job_id}", env=env)
    except UserError as error:
        if "Invalid job id" not in str(error):
            raise
        remembered = []
    jobs: dict[str, Job] = {}
    advice = "Check the number with: sacct --starttime=now-7days"
    try:
        jobs = {job.id: job for job in accounted(f"--jobs={job_id}", env=env)}
    except UserError as error:
        advice = f"It forgets a job minutes after its end, and its database says: {error}"
    in_database = dict(jobs)
    if remembered:  # the database lags behind, and adds only an array's forgotten tasks
        jobs = {id: job for id, job in jobs.items() if "_" in id and job.state not in UNFINISHED}
    for job in remembered:
        known = in_database.get(job.id, job)
        if "%S" in job.log + job.error_log:  # only the database is asked for that identifier
            job = replace(job, log=known.log, error_log=known.error_log)
        jobs[job.id] = replace(job, memory_peak=known.memory_peak)
    if not jobs:
        raise UserError(f"Slurm knows no job {job_id}. {advice}")
    return sorted(jobs.values(), key=lambda job: [int(n) for n in re.findall(r"\d+", job.id)])


def job_details(job_id: str) -> dict[str, str]:
    """Return what `scontrol show job` says of a job that is waiting or running."""
    return details_in(run("scontrol", "--oneliner", "show", "job", job_id).partition("\n")[0])


def listed(*filters: str, env: dict[str, str] | None = None) -> list[Job]:
    """The jobs that the scheduler remembers, which is for MinJobAge after they end."""
    layout = ",".join(f"{field}:{_SEPARATOR}" for field in _SQUEUE)
    text = run("squeue", "--noheader", "--states=all", f"--Format={layout}", *filters, env=env)
    return [_from_squeue(row) for row in _rows(text, _SQUEUE)]


def accounted(*filters: str, env: dict[str, str] | None = None) -> list[Job]:
    """The jobs in the accounting database. A UserError if the cluster has none."""
    offered = run("sacct", "--helpformat", env=env).split()
    fields = (*_SACCT, *(field for field in _SACCT_IF_OFFERED if field in offered))
    layout = ["--parsable", f"--delimiter={_SEPARATOR}", f"--format={','.join(fields)}"]
    rows = _rows(run("sacct", "--noheader", *layout, *filters, env=env), fields)
    peaks: dict[str, int] = {}
    for row in rows:  # memory is measured for each step, such as 1234.batch or 1234.0
        job_id = row["JobID"].partition(".")[0]
        peaks[job_id] = max(peaks.get(job_id, 0), bytes_of(row["MaxRSS"]) or 0)
    return [_from_sacct(row, peaks[row["JobID"]]) for row in rows if "." not in row["JobID"]]


def _rows(text: str, fields: tuple[str, ...]) -> list[dict[str, str]]:
    rows = (row.split(_SEPARATOR) for row in text.split(f"{_SEPARATOR}\n"))
    return [
        {
            field: "" if value in _NOTHING else value
            for field, value in zip(fields, row, strict=True)
        }
        for row in rows
        if len(row) == len(fields)
    ]


def _from_squeue(row: dict[str, str]) -> Job:
    status, signal = exit_of(row["exit_code"])
    job = Job(
        id=row["JobArrayID"],
        user=row["UserName"],
        name=row["Name"],
        state=row["State"],
        reason=row["Reason"],
        nodes=row["NodeList"],
        used=row["TimeUsed"],
        limit=row["TimeLimit"],
        has_gpu=any("gpu" in value for field, value in row.items() if field.startswith("tres")),
        exit_code=status,
        signal=signal,
        folder=row["WorkDir"],
        command=row["Command"],
        reservation=row["Reservation"],
        memory_asked=memory_per_node(row["tres-alloc"]),
    )
    if row["BatchFlag"] == "0":  # srun or salloc, which write to the terminal
        return job
    # 22.05 prints this for the default, which is wrong for a task of an array.
    default = f"{job.folder}/slurm-{row['JobID']}.out"
    output, errors = ("" if row[key] == default else row[key] for key in ("STDOUT", "STDERR"))
    return _with_logs(job, row["JobID"], output, errors)


def _from_sacct(row: dict[str, str], peak: int) -> Job:
    status, signal = exit_of(row["ExitCode"])
    program, _, arguments = row["SubmitLine"].partition(" ")
    is_batch = os.path.basename(program) not in ("srun", "salloc")
    state = row["State"].partition(" ")[0]  # as in CANCELLED by 1000
    job = Job(
        id=row["JobID"],
        user=row["User"],
        name=row["JobName"],
        state=state,
        reason=row["Reason"],
        nodes=row["NodeList"],
        used=row["Elapsed"],
        limit=row["Timelimit"],
        has_gpu="gpu" in row["ReqTRES"],
        exit_code=status,
        signal=signal,
        folder=row["WorkDir"],
        command=arguments.partition("--wrap")[0] if is_batch else "",
        reservation=row["Reservation"],
        memory_asked=memory_per_node(row["ReqTRES"]),
        memory_peak=peak or None,
        exit_code_is_exact=False,
    )
    if not is_batch:
        return job
    if row.get("StdOut"):
        return _with_logs(job, row["JobIDRaw"], row["StdOut"], row["StdErr"], row.get("SLUID"))
    usual = _with_logs(job, row["JobIDRaw"], "", "")
    as_in_the_lesson = os.path.join(job.folder, f"{job.name}-{job.id}.out")
    return usual if os.path.exists(usual.log) else replace(job, log=as_in_the_lesson)


def _with_logs(job: Job, number: str, output: str, errors: str, sluid: str | None = None) -> Job:
    array, _, task = job.id.partition("_")
    first_node = re.sub(r"\[(\d+)[^\]]*\]", r"\1", job.nodes).partition(",")[0]
    values = {"j": number, "J": number, "A": array, "a": task or "4294967294", "x": job.name}
    values |= {"u": job.user, "N": first_node, "n": "0", "t": "0", "s": "batch"}
    values["b"] = values["a"][-1]
    if sluid:
        values["S"] = sluid
    output = output or ("slurm-%A_%a.out" if task else "slurm-%j.out")
    log, error_log = (_log_path(job.folder, name, values) for name in (output, errors or output))
    return replace(job, log=log, error_log="" if error_log == log else error_log)


def _log_path(folder: str, name: str, values: dict[str, str]) -> str:
    """%r counts the job's restarts, so the log with the highest count is that of its last run."""
    path = os.path.join(folder, expanded(name, values | {"r": "\0"}))
    if "\0" not in path:
        return path
    shape = re.escape(path).replace("\0", r"\d+")
    found = [
        one for one in glob.glob(glob.escape(path).replace("\0", "*")) if re.fullmatch(shape, one)
    ]
    first_run = os.path.join(folder, expanded(name, values | {"r": "0"}))
    return max(found, key=lambda one: (len(one), one), default=first_run)
