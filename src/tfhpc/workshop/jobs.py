"""The class's jobs, with their names and logs made safe to print."""

from dataclasses import replace

from tfhpc import scheduler
from tfhpc.errors import UserError
from tfhpc.scheduler import UNFINISHED, WAITING, Job

__all__ = ["UNFINISHED", "WAITING", "Job", "listed", "of_class", "printable"]


def listed(*filters: str) -> list[Job]:
    """Every job that the scheduler remembers, which is for MinJobAge after it ends."""
    return [_safe(job) for job in scheduler.listed(*filters)]


def of_class(account: str, reservation: str, users: str) -> list[Job]:
    """The scheduler's jobs, and the day's older ones if the cluster has an accounting database."""
    chosen = {"account": account, "reservation": reservation, "user": users}
    filters = {key: f"--{key}={value}" for key, value in chosen.items() if value}
    jobs = listed(*filters.values())
    if filters:  # else this would be the whole cluster's day
        filters.pop("reservation", None)  # sacct cannot select by it
        known = {job.id for job in jobs}
        earlier = _accounted(reservation, list(filters.values()))
        jobs += [job for job in earlier if job.id not in known and job.state not in UNFINISHED]
    return jobs


def _accounted(reservation: str, filters: list[str]) -> list[Job]:
    try:
        jobs = scheduler.accounted(
            "--allusers", "--allocations", "--starttime=now-12hours", *filters
        )
    except UserError:  # no database
        return []
    return [_safe(job) for job in jobs if reservation in ("", job.reservation)]


def _safe(job: Job) -> Job:
    return replace(job, name=printable(job.name), log=printable(job.log))


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)
