"""`tfhpc start --fresh NAME`: finding the file that is meant, and putting the old one aside."""

import itertools
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from tfhpc.errors import UserError
from tfhpc.workbook.arrangement import MORE


def find(wanted: str, names: Iterable[str]) -> str:
    """Return the file meant by 02, 02-keras, train.sbatch, reference/glossary or a whole path."""
    typed = PurePosixPath(wanted.zfill(2) if wanted.isdigit() else wanted).as_posix().lower()
    everything = list(names)
    # A short name means a notebook or a job script before it means anything else.
    usual = [name for name in everything if Path(name).parent.name in ("notebooks", MORE, "slurm")]

    matches: list[str] = []
    rules = (_is_whole_path, _is_end_of_path, _is_start_of_name)
    for rule, candidates in itertools.product(rules, (usual, everything)):
        matches = [name for name in candidates if rule(typed, name.lower())]
        if matches:
            break
    if len(matches) == 1:
        return matches[0]

    choices = matches or [name for name in usual if name.endswith(".ipynb")]
    shown = ", ".join(Path(name).name if name in usual else name for name in choices)
    raise UserError(f"--fresh {wanted} must name exactly one file, such as one of: {shown}.")


def set_aside(path: Path) -> Path:
    """Rename NAME.SUFFIX to NAME-old1.SUFFIX, or to the next number that is free."""
    names = (path.with_stem(f"{path.stem}-old{number}") for number in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _is_whole_path(typed: str, name: str) -> bool:
    return f"/{typed}".endswith(f"/{name}")


def _is_end_of_path(typed: str, name: str) -> bool:
    path = PurePosixPath("/", name)
    return str(path).endswith(f"/{typed}") or str(path.with_suffix("")).endswith(f"/{typed}")


def _is_start_of_name(typed: str, name: str) -> bool:
    start = PurePosixPath(typed).name
    return PurePosixPath(name).name.startswith(start.zfill(2) if start.isdigit() else start)
