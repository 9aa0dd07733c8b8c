"""The morning's checks that need no job to run."""

import datetime
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfhpc import data, lesson, scheduler, sites
from tfhpc.data import weights
from tfhpc.lesson import workshop_file
from tfhpc.lesson.edition import own_files
from tfhpc.lesson.schedule import track_episodes
from tfhpc.workshop.access import first_closed, group_id
from tfhpc.workshop.demand import scripts_of

NOTEBOOKS_NEED = "resnet18"  # and minilm, in Episode 17; the rest serves only the larger jobs


@dataclass(frozen=True)
class Finding:
    passed: bool
    text: str
    is_note: bool = False  # worth knowing, but no reason to stop

    def __str__(self) -> str:
        return f"{'note' if self.is_note else 'ok' if self.passed else 'FAIL':4}  {self.text}"


def reservation_of(site: sites.Site) -> dict[str, str]:
    """What scontrol says of the site's reservation; empty if there is none of that name."""
    return scheduler.reservation(site.reservation)


def reservation(site: sites.Site, minutes: int) -> Iterator[Finding]:
    details, name = reservation_of(site), f"Reservation {site.reservation}"
    if not details:
        yield Finding(False, f"{name} does not exist, or is over. See: scontrol show reservation")
        return
    end = datetime.datetime.fromisoformat(details["EndTime"])
    short = minutes - (end - datetime.datetime.now()) // datetime.timedelta(minutes=1)
    if details["State"] != "ACTIVE":
        yield Finding(False, f"{name} does not begin until {details['StartTime']}.")
    elif short > 0:
        yield Finding(False, f"{name} ends at {end}, {short} minutes too soon. Ask to extend it.")
    else:
        yield Finding(True, f"{name} is active until {end}.")
    admitted = {key: details.get(key, "(null)") for key in ("Users", "Groups", "Accounts")}
    who = ", ".join(
        f"{key.lower()} {names}" for key, names in admitted.items() if names != "(null)"
    )
    one_user = re.fullmatch(r"\w[^,]*", admitted["Users"])
    if one_user and not scheduler.is_practice():  # a practice cluster has only one user
        yield Finding(False, f"{name} admits only {who}. Ask to have the students added.")
    else:
        yield Finding(True, f"{name} admits {who}.")


def partitions(site: sites.Site) -> Iterator[Finding]:
    """sbatch accepts jobs for a partition that is down, and never starts them."""
    states, default = scheduler.partition_states()
    used = ",".join(job.partition or default for job in site.jobs())
    for name in filter(None, dict.fromkeys(used.split(","))):
        state = states.get(name, f"unknown here. There are: {', '.join(states)}")
        yield Finding(state == "up", f"Partition {name} is {state}.")


def requests(site: sites.Site, track: str, minutes: int, copy: Path) -> Iterator[Finding]:
    """Asks the scheduler about every script of the track, and about a day's Jupyter."""
    names = dict.fromkeys(name for e in track_episodes(track) for name in scripts_of(e))
    refusals: dict[str, list[str]] = {}
    for name in names:
        if refusal := scheduler.refusal(f"slurm/{name}.sbatch", cwd=copy):
            refusals.setdefault(refusal, []).append(name)
    for refusal, scripts in refusals.items():
        yield Finding(False, f"Slurm refuses {', '.join(scripts)}: {refusal}")
    if not refusals:
        under = f" under the account {site.account}" if site.account else ""
        yield Finding(True, f"Slurm accepts the track's {len(names)} job scripts{under}.")

    session = f"a Jupyter job of {minutes} minutes"
    options = sites.jupyter_options(site, minutes)
    if 0 < site.job().max_minutes < minutes:
        yield Finding(False, f"The profile's max_minutes is too short for {session}.")
    elif refusal := scheduler.refusal(*options, "--wrap=true", cwd=copy):
        yield Finding(False, f"Slurm refuses {session}: {refusal}")
    else:
        yield Finding(True, f"Slurm accepts {session}.")


def files(site: sites.Site, track: str, group_name: str | None) -> Iterator[Finding]:
    """Everything that the track reads must be staged, and open to the students."""
    group, workshop = group_id(group_name), workshop_file.load(track)
    if site.data:
        os.environ["TFHPC_DATA"] = _expanded(site.data)
    text = "".join(e.path.read_text(encoding="utf-8") for e in track_episodes(track))
    asked = {word for line in re.findall(r"tfhpc fetch ([\w -]+)", text) for word in line.split()}
    staged = {name: data.staged_path(name) for name in data.NAMES if name in asked}
    staged |= {name: data.folder() / name for name in weights.NAMES if name in asked}
    if missing := [name for name, path in staged.items() if not path.exists()]:
        optional = not {NOTEBOOKS_NEED, "minilm"} & set(missing)
        fix = f"tfhpc fetch {' '.join(missing)}"
        needs = "Some optional jobs need" if optional else "The notebooks need"
        yield Finding(optional, f"{needs} files that {data.folder()} lacks. Run: {fix}", optional)

    lesson_folders = [lesson.ROOT / name for name in ("slurm", "episodes", "sites", "recorded")]
    needed = {
        "environment": [Path(sys.prefix), Path(sys.executable), Path(sysconfig.get_path("stdlib"))],
        "lesson": [Path(lesson.__file__).parent, *lesson_folders],
        "workshop's own files": _own_paths(workshop, site),
        "data and weights": [path for path in staged.values() if path.exists()],
        "container image": [Path(_expanded(site.image))] if site.image else [],
    }
    readers = f"The group {group_name}" if group_name else "Other users"
    for what, paths in needed.items():
        if absent := [path for path in paths if not path.exists()]:
            yield Finding(False, f"Part of the {what} is missing: there is no {absent[0]}")
        elif closed := next(filter(None, (first_closed(path, group) for path in paths)), None):
            hint = "" if group_name else " If the students share a group, give it as --group."
            yield Finding(False, f"{readers} cannot read the {what}: {closed} is closed.{hint}")
        elif paths:
            yield Finding(True, f"{readers} can read the {what}.")


def _own_paths(workshop: workshop_file.Workshop, site: sites.Site) -> list[Path]:
    """What a student's `tfhpc start` reads outside the lesson."""
    own = [workshop.path.parent / name for name in own_files(workshop)]
    profile = [Path(site.reference)] if os.path.isabs(site.reference) else []
    return [] if workshop.is_track else [workshop.path, *profile, *own]


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))
