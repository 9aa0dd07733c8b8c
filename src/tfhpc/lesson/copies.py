"""Copying the lesson's files: into a learner's folder, the site, an archive or a trial job.

A copy is made in up to three steps: `read` the files, fill them in `for_site`, and `write` them.
"""

import sys
from pathlib import Path

from tfhpc import sites
from tfhpc.paths import ROOT

Files = dict[str, bytes]
"""The content of each file, by its path from the top folder, such as "slurm/train.sbatch"."""

# scripts/wheel_hook.py reads this list too, so a wheel and the site's archive hold the same files.
_SHIPPED = Path(__file__).with_name("shipped.txt")
_ADDED_BY_TOOLS = ("__pycache__", "_lesson")


def read(*names: str, root: Path = ROOT) -> Files:
    """Read the named files and folders of `root`.

    Hidden files are left out, and so is what Python or a wheel has added. A name that does not
    exist gives no files.
    """
    files = {}
    for name in names:
        for path in sorted([root / name, *(root / name).rglob("*")]):
            relative = path.relative_to(root)
            if path.is_file() and not any(map(_is_left_out, relative.parts)):
                files[relative.as_posix()] = path.read_bytes()
    return files


def shipped(root: Path = ROOT) -> Files:
    """Read the whole lesson, as a wheel carries it."""
    return read(*_SHIPPED.read_text(encoding="utf-8").split(), root=root)


def for_site(files: Files, site: sites.Site) -> Files:
    """Return the same files, with each job script filled in for a cluster."""
    filled = dict(files)
    for name, content in files.items():
        if name.endswith(".sbatch"):
            filled[name] = sites.fill(content.decode(), site).encode()
    return filled


def write(files: Files, folder: Path) -> None:
    """Write the files under `folder`, replacing any that are there.

    They do not take the modes of the originals, because a shared installation is read-only.
    """
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if is_executable(content):
            make_executable(path)


def is_executable(content: bytes) -> bool:
    """Tell from its first line whether a file is a script, since `Files` holds no modes."""
    return content.startswith(b"#!")


def make_executable(path: Path) -> None:
    """Let everyone who may read the file run it too."""
    mode = path.stat().st_mode
    may_read = mode & 0o444
    path.chmod(mode | may_read >> 2)


def trial_copy(folder: Path, site: sites.Site, also: tuple[str, ...] = ()) -> Path:
    """Make a throwaway copy to submit jobs from, with no kernel and no saved settings."""
    write(for_site(read("slurm", "containers", *also), site), folder)
    (folder / ".venv").symlink_to(sys.prefix)
    return folder


def _is_left_out(part: str) -> bool:
    return part.startswith(".") or part in _ADDED_BY_TOOLS
