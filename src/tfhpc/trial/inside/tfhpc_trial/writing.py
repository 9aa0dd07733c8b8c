"""Records the files that a program writes, where they may be overwritten or deleted."""

from __future__ import annotations

import atexit
import itertools
import os
import sys
import time
from contextlib import suppress
from typing import Any

from . import events

MOST_FILES = 200
_replaced: set[str] = set()


def watch() -> None:
    if "SLURM_ARRAY_TASK_ID" in os.environ and hasattr(sys, "addaudithook"):  # from Python 3.8
        sys.addaudithook(_record_replacing)
    atexit.register(_record_scratch_files, time.time())


def _record_replacing(event: str, arguments: Any) -> None:
    """Record each file that is opened in a way that throws away what it held."""
    if event != "open" or len(_replaced) >= MOST_FILES:
        return
    with suppress(Exception):  # An error here would become an error of the program's `open`.
        file, _, flags = arguments
        path = os.fsdecode(file)
        if flags & os.O_TRUNC and path not in _replaced and not path.startswith(events.FOLDER):
            _replaced.add(path)
            events.record(
                "replaced", path=path, folder=os.getcwd(), places=events.places_in_stack()
            )


def _record_scratch_files(began: float) -> None:
    """If the program ran outside the folder of submission, record what it has left there."""
    with suppress(OSError):
        if os.path.samefile(".", os.getenv("SLURM_SUBMIT_DIR", ".")):
            return
        with os.scandir() as entries:
            first = itertools.islice(entries, MOST_FILES)
            new = [one.name for one in first if one.stat().st_mtime > began]
        events.record("scratch", names=sorted(set(new) - {"__pycache__"}))
