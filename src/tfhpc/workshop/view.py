"""The instructor's view of a class: its exercises, and then its jobs."""

import getpass
import time
from pathlib import Path

from tfhpc import lesson, sites
from tfhpc.errors import UserError
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.workshop import access, class_folder, jobs, progress, status


def view(workshop: Workshop, site: sites.Site, only: list[str]) -> str:
    """Describe the class as it is now, or the users in `only` if there are any."""
    roll = only or [user for user in access.roll(workshop) if user != getpass.getuser()]
    # An account or a reservation finds the class's jobs, even those of a student not on the roll.
    is_found_by_slurm = bool(site.account or site.reservation)
    users = only if is_found_by_slurm else roll
    if not workshop.class_folder:
        return _jobs(site, users)

    entries = class_folder.read(Path(workshop.class_folder))
    if only:
        entries = [entry for entry in entries if entry.user in only]
    if not (users or is_found_by_slurm):
        users = sorted({entry.user for entry in entries}) or [getpass.getuser()]
    taught = {episode.name for episode in workshop.episodes}
    others = [episode for episode in lesson.episodes() if episode.name not in taught]

    parts = []
    if trouble := class_folder.trouble(workshop):
        parts.append(trouble)
    parts.append(progress.report(entries, workshop.episodes + others, roll, time.time()))
    try:
        parts.append(_jobs(site, users))
    except UserError as error:  # The exercises are worth seeing even where there is no Slurm.
        parts.append(f"Jobs: {error}")
    return "\n\n".join(parts)


def _jobs(site: sites.Site, users: list[str]) -> str:
    return status.report(jobs.of_class(site.account, site.reservation, ",".join(users)))
