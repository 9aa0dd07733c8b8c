"""Which files are the workbook's own, as opposed to those that a user has put beside them.

scripts/wheel_hook.py runs this file before anything is installed, so it imports only the standard
library.
"""

import subprocess
from pathlib import Path

NAME = ".workbook-files"
"""The list that an archive or a wheel carries, since neither has git's."""


def read(root: Path) -> set[str] | None:
    """Return the paths that git tracks, or else those that came with `root`, or else None.

    Raises OSError if `root` is a clone that git cannot read.
    """
    if (root / ".git").exists():
        git = subprocess.run(["git", "ls-files", "-z"], cwd=root, capture_output=True, text=True)
        if git.returncode:
            raise OSError(git.stderr.strip())
        tracked = set(git.stdout.split("\0")) - {""}
        if "_toc.yml" in tracked:  # and not a new repository, to which nothing has been added
            return tracked
    if (root / NAME).exists():
        return set((root / NAME).read_text(encoding="utf-8").splitlines())
    return None


def content(names: set[str]) -> bytes:
    """Return the list as it is stored."""
    return "".join(f"{name}\n" for name in sorted(names)).encode()
