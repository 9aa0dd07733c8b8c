"""Putting files in place so that a reader sees all of them or none."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from tfhpc.errors import UserError
from tfhpc.files import replacing


def folder() -> Path:
    """Return where data and weights are staged.

    By default that is inside the environment, so that a class which shares one shares both.
    """
    chosen = os.environ.get("TFHPC_DATA")
    return Path(chosen).expanduser() if chosen else Path(sys.prefix, "share", "tfhpc-data")


def require_readable(file: Path) -> Path:
    """Check a file before reading it inside `staged`, which blames any failure on writing."""
    if not os.access(file, os.R_OK):
        raise UserError(f"You cannot read {file}. Ask its owner for access, or for a copy.")
    return file


@contextmanager
def staged(target: Path) -> Iterator[Path | None]:
    """Yield a path to write a file or folder at, and rename it to `target` on success.

    Yields None if `target` exists. Of many processes, one does the work while the rest wait.
    """
    if target.exists():  # before locking, which a read-only folder would refuse
        yield None
        return
    nearest = next(parent for parent in target.parents if parent.exists())
    if not os.access(nearest, os.W_OK):
        raise UserError(
            f"{target.name} is not staged, and you cannot write to {nearest}. Ask its owner to "
            "run this command, or choose a folder of your own with: export TFHPC_DATA=FOLDER"
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(f".{target.name}.lock")):
        if target.exists():
            yield None
            return
        with replacing(target) as partial:
            yield partial
