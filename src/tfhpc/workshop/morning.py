"""The morning's go or no-go, from first point to last."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tfhpc import files, sites
from tfhpc.lesson import schedule
from tfhpc.lesson.edition import own_files
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.sites.trial import trial_copy
from tfhpc.workshop import check, class_folder, nodes
from tfhpc.workshop.access import first_closed, group_id
from tfhpc.workshop.check import Finding


def findings(
    workshop: Workshop,
    site: sites.Site,
    group: str | None,
    hours: int | None,
    only: str | None,
    wait: int,
) -> Iterator[Finding]:
    """The test jobs' folder stays if something failed and it holds their logs."""
    # Here and not in /tmp, which compute nodes do not share.
    folder = Path(tempfile.mkdtemp(prefix="workshop-check-", dir=Path.cwd()))
    failed = False
    try:
        for finding in _in_order(workshop, site, group, hours, only, wait, folder):
            failed |= not finding.passed
            yield finding
    finally:
        if not (failed and any(folder.glob("*.out"))):
            shutil.rmtree(folder)


def _in_order(
    workshop: Workshop,
    site: sites.Site,
    group: str | None,
    hours: int | None,
    only: str | None,
    wait: int,
    folder: Path,
) -> Iterator[Finding]:
    track, copy = workshop.reference, trial_copy(folder, site)
    for name, content in own_files(workshop).items():
        if name.endswith(".sbatch"):
            content = sites.fill(content.decode(), site).encode()
        files.write(copy / name, content)
    longest = max(day[-1].end - day[0].start for day in schedule.timetable(track))
    minutes = hours * 60 if hours else longest
    yield from (Finding(True, note, is_note=True) for note in schedule.cautions(track))
    yield from check.files(site, track, group)
    yield from _class_folder(workshop, group)
    yield from check.partitions(site)
    if site.reservation:
        yield from check.reservation(site, minutes)
        if check.reservation_of(site).get("State") != "ACTIVE":
            return  # every job would be refused, or wait, for this one reason
    elif workshop.reservation:
        note = f"The reservation {workshop.reservation} is checked on the workshop's dates."
        yield Finding(True, note, is_note=True)
    yield from check.requests(site, track, minutes, copy)
    yield from nodes.try_each(site, only, copy, wait)


def _class_folder(workshop: Workshop, group: str | None) -> Iterator[Finding]:
    if not workshop.class_folder:
        return
    folder = Path(workshop.class_folder)
    problem = class_folder.trouble(folder)
    if not problem and (closed := first_closed(folder, group_id(group))) != folder.resolve():
        problem = f"Students cannot reach the class folder: {closed} is closed."
    yield Finding(not problem, problem or f"Checks can leave their verdicts in {folder}.")
