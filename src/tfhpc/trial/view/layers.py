"""Chooses the folders that get a writable layer, and prepares each layer."""

import os
import shutil
import stat
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tfhpc.trial.view.kernel import Mount

# These hold devices, sockets and the kernel's own files, which do not work through a layer.
KERNEL_FOLDERS = (Path("/dev"), Path("/proc"), Path("/sys"))
NEVER_LAYERED = (*KERNEL_FOLDERS, Path("/run"))
MANY = 200  # entries, from which a folder is taken for a data set, or for other users' homes
SEARCH_SECONDS, MOST_SEARCHED = 5, 5000
COPIED_BYTES = 2**30


@dataclass(frozen=True)
class Layer:
    folder: Path  # the real one
    store: Path
    flags: int

    @property
    def changes(self) -> Path:
        return self.store / "changes"

    @property
    def work(self) -> Path:
        """The kernel's own scratch space."""
        return self.store / "work"


def search(starts: Iterable[Path]) -> list[Path]:
    """Return `starts`, and whatever near them is reached by a link or is not the user's own.

    Looking at a folder also makes an automounter mount it, which cannot happen inside the view.
    """
    deadline = time.monotonic() + SEARCH_SECONDS
    never = tuple(f"{folder}/" for folder in NEVER_LAYERED)
    found = list(dict.fromkeys(os.path.realpath(path) for path in starts))
    waiting = deque(found)
    seen = set(found)
    while waiting and len(seen) < MOST_SEARCHED and time.monotonic() < deadline:
        folder = waiting.popleft()
        if folder == "/" or f"{folder}/".startswith(never) or not os.access(folder, os.W_OK):
            continue
        for entry in _entries_worth_searching(folder):
            path = os.path.realpath(entry) if entry.is_symlink() else entry.path
            if path not in seen:
                seen.add(path)
                waiting.append(path)
                if entry.is_symlink() or _is_foreign(path):
                    found.append(path)
    return [Path(path) for path in found]


def _entries_worth_searching(folder: str) -> list[os.DirEntry[str]]:
    entries = []
    with suppress(OSError), os.scandir(folder) as listing:
        for entry in islice(listing, 10 * MANY):
            if entry.name in ("pyvenv.cfg", "conda-meta"):
                return []
            if not entry.name.startswith("."):
                entries.append(entry)
    if len(entries) > MANY:  # These are data, or the logs of old jobs.
        return [entry for entry in entries if entry.is_dir(follow_symlinks=False)][:MANY]
    return entries


def choose(mounts: Mapping[Path, Mount], near: list[Path], store: Path) -> list[Layer]:
    """Return a layer for each of the largest folders that have no other mount inside them.

    The kernel lets a user put a layer on no other kind of folder.
    """
    holding_mounts = {parent for path in mounts for parent in path.parents}
    wanted = {folder for path in near for folder in (path, *path.parents)}
    wanted |= holding_mounts | mounts.keys()

    def below(folder: Path, mount: Mount) -> Iterator[tuple[Path, Mount]]:
        mount = mounts.get(folder, mount)
        if folder in NEVER_LAYERED:
            return
        if folder not in holding_mounts:
            if mount.is_writable and mount.kind != "autofs":
                yield folder, mount
            return
        children = []
        with suppress(OSError):
            children = list(folder.iterdir())
        if len(children) > MANY or mount.kind == "autofs":
            children = []
        for child in sorted({*children, *(path for path in wanted if path.parent == folder)}):
            if child != folder and os.path.isdir(child) and not os.path.islink(child):
                yield from below(child, mount)

    root = Path("/")
    chosen = below(root, mounts.get(root, Mount(root, "", True, 0)))
    return [
        Layer(folder, store / str(number), mount.flags)
        for number, (folder, mount) in enumerate(chosen)
    ]


def prepare(layers: list[Layer], near: list[Path]) -> None:
    """Make the layers' folders, and put in them what the kernel would refuse to copy there.

    Before something is changed, the kernel copies it and the folders above it into the layer. In a
    user namespace it refuses if the owner or the group is not the user's own. That is usual in a
    project's shared folder, such as /project/lab/alice.
    """
    by_folder = {layer.folder: layer for layer in layers}
    originals = {}
    for layer in layers:
        layer.changes.mkdir(parents=True)
        layer.work.mkdir()
        originals[layer.changes] = layer.folder

    room = min(COPIED_BYTES, shutil.disk_usage(layers[0].store).free // 4) if layers else 0
    for path in near:
        top = next((folder for folder in path.parents if folder in by_folder), None)
        if top is None:
            continue
        for original in _foreign_part(path, top):
            copy = by_folder[top].changes / original.relative_to(top)
            if copy in originals:
                continue
            with suppress(OSError):
                if original.is_dir():
                    copy.mkdir()
                elif original.is_file() and original.stat().st_size <= room // 2:
                    room -= original.stat().st_size
                    shutil.copyfile(original, copy)
                else:
                    continue
                originals[copy] = original
    for copy, original in reversed(originals.items()):
        with suppress(OSError):
            _give_same_access(copy, original)


def _foreign_part(path: Path, top: Path) -> list[Path]:
    """Return the way down from `top` to `path`, as far as the last step with another owner."""
    if os.path.isfile(path) and not os.access(path, os.W_OK):
        return []
    way = [step for step in (*reversed(path.parents), path) if top in step.parents]
    while way and not _is_foreign(way[-1]):
        way.pop()
    return way


def _is_foreign(path: str | Path) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return (status.st_uid, status.st_gid) != (os.getuid(), os.getgid())


def _give_same_access(copy: Path, original: Path) -> None:
    """The user owns the copy, and must be allowed only what the original allows them."""
    status = original.stat()
    mode = stat.S_IMODE(status.st_mode) & 0o077
    for access, bit in ((os.R_OK, 0o400), (os.W_OK, 0o200), (os.X_OK, 0o100)):
        if os.access(original, access):
            mode |= bit
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    copy.chmod(mode)
