"""A learner's research project: the folder project/ of their copy, where they write train.py."""

import itertools
import sys
import tempfile
from functools import cache
from pathlib import Path

from tfhpc import sites
from tfhpc.checks import sharing, starters
from tfhpc.data import climates, staging
from tfhpc.errors import UserError
from tfhpc.lesson import copies, project_steps, workshop_file
from tfhpc.paths import ROOT
from tfhpc.workbook import copy

NAME = "project"
RECORDED = "recorded/project"


def folder() -> Path:
    """Return your project's folder, which has a link to the data.

    A notebook that is not in a learner's copy, such as a solution, gets a temporary folder.
    """
    here = Path.cwd()
    if here.name != "solutions" and (top := find_copy(here)):
        return prepare(top)
    return prepare(_temporary_copy())


def catch_up(episode: str | int, project: Path | None = None) -> None:
    """Make the project what it is after an episode. Your own version is kept beside it."""
    project = project or folder()
    number = _episode_number(episode)
    files = project_steps.after_episode(number, _site_of(project.parent))
    replaced = [name for name, content in files.items() if _differs(project / name, content)]
    if replaced:
        kept = _keep_own_version(project)
        print(f"Your own version is kept in {kept.name}/, beside {NAME}/.")
    for name in replaced:
        (project / name).unlink()  # If it is a link, the file that it points to stays as it is.
    copies.write(files, project)
    if sharing.class_folder(project.parent):
        starters.note_catch_up(project)
    written = ", ".join(files) or "the data, and no program yet"
    print(f"{NAME}/ is as it is after Episode {int(number)}. It has {written}.")


def add(name: str) -> None:
    """Put one finished file, such as report.py, into the project, unless you have your own."""
    project = folder()
    files = project_steps.after_episode(project_steps.STEPS[-1], _site_of(project.parent))
    if name not in files:
        raise UserError(f"The project has no file called {name}. It has: {', '.join(files)}.")
    if not (project / name).exists():
        copies.write({name: files[name]}, project)


def add_recorded_jobs(step: str) -> None:
    """Give a solution, which has no Slurm, the logs and results of a step's recorded jobs."""
    project = folder()
    if project.parent != _temporary_copy():
        raise UserError("Recorded jobs are for the solutions. Submit your own with sbatch.")
    copies.write(copies.read(".", root=ROOT / RECORDED / step), project)


def find_copy(start: Path) -> Path | None:
    """Return the learner's copy that a folder is in, if it is in one."""
    return next((top for top in (start, *start.parents) if (top / copy.RECORD).exists()), None)


def prepare(top: Path) -> Path:
    """Make project/ in a copy, with links to what its jobs need. Nothing of theirs is replaced."""
    project = top / NAME
    project.mkdir(exist_ok=True)
    links = {"data": climates.folder(), "weights": staging.folder()}
    # A job script's set-up lines look for one of these in the folder that it is submitted from.
    links |= {name: Path("..", name) for name in (".venv", "containers") if (top / name).exists()}
    if not _site_of(top).image:
        links.pop("containers", None)
    for name, target in links.items():
        link = project / name
        if link.is_symlink() and not link.exists():  # The environment has moved.
            link.unlink()
        if not link.exists():
            link.symlink_to(target)
    return project


@cache
def _temporary_copy() -> Path:
    top = Path(tempfile.mkdtemp(prefix="tfhpc-"))
    (top / ".venv").symlink_to(sys.prefix)
    return top


def _site_of(top: Path) -> sites.Site:
    record = copy.read_record(top)
    load = workshop_file.load(record.workshop).cluster if record.workshop else sites.load
    return load(record.site, record.account, record.reservation)


def _episode_number(episode: str | int) -> str:
    """Read 7, 07 or 07-callbacks as "07"."""
    digits = str(episode).strip().partition("-")[0]
    if not (digits.isascii() and digits.isdecimal() and 1 <= int(digits) <= 18):
        raise UserError(f"There is no Episode {episode}. Give a number from 1 to 18.")
    return f"{int(digits):02}"


def _differs(path: Path, content: bytes) -> bool:
    return path.exists() and path.read_bytes() != content


def _keep_own_version(project: Path) -> Path:
    """Copy the project's own files to project-mine-N. Its runs and logs stay where they are."""
    names = (project.with_name(f"{NAME}-mine-{number}") for number in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    kept.mkdir()
    for path in project.iterdir():
        if path.is_file() and path.suffix in (".py", ".sbatch", ".md"):
            copies.write({path.name: path.read_bytes()}, kept)
        elif path.is_symlink():
            (kept / path.name).symlink_to(path.readlink())
    return kept
