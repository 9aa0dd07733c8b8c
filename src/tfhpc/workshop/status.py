"""The class's jobs in plain words: who runs, who waits and why, who failed."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from tabulate import tabulate

from tfhpc.scheduler import UNFINISHED, WAITING, Job
from tfhpc.text import printable
from tfhpc.workshop import causes

# Slurm's reason codes, from the squeue manual. The first that matches is used.
_WHY_WAITING = {
    r"Resources": "next in line: starts when a running job ends",
    r"Priority": "in line behind other jobs",
    r"None": "newly submitted: the scheduler has not looked at it yet",
    r"DependencyNeverSatisfied": "will never start, as the job it follows failed: cancel it",
    r"Dependency": "waits for another of their jobs to end",
    r"JobArrayTaskLimit": "their array runs only a few tasks at a time",
    r"BeginTime": "was requeued, or asked to start later",
    r"JobHeldUser": "held by its owner: scontrol release {id}",
    r"JobHeldAdmin|.*[ _]held": "held by Slurm or an administrator: cancel it and submit again",
    r"ReservationDeleted|Reservation .*(deleted|expired)": (
        "its reservation is over: cancel it, and run tfhpc start with --no-reservation"
    ),
    r"Reservation": "waits for the reservation to begin",
    r"ReqNodeNotAvail.*maintenance": "would run into maintenance: ask for less time",
    r"ReqNodeNotAvail|NodeDown|Nodes required": "the nodes it needs are down, drained or reserved",
    r"Partition(Down|Inactive)": "the partition is closed: tell the administrators",
    r"PartitionTimeLimit|.*MaxWall": "will never start: ask for less time",
    r"Partition(NodeLimit|Config)|BadConstraints|.*Max\w*PerJob": (
        "will never start: it asks for more than one job may have"
    ),
    r"Invalid(Account|QOS)|(Account|QOS)NotAllowed": "may not use that account or QOS",
    r"(QOS|Assoc)Grp\w*Minutes": "the account's hours are used up: tell the administrators",
    r"(QOS|Assoc)Grp|.*PerAccount": "the class is using all that it may at one time",
    r"(QOS|Assoc)Max": "they are using all that one person may: starts when their other job ends",
}
_NEXT_STEP = {
    "TIMEOUT": "raise --time",
    "OUT_OF_MEMORY": "raise --mem",
    "NODE_FAIL": "submit it again",
    "BOOT_FAIL": "submit it again",
    "PREEMPTED": "it made way for another job: submit it again",
    "DEADLINE": "it could not start before its deadline",
}
_FORGOTTEN = "It was submitted without the reservation {}"
_INTERACTIVE = re.compile(r"jupyter|^sys/dashboard|^(bash|interactive)$", re.IGNORECASE)

Reported = Mapping[tuple[str, str], str]
"""The causes that learners have shared, by their user name and the job's number."""


@dataclass(frozen=True)
class Row:
    """A job, and what to say of it."""

    job: Job
    cause: str
    advice: str = ""
    is_put_right: bool = False  # It failed, but a later job of the same name finished well.

    @property
    def name(self) -> str:
        return _shown(self.job.name)


@dataclass(frozen=True)
class Queue:
    """The class's jobs by their state. One that is `unreserved` also counts under its state."""

    reservation: str
    unreserved: list[Row]
    running: list[Row]
    waiting: list[Row]
    failed: list[Row]
    completed: int
    cancelled: int
    notes: list[str]


def sort_out(jobs: list[Job], reservation: str = "", reported: Reported | None = None) -> Queue:
    """Find what to say of each job. `reservation` is the one that they should all be in."""
    jobs = sorted(jobs, key=lambda job: (job.user, _submission(job), len(job.id), job.id))
    running = [job for job in jobs if job.state in UNFINISHED - WAITING]
    waiting = [job for job in jobs if job.state in WAITING]
    failed = [_failed(job, jobs, reported or {}) for job in jobs if causes.has_failed(job)]
    states = Counter(job.state for job in jobs)
    return Queue(
        reservation=reservation,
        unreserved=_unreserved(jobs, reservation) if reservation else [],
        running=[Row(job, f"on {job.nodes}, {job.used} of {job.limit}") for job in running],
        waiting=[_waiting(job, reservation) for job in waiting],
        failed=sorted(failed, key=lambda row: row.is_put_right),
        completed=states["COMPLETED"],
        cancelled=states["CANCELLED"],
        notes=_idle_gpus(running) + _repeats(running + waiting),
    )


def without_reservation(queue: Queue) -> str:
    """List the jobs whose owners forgot the reservation, or return nothing if none did."""
    if not queue.unreserved:
        return ""
    return "\n".join(_section("Without the class's reservation", queue.unreserved))


