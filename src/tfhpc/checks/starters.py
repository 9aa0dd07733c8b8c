"""Telling a wrong answer from one that the learner has not begun.

Some starters are faulty code to repair, and each step of the project begins with the files of
the step before. Run All gets "Not yet" from these, which must not look like a learner in trouble.
"""

import hashlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

CELLS = ".tfhpc-starters"  # at the top of a class's copy: a checksum of each cell as handed out
_STEPS = ".tfhpc-steps"  # in project/: a line "STEP CHECKSUM" for each step as it was finished


def is_project_step(name: str) -> bool:
    """Tell whether a check judges the files in project/, and not an answer in the notebook."""
    return name.startswith("project-")


def listing(cells: Iterable[str]) -> bytes:
    """Return the content of the file CELLS."""
    return "".join(sorted({f"{_of_code(cell)}\n" for cell in cells})).encode()


def note_passed_step(project: Path, name: str) -> None:
    """Remember the project's files as the starter of its next step.

    Only the first pass counts, since by a later one they may hold a try at the next step.
    """
    with suppress(OSError, ValueError):
        if name not in _finished(project):
            _note(project, name)


def note_catch_up(project: Path) -> None:
    """Remember the files from `tfhpc catch-up` as the starter of the project's next step."""
    with suppress(OSError):
        _note(project, "catch-up")


def is_untouched(name: str, top: Path) -> bool:
    """Tell whether an exercise is still as it was given, in the copy at `top`."""
    try:
        if is_project_step(name):
            project = top / "project"
            return _of_project(project) in _finished(project)
        return _of_code(_running_cell()) in (top / CELLS).read_text().split()
    except (OSError, ValueError):
        return False


def _note(project: Path, name: str) -> None:
    with (project / _STEPS).open("a") as file:
        file.write(f"{name} {_of_project(project)}\n")


def _finished(project: Path) -> list[str]:
    """Return the names and the checksums of the finished steps."""
    path = project / _STEPS
    return path.read_text().split() if path.exists() else []


def _running_cell() -> str:
    """Return the code of the notebook's cell, or nothing outside a notebook."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell.history_manager.input_hist_raw[-1] if shell else ""


def _of_code(code: str) -> str:
    """A blank line, or a space at the end of a line, is not an attempt."""
    lines = [line.rstrip() for line in code.splitlines() if line.strip()]
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()


def _of_project(project: Path) -> str:
    programs = sorted([*project.glob("*.py"), *project.glob("*.sbatch")])
    return _of_code("\n".join(path.read_text(errors="replace") for path in programs))
