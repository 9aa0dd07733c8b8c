"""The name that was probably meant, where one is mistyped."""

import difflib
import os
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

_LONE_LETTER = r"(?<![A-Za-z])[A-Za-z](?![A-Za-z])"
_MOST_NAMES = 2000  # a folder of data may hold millions


def nearest(name: str, names: Iterable[str]) -> str:
    """Return the one name that differs only by a slip of typing, or "" if that is not clear."""
    close = []
    for other in set(names):
        if other.lower() == name.lower():
            return other if other != name else ""
        # fold2.csv is no slip for fold3.csv, and x_test.npy is none for y_test.npy.
        is_numbered_alike = re.sub(r"\d+", "0", other) == re.sub(r"\d+", "0", name)
        is_lettered_alike = re.sub(_LONE_LETTER, "a", other) == re.sub(_LONE_LETTER, "a", name)
        if is_numbered_alike or is_lettered_alike:
            continue
        if _slips(name.lower(), other.lower()) <= _allowed_slips(name):
            close.append(other)
    return close[0] if len(close) == 1 else ""


def _allowed_slips(name: str) -> int:
    """Two letters that change places count as two slips."""
    return 2 if len(name.partition(".")[0] or name) >= 3 else 1


def _slips(one: str, other: str) -> int:
    """Count the letters that are in only one of the two."""
    if abs(len(one) - len(other)) > 2:
        return len(one) + len(other)
    blocks = difflib.SequenceMatcher(None, one, other).get_matching_blocks()
    return len(one) + len(other) - 2 * sum(block.size for block in blocks)


def names_in(folder: Path | str) -> list[str]:
    try:
        with os.scandir(folder) as found:
            return [entry.name for entry in islice(found, _MOST_NAMES)]
    except (OSError, ValueError):
        return []


def is_missing(path: Path) -> bool:
    """Say whether a path surely does not exist. One that we may not look at could."""
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, ValueError):
        pass
    return False


def first_missing(path: Path) -> Path:
    """Return the shortest beginning of a missing path that is missing too."""
    return next((part for part in reversed(path.parents) if is_missing(part)), path)


def nearest_path(written: str, folder: Path) -> str:
    """Return the path that exists once one name in it is corrected, or else ""."""
    parts = written.split("/")
    for index, part in enumerate(parts):
        parent = folder / "/".join([*parts[:index], ""])
        if part and is_missing(parent / part):
            meant = nearest(part, names_in(parent))
            corrected = "/".join([*parts[:index], meant, *parts[index + 1 :]])
            return corrected if meant and os.path.exists(folder / corrected) else ""
    return ""


def folder_that_has(written: str, folder: Path) -> Path | None:
    """Return a folder just above or below this one, from which a relative path leads somewhere."""
    if os.path.isabs(written):
        return None
    below = sorted(name for name in names_in(folder) if not name.startswith("."))
    near = [*folder.parents[:2], *(folder / name for name in below[:200])]
    return next((other for other in near if os.path.exists(other / written)), None)
