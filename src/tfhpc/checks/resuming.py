"""Checks for the episode on resuming."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfhpc.checks import NotYet, ToDo, attempted, require
from tfhpc.checks._new_process import repeats


class _Killed(BaseException):
    """Stands for kill -9."""


def check_data_position(remaining: Callable[[int, int, int], Any]) -> None:
    def rows(seed: int, epoch: int, step: int) -> list[int]:
        order = remaining(seed, epoch, step)
        attempted(order, hint="return the row numbers.")
        return np.ravel(order).tolist()

    whole = rows(0, 3, 0)
    require(sorted(whole) == list(range(100)), "at step 0, each of the 100 rows must come once.")
    require(whole != sorted(whole), "the rows are not shuffled.")
    require(rows(0, 3, 0) == whole, "asking twice gives two orders, so a restart gets a new one.")
    require(
        repeats(lambda: np.ravel(remaining(0, 3, 0)).tolist()),
        "hash() of a text differs in each process. Seed with the numbers.",
    )
    require(
        rows(0, 4, 0) != whole,
        "with seed 0, every epoch has the same order. default_rng also takes a list of numbers.",
    )
    require(rows(1, 3, 0) != whole, "every seed gives the same order.")
    require(
        rows(1, 2, 0) != whole,
        "seed 1 repeats seed 0's orders an epoch earlier. Give both as a list, not as a sum.",
    )
    require(rows(0, 3, 4) != whole[4:], "that skips 4 rows, but a step is a batch of 10.")
    require(rows(0, 3, 4) == whole[40:], "after 4 steps, only the last 60 rows should be left.")


def check_atomic_save(save_safely: Callable[[Any, Path], None]) -> None:
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "model.keras"
        model = _WatchedModel(path)
        save_safely(model, path)
        if not model.targets:
            raise ToDo("call model.save.")
        require(path.exists(), "nothing arrived under the real name. Rename the finished file.")
        model.content = b"second"
        with _watching(path) as seen:
            save_safely(model, path)
        require(
            model.meanwhile == b"first",
            "the old checkpoint was gone while the new one was being written. Write beside it.",
        )
        require(path.read_bytes() == b"second", "the new checkpoint did not replace the old one.")
        require(
            path.parent in model.targets[-1].parents,
            "write in the checkpoint's own folder: a move from another file system is a copy.",
        )
        require(
            not model.targets[-1].exists(),
            "the temporary file is still there. A copy can be interrupted: use os.replace.",
        )
        require(
            None not in seen,
            "for a moment there was no checkpoint. Leave the old one: os.replace overwrites it.",
        )
        require(
            seen <= {b"first", b"second"},
            "for a moment the checkpoint was incomplete. Do not copy: use os.replace.",
        )
        model.killed = True
        with contextlib.suppress(_Killed):
            save_safely(model, path)
        require(path.read_bytes() == b"second", "an unfinished write replaced the checkpoint.")


@contextlib.contextmanager
def _watching(path: Path) -> Iterator[set[bytes | None]]:
    """Collect what a kill at any call or return would leave in `path`. None stands for no file."""
    seen: set[bytes | None] = set()
    previous = sys.getprofile()
    sys.setprofile(lambda *_: seen.add(path.read_bytes() if path.exists() else None))
    try:
        yield seen
    finally:
        sys.setprofile(previous)


class _WatchedModel:
    """Saves as a Keras model does, and looks at the real checkpoint half-way through."""

    def __init__(self, path: Path) -> None:
        self.path, self.content, self.killed = path, b"first", False
        self.targets: list[Path] = []
        self.meanwhile: bytes | None = None

    @property
    def built(self) -> bool:  # the first thing that keras.saving.save_model asks for
        raise NotYet("this check can only watch model.save. Write the file with that.")

    def save(self, filepath: Path | str, overwrite: bool = True) -> None:
        target = Path(filepath)
        if target.suffix != ".keras":
            raise NotYet("Keras insists on a name that ends in .keras, also for a temporary file.")
        self.targets.append(target)
        target.write_bytes(self.content[:2])
        self.meanwhile = self.path.read_bytes() if self.path.exists() else None
        if self.killed:
            raise _Killed
        target.write_bytes(self.content)
