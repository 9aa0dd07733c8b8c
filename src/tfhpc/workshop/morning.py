"""The morning's check, from its first point to its last."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfhpc import scheduler, sites
from tfhpc.lesson import copies, schedule
from tfhpc.lesson.edition import own_files
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.workshop import check, nodes
from tfhpc.workshop.outcome import Outcome


@dataclass(frozen=True)
class Options:
    """What the instructor can choose on the command line."""

    group: str | None  # the students' Unix group
    hours: int | None  # needed from now; by default, the workshop's longest day
    nodes: str | None  # the only GPU nodes to test
    wait: int  # minutes for the test jobs


def outcomes(workshop: Workshop, site: sites.Site, options: Options) -> Iterator[Outcome]:
    """Run every check. The folder of the test jobs stays if one failed and it holds their logs."""
    # The folder is made here, because compute nodes do not share our /tmp.
    copy = Path(tempfile.mkdtemp(prefix="workshop-check-", dir=Path.cwd()))
    has_failed = False
    try:
        copies.trial_copy(copy, site)
        copies.write(copies.for_site(own_files(workshop), site), copy)
        for outcome in _in_order(workshop, site, options, copy):
            has_failed = has_failed or outcome.has_failed
            yield outcome
    finally:
        if not (has_failed and any(copy.glob("*.out"))):
            shutil.rmtree(copy)


def _in_order(
    workshop: Workshop, site: sites.Site, options: Options, copy: Path
) -> Iterator[Outcome]:
    longest_day = max(day[-1].end - day[0].start for day in schedule.timetable(workshop))
    minutes = options.hours * 60 if options.hours else longest_day
    for caution in schedule.cautions(workshop):
        yield Outcome("note", caution)
    if problem := schedule.dates_have_passed(workshop):
        yield Outcome("FAIL", problem)
    yield from check.files(site, workshop, options.group)
    if workshop.class_folder:
        yield check.verdicts(workshop, options.group)
    yield from check.partitions(site)
    if site.reservation:
        yield from check.reservation(site.reservation, minutes)
        if scheduler.reservation(site.reservation).get("State") != "ACTIVE":
            return  # Every job would be refused, or would wait, for this one reason.
    elif workshop.reservation:
        name = workshop.reservation
        yield Outcome("note", f"The reservation {name} is checked on the workshop's dates.")
    yield from check.job_scripts(site, workshop, copy)
    yield check.jupyter_job(site, minutes, copy)
    yield from nodes.try_each(site, options.nodes, copy, options.wait)
