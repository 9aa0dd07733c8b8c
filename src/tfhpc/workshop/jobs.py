"""Finding the jobs of a class."""

import getpass
from collections.abc import Collection

from tfhpc import scheduler
from tfhpc.errors import UserError
from tfhpc.scheduler import UNFINISHED, Job
from tfhpc.workshop.access import user_id


def of_class(account: str, reservation: str, students: Collection[str] = ()) -> list[Job]:
    """List the jobs under the class's account or in its reservation, and its students' others.

    With nothing to go by, list every job that the scheduler remembers.
    """
    if not (account or reservation or students):
        return scheduler.listed()  # The database would give the whole cluster's day.
    found = []
    if account:
        found += of_today(f"--account={account}")
    if reservation:
        found += _in_reservation(reservation, has_older=not account)
        if not (students or account):
            students = _admitted_by_name(reservation)
        students = {*students, *(job.user for job in found if job.reservation == reservation)}
        students = set(students) - {getpass.getuser()}
    # A student who forgot the reservation or the account is found only by name.
    if names := sorted(name for name in students if user_id(name) is not None):
        found += of_today(f"--user={','.join(names)}")
    return list({job.id: job for job in found}.values())


def of_today(*filters: str) -> list[Job]:
    """List the scheduler's jobs, and the day's older ones if there is an accounting database."""
    return _with_older(scheduler.listed(*filters), _of_the_last_hours(*filters))


def _in_reservation(name: str, has_older: bool) -> list[Job]:
    """To find the older ones takes the whole cluster's day, as sacct cannot select by this name."""
    older = _of_the_last_hours() if has_older else []
    older = [job for job in older if job.reservation == name]
    return _with_older(scheduler.listed(f"--reservation={name}"), older)


def _admitted_by_name(reservation: str) -> list[str]:
    return scheduler.reservation(reservation).get("Users", "").split(",")


def _with_older(jobs: list[Job], older: list[Job]) -> list[Job]:
    known = {job.id for job in jobs}
    return jobs + [job for job in older if job.id not in known and job.state not in UNFINISHED]


def _of_the_last_hours(*filters: str) -> list[Job]:
    options = ["--allusers", "--allocations", "--starttime=now-12hours"]
    try:
        return scheduler.accounted(*options, *filters)
    except UserError:  # This cluster has no database.
        return []
