"""Which of the lesson's files some code depends on, so that its stored output can go stale."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tfhpc.paths import ROOT


def used_by(code: str, root: Path = ROOT) -> set[Path]:
    """The programs and records that the code names or imports, and what those run or import."""
    candidates = [
        *root.glob("slurm/*.*"),
        *root.glob("slurm/*/*.sh"),
        *root.glob("recorded/**/*.*"),
    ]
    used: set[Path] = set()
    unread = [(code, True)]
    while unread:
        text, runs_files = unread.pop()
        named = set(re.findall(r"[\w-]+\.\w+", text)) if runs_files else set()
        found = [path for path in candidates if path.name in named]
        for path in {*found, *_imported(text, root / "slurm")} - used:
            used.add(path)
            if path.suffix in (".py", ".sbatch"):
                unread.append((path.read_text(encoding="utf-8"), path.suffix == ".sbatch"))
    return used


def behind_result(code: str, root: Path = ROOT) -> set[Path]:
    """Without slurmfit, which only sets up and saves for the long runs that are recorded."""
    return {path for path in used_by(code, root) if "slurmfit" not in path.parts}


def behind_transcript(recipe: str, root: Path = ROOT) -> set[Path]:
    """The job scripts that a recipe submits, and the programs beside them."""
    return {path for path in used_by(recipe, root) if path.parent == root / "slurm"}


def checksums(paths: Iterable[Path], root: Path = ROOT) -> dict[str, str]:
    return {
        path.relative_to(root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        for path in sorted(paths)
    }


def changed(recorded: dict[str, str], root: Path = ROOT) -> list[str]:
    present = checksums((root / name for name in recorded if (root / name).is_file()), root)
    return [name for name, checksum in recorded.items() if present.get(name) != checksum]


def _imported(code: str, folder: Path) -> Iterator[Path]:
    """The files of `folder` that the code imports. A package counts whole."""
    for name in re.findall(r"(?m)^ *(?:from|import) (\w+)", code):
        yield from folder.glob(f"{name}.py")
        yield from folder.glob(f"{name}/**/*.py")