def report(queue: Queue) -> str:
    """List the jobs that run, wait and have failed, and count the rest."""
    lines = [
        *_section("Running", queue.running),
        *_section("Waiting", queue.waiting),
        *_section("Failed", queue.failed),
        f"Finished well: {queue.completed}. Cancelled: {queue.cancelled}.",
        *queue.notes,
    ]
    return "\n".join(lines)


def why_waiting(job: Job) -> str:
    """Put Slurm's reason for a waiting job into plain words."""
    for pattern, words in _WHY_WAITING.items():
        if re.match(pattern, job.reason):
            return words.format(id=job.id)
    return f"Slurm says: {_shown(job.reason)}"


def _waiting(job: Job, reservation: str) -> Row:
    # Outside the reservation, Slurm's reason is only that the nodes are taken or reserved.
    lacks_nodes = re.match(r"Resources|Priority|None|ReqNodeNotAvail|Nodes required", job.reason)
    if reservation and job.reservation != reservation and lacks_nodes:
        return Row(job, _FORGOTTEN.format(reservation))
    if headline := causes.from_slurm(job):
        return Row(job, headline, why_waiting(job))
    return Row(job, why_waiting(job))  # To explain, an ordinary wait is no fault.


def _failed(job: Job, jobs: list[Job], reported: Reported) -> Row:
    cause = reported.get((job.user, job.id)) or causes.from_the_log(job)
    advice = _NEXT_STEP.get(job.state, f"they can run: tfhpc explain {job.id}")
    if job.never_began:
        advice = "is the folder for its log read-only, over its quota or missing?"
    elif not cause and job.state == "FAILED" and job.log:
        advice = f"you cannot read its log, so ask them to run: tfhpc explain {job.id}"
    cause = cause or causes.from_slurm(job) or _ending(job)
    successes = [one for one in jobs if one.state == "COMPLETED" and _is_later_try(one, job)]
    if successes:
        return Row(job, cause, f"job {successes[-1].id} has since finished well", True)
    return Row(job, cause, advice)


def _ending(job: Job) -> str:
    if job.exit_code:
        return f"It ended with exit status {job.exit_code}"
    return f"Slurm says: {job.state}"


def _is_later_try(job: Job, earlier: Job) -> bool:
    is_alike = (job.user, job.name) == (earlier.user, earlier.name)
    return is_alike and _submission(job) > _submission(earlier)


def _submission(job: Job) -> int:
    """The tasks of an array, such as 12_1 and 12_2, are one submission."""
    return int(re.split(r"\D", job.id)[0])


def _unreserved(jobs: list[Job], reservation: str) -> list[Row]:
    """Find the jobs that wait or run outside it, and each learner's last job if that did."""
    # A Jupyter session that has started needs no reservation.
    jobs = [job for job in jobs if job.state in WAITING or not _INTERACTIVE.search(job.name)]
    last_of_user = {job.user: job for job in jobs}
    rows = []
    for job in jobs:
        is_current = job.state in UNFINISHED or job is last_of_user[job.user]
        if job.reservation != reservation and is_current:
            rows.append(_forgotten(job, reservation))
    return sorted(rows, key=lambda row: row.job.state not in WAITING)


def _forgotten(job: Job, reservation: str) -> Row:
    option = f"--reservation={shlex.quote(reservation)}"
    advice = f"their script needs #SBATCH {option}, which tfhpc start adds to the lesson's"
    if job.state in WAITING:
        number = _submission(job)
        move = f"scontrol update JobId={number} Reservation={shlex.quote(reservation)}"
        advice += f". They can move this job with: {move}"
    return Row(job, _FORGOTTEN.format(reservation), advice)


def _section(title: str, rows: list[Row]) -> list[str]:
    lines = [f"{title}: {len(rows)}"]
    cells = []
    for row in rows:
        words = f"{row.cause}; {row.advice}" if row.advice else row.cause
        cells.append((row.job.user, row.job.id, row.name, words))
    if cells:
        table = tabulate(cells, tablefmt="plain", disable_numparse=True)
        lines += [f"  {line}" for line in table.splitlines()]
    return lines


def _idle_gpus(running: list[Job]) -> list[str]:
    return [
        f"Note: {job.user} holds a GPU with the interactive job {job.id}, busy or not."
        for job in running
        if job.has_gpu and _INTERACTIVE.search(job.name)
    ]


def _repeats(unfinished: list[Job]) -> list[str]:
    submissions = {(job.user, job.name, _submission(job)) for job in unfinished}
    counts = Counter((user, name) for user, name, _ in submissions)
    return [
        f"Note: {user} has {count} jobs called {_shown(name)}. Was it submitted again by mistake?"
        for (user, name), count in sorted(counts.items())
        if count > 2
    ]


def _shown(text: str) -> str:
    """A student chooses the name of their job, which could hold a terminal's codes."""
    return printable(text, instead="?")
