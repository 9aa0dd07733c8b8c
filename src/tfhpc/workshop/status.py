"""The class's jobs in plain words: who runs, who waits and why, who failed."""

import re
import shlex
from collections import Counter
from collections.abc import Callable

from tabulate import tabulate

from tfhpc.scheduler import UNFINISHED, WAITING, Job
from tfhpc.text import printable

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
_WHY_FAILED = {
    "TIMEOUT": "reached its time limit",
    "OUT_OF_MEMORY": "ran out of memory: raise --mem",
    "NODE_FAIL": "its node failed: submit it again",
    "BOOT_FAIL": "its node failed: submit it again",
    "PREEMPTED": "made way for another job: submit it again",
    "DEADLINE": "could not start before its deadline",
}

_INTERACTIVE = re.compile(r"jupyter|^sys/dashboard|^(bash|interactive)$", re.IGNORECASE)


def why_waiting(job: Job) -> str:
    """Put Slurm's reason for a waiting job into plain words."""
    for pattern, words in _WHY_WAITING.items():
        if re.match(pattern, job.reason):
            return words.format(id=job.id)
    return f"Slurm says: {job.reason}"


def why_failed(job: Job) -> str:
    """Say how a job failed, and give the command that explains its log."""
    if job.never_began:
        return "never began: is the folder for its log read-only, over its quota or missing?"
    ending = f"exit status {job.exit_code}" if job.exit_code else "killed"
    what = _WHY_FAILED.get(job.state, ending)
    return f"{what}; tfhpc explain {shlex.quote(job.log)}" if job.log else what


def report(jobs: list[Job]) -> str:
    """List the jobs that run, wait and have failed, and count the rest."""
    jobs = sorted(jobs, key=lambda job: (job.user, len(job.id), job.id))
    running = [job for job in jobs if job.state in UNFINISHED - WAITING]
    waiting = [job for job in jobs if job.state in WAITING]
    failed = [job for job in jobs if job.state == "FAILED" or job.state in _WHY_FAILED]
    states = Counter(job.state for job in jobs)
    lines = [
        *_section("Running", running, _where_running),
        *_section("Waiting", waiting, why_waiting),
        *_section("Failed", failed, why_failed),
        f"Finished well: {states['COMPLETED']}. Cancelled: {states['CANCELLED']}.",
        *_idle_gpus(running),
        *_repeats(running + waiting),
    ]
    return "\n".join(lines)


def _section(title: str, jobs: list[Job], describe: Callable[[Job], str]) -> list[str]:
    rows = [(job.user, job.id, _shown(job.name), _shown(describe(job))) for job in jobs]
    lines = [f"{title}: {len(jobs)}"]
    if rows:
        table = tabulate(rows, tablefmt="plain", disable_numparse=True)
        lines += [f"  {line}" for line in table.splitlines()]
    return lines


def _where_running(job: Job) -> str:
    return f"on {job.nodes}, {job.used} of {job.limit}"


def _idle_gpus(running: list[Job]) -> list[str]:
    return [
        f"Note: {job.user} holds a GPU with the interactive job {job.id}, busy or not."
        for job in running
        if job.has_gpu and _INTERACTIVE.search(job.name)
    ]


def _repeats(unfinished: list[Job]) -> list[str]:
    # The tasks of an array, such as 12_1 and 12_2, are one submission.
    submissions = {(job.user, job.name, job.id.partition("_")[0]) for job in unfinished}
    counts = Counter((user, name) for user, name, _ in submissions)
    return [
        f"Note: {user} has {count} jobs called {_shown(name)}. Was it submitted again by mistake?"
        for (user, name), count in sorted(counts.items())
        if count > 2
    ]


def _shown(text: str) -> str:
    """A student chooses the name of their job and its log, which could hold a terminal's codes."""
    return printable(text, instead="?")
