"""Listing the files in a user's folder, and keeping account of all that is left out.

This module imports only the standard library, because tfhpc.data.listing loads it on its own.
"""

import fnmatch
import os
import re
from collections.abc import Iterator
from pathlib import Path

LEFTOVERS = (
    ".*",  # hidden files, such as .DS_Store and .ipynb_checkpoints
    "__pycache__",
    "lost+found",
    # macOS
    "__MACOSX",
    "Icon\r",
    "Network Trash Folder",
    "Temporary Items",
    # Windows
    "Thumbs.db",
    "ehthumbs.db",
    "desktop.ini",
    "*Zone.Identifier",
    "$RECYCLE.BIN",
    "RECYCLER",
    "System Volume Information",
    "FOUND.[0-9][0-9][0-9]",
    # File servers
    "@eaDir",
    "@__thumb",
    "@tmp",
    "@Recycle",
    "@Recently-Snapshot",
    "#recycle",
    "#snapshot",
    "~snapshot",
)
_LEFTOVER = re.compile("|".join(fnmatch.translate(name) for name in LEFTOVERS), re.IGNORECASE)


class Listing:
    """Walks folders, and remembers what it passed over."""

    def __init__(self) -> None:
        self.skipped: dict[str, str] = {}  # the reason for each path
        self.leftovers: set[str] = set()

    def children(self, folder: str) -> list[str]:
        """Return what is directly inside a folder, in the same order on every file system."""
        found = []
        for name in sorted(os.listdir(folder)):
            path = os.path.join(folder, name)
            if _LEFTOVER.match(name):
                self.leftovers.add(path)
            else:
                found.append(path)
        return found

    def subfolders(self, folder: str) -> list[str]:
        return [path for path in self.children(folder) if os.path.isdir(path)]

    def files(self, path: str, above: tuple[str, ...] = ()) -> Iterator[str]:
        """Yield `path` if it is a file, or else every file below it.

        Links are followed, except those that lead back to one of the real paths in `above`.
        """
        try:
            # Unlike os.path.isfile, Path.is_file raises when a file server fails.
            if Path(path).is_file():
                yield path
            elif not Path(path).is_dir():
                self.skipped[path] = "a broken link, or not an ordinary file"
            elif os.path.realpath(path) in above:
                self.skipped[path] = "a link to a folder above it"
            else:
                parents = (*above, os.path.realpath(path))
                for child in self.children(path):
                    yield from self.files(child, parents)
        except PermissionError as error:
            self.skipped[path] = str(error.strerror)
