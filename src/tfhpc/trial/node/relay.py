"""Makes the views of several nodes behave like one shared file system.

Each node has its own layers. Its relay copies what changes in them to the trial's folder, and the
other nodes' relays write that into their own views. A relay runs inside the view, so it cannot
change a real file.
"""

import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tfhpc.trial.folder import TrialFolder
from tfhpc.trial.node import node_name

PAUSE = 0.1
PATIENCE = 60  # seconds
Stamp = tuple[int, int, int]  # a file's type, size and time of change
DELETED: Stamp = (0, 0, 0)


def catch_up(folder: TrialFolder) -> None:
    """Wait until this node's relay has passed on and taken in all that has been written so far."""
    if not folder.read(f"nodes/{node_name()}")["has_relay"]:
        return
    asked = time.time()
    while time.time() < asked + PATIENCE:
        if (folder.read(f"relay/round-{node_name()}") or 0) > asked:
            return
        time.sleep(PAUSE)


class Relay:
    def __init__(self, folder: TrialFolder, working_folder: Path) -> None:
        self._folder = folder
        self._post = folder.path / "relay"
        self._known: dict[Path, Stamp] = {}
        self._sent = 0
        self._taken: set[str] = set()
        self._working_folder = working_folder
        places = ["/tmp", "/var/tmp", os.getenv("TMPDIR"), os.getenv("SLURM_TMPDIR")]
        self._node_folders = [Path(place) for place in places if place]

    def __call__(self, changes: dict[Path, Path]) -> None:
        self._changes = changes
        self._known = dict(self._scan())  # what was put in the layers to prepare them
        while True:
            began = time.time()
            with suppress(OSError):
                self._send()
                self._receive()
                self._folder.write(f"relay/round-{node_name()}", began)
            time.sleep(PAUSE)

    def _is_shared(self, path: Path) -> bool:
        if path.is_relative_to(self._working_folder):
            return True
        return not any(map(path.is_relative_to, self._node_folders))

    def _scan(self) -> Iterator[tuple[Path, Stamp]]:
        for top, changes in self._changes.items():
            for parent, folders, files in os.walk(changes):
                folders[:] = [name for name in folders if name != "__pycache__"]
                for name in (*folders, *files):
                    path = top / Path(parent, name).relative_to(changes)
                    if self._is_shared(path):
                        yield path, _stamp(path)

    def _send(self) -> None:
        now = dict.fromkeys(self._known, DELETED) | dict(self._scan())
        changed = [path for path in sorted(now) if now[path] != self._known.get(path)]
        if not changed:
            return
        self._sent += 1
        name = f"parcel-{self._sent:09}-{node_name()}"
        items = []
        for number, path in enumerate(changed):
            kind = now[path][0]
            item = {"path": str(path), "kind": kind, "content": f"{name}.{number}"}
            with suppress(OSError):  # It may have gone since the scan.
                if kind in (stat.S_IFREG, stat.S_IFLNK):
                    shutil.copy2(path, self._post / f"{name}.{number}", follow_symlinks=False)
                items.append(item)
        self._known = now
        self._taken.add(name)
        self._folder.write(f"relay/{name}", items)

    def _receive(self) -> None:
        for name in sorted({path.stem for path in self._post.glob("parcel-*.json")} - self._taken):
            items = self._folder.read(f"relay/{name}")
            if items is None:
                return
            for item in items:
                with suppress(OSError):
                    self._apply(item)
                self._known[Path(item["path"])] = _stamp(Path(item["path"]))
            self._taken.add(name)

    def _apply(self, item: dict[str, Any]) -> None:
        path = Path(item["path"])
        if item["kind"] == stat.S_IFDIR:
            path.mkdir(parents=True, exist_ok=True)
        elif item["kind"] in (stat.S_IFREG, stat.S_IFLNK):
            partial = path.with_name(f".{path.name}.arriving")
            shutil.copy2(self._post / item["content"], partial, follow_symlinks=False)
            partial.replace(path)
        elif item["kind"] == 0 and path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif item["kind"] == 0:
            path.unlink()


def _stamp(path: Path) -> Stamp:
    try:
        status = path.lstat()
    except OSError:
        return DELETED
    if stat.S_ISDIR(status.st_mode):
        return stat.S_IFDIR, 0, 0
    return stat.S_IFMT(status.st_mode), status.st_size, status.st_mtime_ns
