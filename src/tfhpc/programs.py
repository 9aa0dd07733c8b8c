"""Which of the lesson's files some code depends on, so that its stored output can go stale."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfhpc import behaviour
from tfhpc.paths import ROOT


def used_by(code: str, root: Path = ROOT) -> set[Path]:
    """Return the programs and records that the code names or imports, and what those use."""
    used: set[Path] = set()
    unread = [*_named(code, root), *_imported(code, root)]
    while unread:
        path = unread.pop()
        if path in used:
            continue
        used.add(path)
        if path.suffix == ".py":
            unread += _imported(behaviour.code(path), root)
        elif path.suffix == ".sbatch":
            unread += _named(behaviour.code(path), root)
    return used


def behind_result(code: str, root: Path = ROOT) -> set[Path]:
    """Return what a long recorded run depends on.

    slurmfit is left out, because it only sets up and saves for those runs.
    """
    return {path for path in used_by(code, root) if "slurmfit" not in path.parts}


def behind_transcript(recipe: str, root: Path = ROOT) -> set[Path]:
    """Return the job scripts that a recipe submits, and the programs beside them."""
    return {path for path in used_by(recipe, root) if path.parent == root / "slurm"}


def checksums(paths: Iterable[Path], root: Path = ROOT) -> dict[str, str]:
    """Return the checksum of what each file does, by the file's name in the lesson."""
    return {path.relative_to(root).as_posix(): behaviour.checksum(path) for path in sorted(paths)}


def changed(recorded: dict[str, str], root: Path = ROOT) -> list[str]:
    """Return the names of the files that are gone, or that no longer do what was recorded."""
    paths = [root / name for name in recorded]
    present = checksums(filter(Path.is_file, paths), root)
    return [name for name, checksum in recorded.items() if present.get(name) != checksum]


def _named(code: str, root: Path) -> list[Path]:
    """Return the programs, scripts and records whose file names appear in the code."""
    names = set(re.findall(r"[\w-]+\.\w+", code))
    patterns = ("slurm/*.*", "slurm/*/*.sh", "recorded/**/*.*")
    found = [path for pattern in patterns for path in root.glob(pattern) if path.name in names]
    return [path for path in found if not _is_of_another_step(path.relative_to(root), code)]


def _is_of_another_step(path: Path, code: str) -> bool:
    """Every run has a result.json, so a recorded job counts only for code that names its step."""
    if path.parts[:2] != ("recorded", "project"):
        return False
    step = path.parts[2]
    return f"recorded/project/{step}" not in code and f'add_recorded_jobs("{step}")' not in code


def _imported(code: str, root: Path) -> Iterator[Path]:
    """Yield the files of slurm/ that the code imports. A package counts as a whole."""
    for name in re.findall(r"(?m)^ *(?:from|import) (\w+)", code):
        yield from root.glob(f"slurm/{name}.py")
        yield from root.glob(f"slurm/{name}/**/*.py")
