"""Finding the jobs of a class."""

from tfhpc import scheduler
from tfhpc.errors import UserError
from tfhpc.scheduler import UNFINISHED, Job


def of_class(account: str, reservation: str, users: str) -> list[Job]:
    """List the scheduler's jobs, and the day's older ones if there is an accounting database.

    An empty argument selects nothing out. `users` has commas between the names.
    """
    filters = []
    if account:
        filters.append(f"--account={account}")
    if users:
        filters.append(f"--user={users}")
    if reservation:
        jobs = scheduler.listed(*filters, f"--reservation={reservation}")
    else:
        jobs = scheduler.listed(*filters)
    if not (filters or reservation):
        return jobs  # The database would give the whole cluster's day.

    known = {job.id for job in jobs}
    for job in _of_the_last_hours(filters):
        in_reservation = reservation in ("", job.reservation)  # sacct cannot select by it.
        if in_reservation and job.id not in known and job.state not in UNFINISHED:
            jobs.append(job)
    return jobs


def _of_the_last_hours(filters: list[str]) -> list[Job]:
    options = ["--allusers", "--allocations", "--starttime=now-12hours"]
    try:
        return scheduler.accounted(*options, *filters)
    except UserError:  # This cluster has no database.
        return []
