"""Arranges the mounts of a new mount namespace. Nothing outside the namespace sees them."""

import errno
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tfhpc.trial.view import kernel
from tfhpc.trial.view.layers import KERNEL_FOLDERS, Layer

SHARED_MEMORY = Path("/dev/shm")


@dataclass(frozen=True)
class Layout:
    """What is special in one view."""

    folder: Path
    """The working folder. The view is refused if the job could not write there as usual."""

    near: list[Path] = field(default_factory=list)
    """Other places that the job is likely to use."""

    real: list[Path] = field(default_factory=list)
    """Folders in which writes are real."""

    replaced: Mapping[Path, Path] = field(default_factory=dict)
    """For some files, the file to show in their place."""


def arrange(layout: Layout, layers: list[Layer], store: Path) -> None:
    """Put the layers on their folders, and make every other mount read-only."""
    # A file system that is mounted later must not appear here, since it would be writable.
    kernel.mount("", "/", flags=kernel.RECURSIVE | kernel.PRIVATE)
    was_writable = os.access(layout.folder, os.W_OK)
    # A layer hides what was at its path, so everything is opened before the first is mounted.
    real = {folder: _handle(folder) for folder in layout.real}
    replacements = {path: _handle(other) for path, other in layout.replaced.items()}
    cover = _handle(store / "cover")
    options = {layer: _overlay_options(layer) for layer in layers}

    writable = set()
    refusals = {}
    for layer in layers:
        try:
            kernel.mount("overlay", layer.folder, "overlay", layer.flags, options[layer])
            writable.add(layer.folder)
        except OSError as error:  # The folder becomes read-only.
            refusals[layer.folder] = error.strerror
    if SHARED_MEMORY.is_dir():
        kernel.mount("tmpfs", SHARED_MEMORY, "tmpfs")
        writable.add(SHARED_MEMORY)
    if any(map(store.is_relative_to, writable - {SHARED_MEMORY})):
        kernel.mount(cover, store, flags=kernel.BIND)  # A layer cannot show its own store.
    for folder, handle in real.items():
        if not folder.exists():
            folder.mkdir(parents=True)
        kernel.mount(handle, folder, flags=kernel.BIND)
        writable.add(folder)
    for path, handle in replacements.items():
        if os.path.exists(path):
            kernel.mount(handle, path, flags=kernel.BIND)
    _make_the_rest_read_only(writable)
    kernel.mount("proc", "/proc", "proc", sum(kernel.FLAGS.values()))

    if was_writable and not os.access(layout.folder, os.W_OK):
        reasons = [why for top, why in refusals.items() if layout.folder.is_relative_to(top)]
        reason = reasons[0] if reasons else "another file system is mounted inside it"
        raise OSError(errno.EROFS, f"{layout.folder} cannot have a throwaway layer ({reason})")


def try_a_layer(store: Path) -> None:
    """Raise OSError unless a layer can be stored there. Not every file system can hold one."""
    layer = Layer(store / "test/folder", store / "test", 0)
    for folder in (layer.folder / "old/inner", layer.changes, layer.work):
        folder.mkdir(parents=True)
    kernel.mount("overlay", layer.folder, "overlay", options=_overlay_options(layer))
    shutil.rmtree(layer.folder / "old")
    (layer.folder / "old").mkdir()  # This needs extended attributes.


def _handle(path: Path) -> str:
    """Return a name for the path that still works when it is hidden, and has no comma or colon."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _overlay_options(layer: Layer) -> str:
    lower, upper, work = map(_handle, (layer.folder, layer.changes, layer.work))
    return f"lowerdir={lower},upperdir={upper},workdir={work},userxattr"


def _make_the_rest_read_only(writable: set[Path]) -> None:
    for path, mount in kernel.mounts().items():
        holds_files = not any(map(path.is_relative_to, KERNEL_FOLDERS))
        if path in writable or not holds_files or not mount.is_writable or mount.kind == "autofs":
            continue
        try:
            flags = kernel.REMOUNT | kernel.BIND | kernel.READ_ONLY | mount.flags
            kernel.mount("", path, flags=flags)
        except OSError:
            # That is harmless only if the job cannot reach the mount either.
            is_reachable = False
            with suppress(OSError):
                is_reachable = os.path.ismount(path) and not os.statvfs(path).f_flag & os.ST_RDONLY
            if is_reachable:
                raise
