"""Files that survive a kill (Episode 8)."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .messages import Refused


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yield a name to write to, then rename: `path` is always the old file or the whole new one."""
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")  # Keras goes by the ending
    try:
        partial.touch(mode)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file)  # on the disk, not only in this node's memory
        partial.replace(path)
    except OSError as error:
        fix = "Check your quota and the folder, then run the same command again."
        raise Refused(f"Cannot write {path}: {error.strerror or error}. {fix}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a text file in one step."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def remove_partial_files(folder: Path) -> None:
    """Delete what a job left in a run's folder if it was killed inside `replacing`."""
    for path in [*folder.glob(".partial-*"), *folder.glob("fit-*/.partial-*")]:
        path.unlink(missing_ok=True)


def checksum(content: bytes) -> str:
    """A short text that changes if any bit of the content does."""
    return hashlib.sha256(content).hexdigest()[:16]


def require_format(record: dict[str, Any], newest: int, path: Path) -> None:
    """Refuse a file that a newer program wrote."""
    if record["format"] > newest:
        raise Refused(
            f"{path} has format {record['format']}, and this program reads up to {newest}. "
            "Open it with the newer program that wrote it."
        )
