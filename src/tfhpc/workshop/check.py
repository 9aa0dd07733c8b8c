"""The morning's checks that need no job to run."""

import datetime
import os
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import tfhpc
from tfhpc import data, scheduler, sites
from tfhpc.data import climates
from tfhpc.lesson.edition import own_files
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.paths import ROOT
from tfhpc.workshop import class_folder, staged
from tfhpc.workshop.access import first_closed, group_id
from tfhpc.workshop.demand import scripts_of
from tfhpc.workshop.outcome import Outcome


def files(site: sites.Site, workshop: Workshop, group: str | None) -> Iterator[Outcome]:
    """Check that everything which the workshop reads is staged, and is open to the students."""
    number = group_id(group)
    if site.data:
        os.environ["TFHPC_DATA"] = _expanded(site.data)
    missing = staged.missing(workshop.episodes)
    if missing:
        problem = f"files that {data.folder()} lacks. Run: tfhpc fetch {' '.join(missing)}"
        # Without shared tiles, every student would write 11,000 files into their home folder.
        if any(name in (climates.NAME, *staged.NOTEBOOKS_NEED) for name in missing):
            yield Outcome("FAIL", f"The notebooks need {problem}")
        else:
            yield Outcome("note", f"Some optional jobs need {problem}")

    readers = f"The group {group}" if group else "Other users"
    hint = "" if group else " If the students share a group, give it as --group."
    for what, paths in _read_by_students(workshop, site).items():
        absent = [path for path in paths if not path.exists()]
        if absent:
            yield Outcome("FAIL", f"Part of the {what} is missing: there is no {absent[0]}")
        elif closed := _first_closed_of(paths, number):
            yield Outcome("FAIL", f"{readers} cannot read the {what}: {closed} is closed.{hint}")
        elif paths:
            yield Outcome("ok", f"{readers} can read the {what}.")


def verdicts(workshop: Workshop, group: str | None) -> Outcome:
    """Check that the students' verdicts can reach the class folder."""
    if trouble := class_folder.trouble(workshop):
        return Outcome("FAIL", trouble)
    folder = Path(workshop.class_folder)
    closed = first_closed(folder, group_id(group))
    if closed != folder.resolve():  # The folder itself is meant to be closed to readers.
        return Outcome("FAIL", f"Students cannot reach the class folder: {closed} is closed.")
    return Outcome("ok", f"Checks can leave their verdicts in {folder}.")


def partitions(site: sites.Site) -> Iterator[Outcome]:
    """Check that each partition is up, since sbatch accepts jobs for one that is down."""
    states, default = scheduler.partition_states()
    used = ",".join(job.partition or default for job in site.jobs())
    for name in filter(None, dict.fromkeys(used.split(","))):
        state = states.get(name, f"unknown here. There are: {', '.join(states)}")
        yield Outcome("ok" if state == "up" else "FAIL", f"Partition {name} is {state}.")


def reservation(name: str, minutes: int) -> Iterator[Outcome]:
    """Check that the reservation lasts for that many minutes from now, and admits a class."""
    details = scheduler.reservation(name)
    it = f"Reservation {name}"
    if not details:
        yield Outcome("FAIL", f"{it} does not exist, or is over. See: scontrol show reservation")
        return

    end = datetime.datetime.fromisoformat(details["EndTime"])
    minutes_left = (end - datetime.datetime.now()) // datetime.timedelta(minutes=1)
    if details["State"] != "ACTIVE":
        yield Outcome("FAIL", f"{it} does not begin until {details['StartTime']}.")
    elif minutes_left < minutes:
        short = minutes - minutes_left
        yield Outcome("FAIL", f"{it} ends at {end}, {short} minutes too soon. Ask to extend it.")
    else:
        yield Outcome("ok", f"{it} is active until {end}.")

    admitted = []
    for kind in ("Users", "Groups", "Accounts"):
        if details.get(kind, "(null)") != "(null)":
            admitted.append(f"{kind.lower()} {details[kind]}")
    who = ", ".join(admitted)
    has_one_user = re.fullmatch(r"\w[^,]*", details.get("Users", ""))
    if has_one_user and not scheduler.is_practice():  # A practice cluster has only one user.
        yield Outcome("FAIL", f"{it} admits only {who}. Ask to have the students added.")
    else:
        yield Outcome("ok", f"{it} admits {who}.")


def job_scripts(site: sites.Site, workshop: Workshop, copy: Path) -> Iterator[Outcome]:
    """Ask the scheduler whether it would accept each script of the programme."""
    names = dict.fromkeys(name for episode in workshop.episodes for name in scripts_of(episode))
    refused = defaultdict(list)
    for name in names:
        if refusal := scheduler.refusal(f"slurm/{name}.sbatch", cwd=copy):
            refused[refusal].append(name)
    for refusal, scripts in refused.items():
        yield Outcome("FAIL", f"Slurm refuses {', '.join(scripts)}: {refusal}")
    if not refused:
        under = f" under the account {site.account}" if site.account else ""
        yield Outcome("ok", f"Slurm accepts the track's {len(names)} job scripts{under}.")


def jupyter_job(site: sites.Site, minutes: int, copy: Path) -> Outcome:
    """Ask the scheduler whether it would accept a Jupyter job for the whole class time."""
    job = f"a Jupyter job of {minutes} minutes"
    if 0 < site.job().max_minutes < minutes:
        return Outcome("FAIL", f"The profile's max_minutes is too short for {job}.")
    options = sites.jupyter_options(site, minutes)
    if refusal := scheduler.refusal(*options, "--wrap=true", cwd=copy):
        return Outcome("FAIL", f"Slurm refuses {job}: {refusal}")
    return Outcome("ok", f"Slurm accepts {job}.")


def _read_by_students(workshop: Workshop, site: sites.Site) -> dict[str, list[Path]]:
    lesson_folders = [ROOT / name for name in ("slurm", "episodes", "sites", "recorded")]
    own = []
    if not workshop.is_track:
        own.append(workshop.path)
        if os.path.isabs(site.reference):
            own.append(Path(site.reference))
        own += [workshop.path.parent / name for name in own_files(workshop)]
    data_files = [path for path in staged.needed(workshop.episodes).values() if path.exists()]
    return {
        "environment": [Path(sys.prefix), Path(sys.executable), Path(sysconfig.get_path("stdlib"))],
        "lesson": [Path(tfhpc.__file__).parent, *lesson_folders],
        "workshop's own files": own,
        "data and weights": data_files,
        "container image": [Path(_expanded(site.image))] if site.image else [],
    }


def _first_closed_of(paths: list[Path], group: int | None) -> Path | None:
    for path in paths:
        if closed := first_closed(path, group):
            return closed
    return None


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))
