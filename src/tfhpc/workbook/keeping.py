"""Keeping a learner's own programs running when the modules around them are updated.

A program that they edited was written for the modules of its day, and the lesson's new programs
need the new ones. Both must be run from slurm/. Python imports from the folder where a program
really is, so their program moves to slurm/kept-N/, with the old modules, and leaves a link behind.
"""

import itertools
import os
import shutil
from pathlib import Path

from tfhpc.files import replacing
from tfhpc.lesson import copies
from tfhpc.workbook import needs

# What `import slurmfit` offers keeps working, so a program that uses only that gets its fixes.
_STABLE = "slurm/slurmfit/__init__.py"
# The image reader of copies in formats 1 and 2 needs parts of tfhpc that are gone, because they
# could put one patient on both sides of a split. A kept folder gets the new reader in its place.
_OLD_READER = "slurm/pictures/image_files.py"
_NEW_READER = ("slurm/pictures/", "slurm/slurmfit/text.py")
_README = """\
`tfhpc start` made this folder when it updated modules that your own programs import.
Your programs are here, with those modules as they were. A link in `slurm/` stands for each
program, so edit it and submit it as before.

These programs import from this folder only. To change a module for them, or to add one, do it
here. They do not get the lesson's later corrections: for those, run
`tfhpc start ~/workbook --fresh NAME.py`, and make your change again in the new file.
"""


def is_in_kept_folder(name: str) -> bool:
    return name.startswith("slurm/kept-")


def has_been_kept(top: Path, name: str) -> bool:
    """Say whether this is the link to a program that is in a kept folder."""
    path = top / name
    return path.is_symlink() and path.resolve().parent.match("slurm/kept-*")


def keep(
    top: Path, staying: set[str], untouched: set[str], changing: set[str], new: copies.Files
) -> list[str]:
    """Move each program that imports a `changing` file, and return their names.

    `staying` holds the files that the update will leave as they are, and `untouched` those that
    are still as the lesson handed them out. `new` is what the update brings.
    """
    programs, edited_modules = [], set()
    for name in sorted(staying):
        if Path(name).parent != Path("slurm") or not name.endswith(".py"):
            continue
        if (top / name).is_symlink():  # It has been kept already, or it belongs elsewhere.
            continue
        modules = _all_imported(top, name)
        if modules & changing:
            programs.append(name)
            edited_modules |= {module for module in modules - untouched if _can_move(top, module)}
    if not programs:
        return []

    moving = {*programs, *edited_modules}
    contents = {name: (top / name).read_bytes() for name in untouched if name.startswith("slurm/")}
    if (top / _OLD_READER).exists():
        contents |= {name: new[name] for name in new if name.startswith(_NEW_READER)}
    folder = _make_folder(top, contents, moving)
    for name in sorted(moving):
        _replace_with_link(top / name, folder / name.removeprefix("slurm/"))
    return programs


def needs_the_old_reader(top: Path, program: str) -> bool:
    """Say whether a program imports the old image reader itself, and so cannot run any more."""
    return _OLD_READER in needs.imported(top, program)


def _all_imported(top: Path, program: str) -> set[str]:
    """Return what the program imports, directly or through other modules."""
    found: set[str] = set()
    unread = [program]
    while unread:
        new = needs.imported(top, unread.pop()) - found - {_STABLE}
        found |= new
        unread += new
    return found


def _can_move(top: Path, name: str) -> bool:
    """Say whether a file is really in slurm/, and not reached through a link."""
    return name.startswith("slurm/") and (top / name).resolve() == top.resolve() / name


def _make_folder(top: Path, lesson_files: copies.Files, theirs: set[str]) -> Path:
    """Make a kept folder of these files, with a link to everything else that is beside them."""
    slurm = top / "slurm"
    numbered = (slurm / f"kept-{number}" for number in itertools.count(1))
    folder = next(path for path in numbered if not path.exists())
    contents = {
        name.removeprefix("slurm/"): content
        for name, content in lesson_files.items()
        if not name.endswith(".sbatch")
    }
    contents["README.md"] = _README.encode()
    with replacing(folder) as partial:
        copies.write(contents, partial)
        for name in theirs:
            path = partial / name.removeprefix("slurm/")
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(top / name, path)
        for parent in {path.parent.relative_to(partial) for path in partial.rglob("*")}:
            for other in (slurm / parent).glob("*"):
                link = partial / parent / other.name
                if not link.exists() and _may_be_needed(other):
                    link.symlink_to(os.path.relpath(other, folder / parent))
    return folder


def _may_be_needed(path: Path) -> bool:
    return not path.name.startswith((".", "kept-", "__pycache__")) and path.suffix != ".sbatch"


def _replace_with_link(path: Path, target: Path) -> None:
    """Do it in one step, so that an interruption leaves either the file or the link."""
    link = path.with_name(f".{path.name}.link")
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(target, path.parent))
    link.replace(path)
