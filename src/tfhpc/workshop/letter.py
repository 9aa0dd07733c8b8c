"""The message to a cluster's administrators."""

import datetime
import re
import textwrap

from tfhpc.lesson import workshop_file
from tfhpc.lesson.schedule import time_of_day, timetable
from tfhpc.sites import Site
from tfhpc.sites.resources import JUPYTER_CORES, JUPYTER_GB, granted, minutes_of
from tfhpc.sites.scripts import directives, gpus_asked
from tfhpc.workshop.demand import Class, demands, script_path

MARGIN = 60  # minutes reserved before the class, for the check, and after it, for the last jobs


def request(
    group: Class, site: Site, start: int | None = None, date: datetime.date | None = None
) -> str:
    """`start` and `date`, which is the first day's, overrule the workshop's own."""
    workshop = workshop_file.load(group.track)
    accounts = [name for name in dict.fromkeys(job.account for job in site.jobs()) if name]
    account = f"the Slurm account {' and '.join(accounts)}" if accounts else "one Slurm account"
    named = f" called {workshop.reservation}" if workshop.reservation else ""
    hardware, limits = _gpus(group, site)
    items = [
        f"Logins for {group.students} students a week before, with one more for me to rehearse "
        f"as a student, all in {account} and in one Unix group. I will send the list. "
        "Please add my own login to both.",
        f"A reservation{named} for that account on {_times(workshop, start, date)}, holding "
        f"{hardware}{_jupyter(group, site)}.",
        f"{limits}Jupyter jobs last all day and submit the other jobs, so sbatch must work on "
        "compute nodes.",
        "A folder of 20 GB that I can write and the group can read on every node, and that is not "
        "purged, for one shared Python environment and the data. The jobs need no internet."
        + " Compute nodes must be able to write in one subfolder."
        * bool(workshop.class_folder),
        "If you run Open OnDemand: access to its Jupyter app for the group, with fields for the "
        "account and the reservation. I can also supply an app of our own.",
        "The NVIDIA driver's version on those nodes, any maintenance in that week, and whom to "
        "call on the day.",
    ]
    listed = [
        textwrap.fill(item, 88, initial_indent=f"{number}. ", subsequent_indent="   ")
        for number, item in enumerate(items, 1)
    ]
    what = f"a {workshop.path.stem}" if workshop.is_track else f"“{workshop.title}”, a"
    cluster = "the cluster" if site.name == "generic" else site.title
    return "\n\n".join(
        [
            f"Subject: Reservation for a TensorFlow workshop ({group.students} students, "
            f"{group.gpus} GPUs)",
            textwrap.fill(
                f"I am teaching {what} workshop on {cluster}. Students work in Jupyter on "
                "CPUs, and send short batch jobs to the GPUs. Could you set up the following?",
                88,
            ),
            "\n".join(listed),
            "\n".join(["Thank you.", *workshop.contacts]),
        ]
    )


def _times(workshop: workshop_file.Workshop, start: int | None, first: datetime.date | None) -> str:
    days, times = timetable(workshop.reference, start), []
    dates = [first + datetime.timedelta(n) for n in range(len(days))] if first else workshop.dates
    for number, slots in enumerate(days):
        unknown = f"DATE {number + 1}" if len(days) > 1 else "DATE"
        hours = f"{time_of_day(slots[0].start - MARGIN)}-{time_of_day(slots[-1].end + MARGIN)}"
        times.append(f"{f'{dates[number]:%A %Y-%m-%d}' if dates else unknown}, {hours}")
    return " and ".join(times)


def _gpus(group: Class, site: Site) -> tuple[str, str]:
    """What to reserve, and each student's limits."""
    needs = demands(workshop_file.load(group.track).episodes, site)
    if not needs:
        return "", ""
    cores = memory = longest = 1
    for episode, need in needs:
        text = script_path(need.script, episode).read_text(encoding="utf-8")
        given = granted(directives(text), site.job(gpus_asked(text), need.nodes))
        per_node = need.gpus // need.nodes
        gigabytes = re.fullmatch(r"(\d+)G", given.get("mem", ""))
        cores = max(cores, int(given.get("cpus-per-task", 1)) // per_node)
        memory = max(memory, int(gigabytes[1]) // per_node if gigabytes else 0)
        longest = max(longest, minutes_of(given.get("time", "0")))
    possible = [need for _, need in needs if need.gpus <= group.gpus]
    each = max((need.gpus for need in possible), default=group.gpus)
    layout = ""
    if each > 1:
        widest = max(possible, key=lambda need: (need.nodes, need.gpus), default=needs[0][1])
        nodes = f"each of {widest.nodes} nodes" if widest.nodes > 1 else "one node"
        layout = f", at least {widest.gpus // widest.nodes} on {nodes}"
    job = site.job(1)
    cards = f"{group.gpus} {job.gpu_type + ' ' if job.gpu_type else ''}GPUs"
    where = f" in the partition {job.partition}" if job.partition else ""
    return (
        f"(a) {cards}{where}{layout}, whole cards and not MIG slices, with {cores} cores and "
        f"{memory} GB of memory for each, and (b) ",
        f"For each student, a limit of {each} GPU{'s' * (each > 1)} at a time. GPU jobs ask for "
        f"at most {longest} minutes, and should end in about {group.job_minutes}. ",
    )


def _jupyter(group: Class, site: Site) -> str:
    job = site.job()
    cores = int(granted({"cpus-per-task": str(JUPYTER_CORES)}, job)["cpus-per-task"])
    why = f" ({cores} is the smallest allocation)" if cores > JUPYTER_CORES else ""
    cards = f"{group.students * job.min_gpus} more GPUs" if job.min_gpus else "no GPU"
    return (
        f"{group.students * cores} more cores{why} and {group.students * JUPYTER_GB} GB, "
        f"with {cards}, for Jupyter"
    )
