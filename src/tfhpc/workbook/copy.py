"""A learner's copy of the workbook: where it is, what it remembers, and which files it gets."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock

from tfhpc import sites
from tfhpc.checks import starters
from tfhpc.errors import UserError, refuse_newer
from tfhpc.files import write
from tfhpc.lesson import copies
from tfhpc.lesson.edition import edition
from tfhpc.lesson.exercises import CHECK_CALL
from tfhpc.lesson.notebooks import learner_notebooks, to_text
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.workbook.arrangement import MORE, arrange
from tfhpc.workbook.kernel import KERNELSPEC

FORMAT = 3
RECORD = ".tfhpc.json"
_FOLDERS = ("slurm", "figures", "recorded", "containers", "checks")


@dataclass
class Record:
    """What a copy was made with. Formats 1 and 2 have fewer of these keys."""

    format: int = FORMAT  # of the file that was read
    site: str = "generic"
    account: str | None = None  # None leaves the choice to the profile.
    reservation: str | None = None
    files: dict[str, str] = field(default_factory=dict)  # each one's checksum, as handed out
    workshop: str = ""
    class_folder: str | None = None  # where checks leave their verdicts
    shares: bool = True  # unless the learner has declined
    environment: str = ""  # where we last pointed .venv
    reservations_written: list[str] = field(default_factory=list)  # into the job scripts


def top_of(folder: Path) -> Path:
    """Return the copy or clone that `folder` is a part of, as notebooks/ is, or else `folder`."""
    if (folder / RECORD).exists():
        return folder
    for part in (folder, *folder.parents):
        is_top = (part.parent / RECORD).exists() or (part.parent / "_toc.yml").exists()
        if is_top and part.name in ("notebooks", MORE, "runs", *_FOLDERS):
            return part.parent
    return folder


def lock(top: Path) -> FileLock:
    """Make two updates of one copy take turns, as when two Jupyter sessions start together."""
    top.mkdir(parents=True, exist_ok=True)
    return FileLock(top / ".tfhpc.lock")


def read_record(top: Path) -> Record:
    path = top / RECORD
    if not path.exists():
        return Record()
    try:
        stored = json.loads(path.read_bytes())
        refuse_newer(top, stored["format"], FORMAT)
        return Record(**stored)
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(
            f"{path} is damaged. Delete it and run tfhpc start again, with your --site, "
            "--account and --reservation. Your own changes will be kept."
        ) from error


def save_record(top: Path, record: Record) -> None:
    stored = asdict(record) | {"format": FORMAT}
    write(top / RECORD, json.dumps(stored, indent=1).encode())


def material(site: sites.Site, workshop: Workshop | None = None) -> copies.Files:
    """Return every file of a new copy."""
    with edition(workshop) as root:
        notebooks = learner_notebooks(site, root)
        others = copies.for_site(copies.read(*_FOLDERS, root=root), site)
    if workshop:
        notebooks = arrange(notebooks, workshop)
    files = {}
    for path, notebook in notebooks.items():
        notebook.metadata.kernelspec = KERNELSPEC
        files[path.as_posix()] = to_text(notebook).encode()
    if workshop and workshop.class_folder:
        cells = [cell for notebook in notebooks.values() for cell in notebook.cells]
        code = [cell.source for cell in cells if cell.cell_type == "code"]
        files[starters.CELLS] = starters.listing(filter(CHECK_CALL.search, code))
    return files | others
