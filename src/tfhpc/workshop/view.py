"""The instructor's view of a class at one moment: its exercises and its jobs."""

import getpass
import time
from dataclasses import dataclass
from pathlib import Path

from tfhpc import lesson, scheduler, sites
from tfhpc.checks import sharing
from tfhpc.errors import UserError
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.workshop import access, class_folder, jobs, progress, status
from tfhpc.workshop.class_folder import Entry
from tfhpc.workshop.progress import Progress
from tfhpc.workshop.status import Queue


@dataclass(frozen=True)
class View:
    """What the terminal and the pages show."""

    title: str
    time: float
    progress: Progress | None  # None without a class folder
    queue: Queue | None  # None if Slurm did not answer
    trouble_with_folder: str = ""
    trouble_with_slurm: str = ""

    def __str__(self) -> str:
        parts = [self.trouble_with_folder]
        if self.queue:
            parts.append(status.without_reservation(self.queue))
        if self.progress:
            parts.append(progress.report(self.progress))
        if self.queue:
            parts.append(status.report(self.queue))
        else:
            parts.append(f"Jobs: {self.trouble_with_slurm}")
        return "\n\n".join(filter(None, parts))


def look(workshop: Workshop, site: sites.Site, only: list[str]) -> View:
    """See the class as it is now, or the users in `only` if there are any."""
    if unknown := [name for name in only if access.user_id(name) is None]:
        raise UserError(f"There is no user called {unknown[0]!r}. Check the names in --users.")
    now = time.time()
    roll = only or [user for user in access.roll(workshop) if user != getpass.getuser()]
    entries: list[Entry] = []
    standing, trouble = None, ""
    if workshop.class_folder:
        entries = class_folder.read(Path(workshop.class_folder))
        entries = [entry for entry in entries if entry.user in only or not only]
        taught = {episode.name for episode in workshop.episodes}
        others = [episode for episode in lesson.episodes() if episode.name not in taught]
        standing = progress.measure(entries, workshop.episodes, others, roll, now)
        trouble = class_folder.trouble(workshop)

    students = standing.everyone if standing else roll
    try:
        found = _jobs(site, students, only, has_folder=bool(workshop.class_folder))
        queue = status.sort_out(found, _active_reservation(site), _reported_causes(entries))
    except UserError as error:  # The exercises are worth seeing even where there is no Slurm.
        return View(workshop.title, now, standing, None, trouble, str(error))
    return View(workshop.title, now, standing, queue, trouble)


def _jobs(
    site: sites.Site, students: list[str], only: list[str], has_folder: bool
) -> list[scheduler.Job]:
    if only:
        return jobs.of_class("", "", only)
    if has_folder and not (students or site.account or site.reservation):
        students = [getpass.getuser()]  # Nobody has joined yet, and the cluster is not the class.
    found = jobs.of_class(site.account, site.reservation, students)
    if not site.reservation:
        return found
    # The instructor's other work may be under the same account.
    viewer = getpass.getuser()
    return [job for job in found if job.user != viewer or job.reservation == site.reservation]


def _active_reservation(site: sites.Site) -> str:
    """Before it begins and after it ends, a job is right not to name it."""
    if site.reservation and scheduler.reservation(site.reservation).get("State") == "ACTIVE":
        return site.reservation
    return ""


def _reported_causes(entries: list[Entry]) -> status.Reported:
    failures = [entry for entry in entries if entry.verdict == sharing.JOB_FAILED]
    return {(entry.user, entry.job): entry.diagnosis for entry in failures}
