"""The letter to a cluster's administrators. Its wording is in letter.txt.in."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tfhpc import scheduler, templates
from tfhpc.lesson.schedule import time_of_day, timetable
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.sites import Site
from tfhpc.sites.resources import JUPYTER_CORES, JUPYTER_GB, adjusted
from tfhpc.workshop.demand import demands

MARGIN = 60  # minutes reserved before the class, for the check, and after it, for the last jobs
_WIDTH = 88


@dataclass(frozen=True)
class _GpuNeeds:
    """The most that any of the workshop's GPU jobs asks for."""

    cores: int  # for each GPU
    gigabytes: int  # for each GPU
    minutes: int
    each: int  # GPUs that one student holds at a time
    widest: scheduler.Request  # the job with the most nodes


def request(workshop: Workshop, site: Site) -> str:
    """Write the letter, as plain text."""
    jupyter = adjusted(scheduler.Request(cpus_per_task=JUPYTER_CORES), site.job())
    text = templates.render(
        Path(__file__).with_name("letter.txt.in"),
        workshop=workshop,
        site=site,
        accounts=list(dict.fromkeys(job.account for job in site.jobs() if job.account)),
        times=_times(workshop),
        gpus=_gpu_needs(workshop, site),
        gpu_job=site.job(gpus=1),
        jupyter={
            "cores": jupyter.cpus_per_task,
            "is_raised": jupyter.cpus_per_task > JUPYTER_CORES,
            "gigabytes": JUPYTER_GB,
            "gpus": jupyter.gpus_per_node,
        },
    )
    paragraphs = [_wrapped(paragraph) for paragraph in text.split("\n\n")]
    ending = "\n".join(["Thank you.", *workshop.contacts])
    return "\n\n".join([*paragraphs, ending])


def _wrapped(paragraph: str) -> str:
    indent = "   " if re.match(r"\d\.", paragraph) else ""
    one_line = " ".join(paragraph.split())
    return textwrap.fill(one_line, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _times(workshop: Workshop) -> list[str]:
    """Give the date and the hours to reserve, for each day."""
    days = timetable(workshop)
    times = []
    for index, slots in enumerate(days):
        if workshop.dates:
            date = f"{workshop.dates[index]:%A %Y-%m-%d}"
        else:
            date = f"DATE {index + 1}" if len(days) > 1 else "DATE"
        start = time_of_day(slots[0].start - MARGIN)
        end = time_of_day(slots[-1].end + MARGIN)
        times.append(f"{date}, {start}-{end}")
    return times


def _gpu_needs(workshop: Workshop, site: Site) -> _GpuNeeds | None:
    needs = [need for _, need in demands(workshop.episodes, site)]
    if not needs:
        return None
    requests = [need.request for need in needs]
    cores = [one.cpus_per_task * one.tasks_per_node // one.gpus_per_node for one in requests]
    gigabytes = [one.megabytes // 1024 // one.gpus_per_node for one in requests]
    possible = [need for need in needs if need.gpus <= workshop.gpus]
    widest = max(possible, key=lambda need: (need.request.nodes, need.gpus), default=needs[0])
    return _GpuNeeds(
        cores=max(1, *cores),
        gigabytes=max(1, *gigabytes),
        minutes=max(one.minutes for one in requests),
        each=max((need.gpus for need in possible), default=workshop.gpus),
        widest=widest.request,
    )
