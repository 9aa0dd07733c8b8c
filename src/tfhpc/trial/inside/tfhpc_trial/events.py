"""Tells the trial what happens in this process, through files in the trial's folder."""

from __future__ import annotations

import contextlib
import json
import linecache
import os
import re
import sys
import time
import traceback
from types import FrameType, TracebackType
from typing import Any

HOOKS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
FOLDER = os.path.join(os.path.dirname(HOOKS), "events")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_OTHER_PEOPLES = re.compile(r"^<|/(site-packages|dist-packages|slurmfit)/|/__autograph_generated")
_TASK = os.getenv("TFHPC_TRIAL_TASK", "")
_STARTED = os.urandom(4).hex()  # Process numbers repeat from one node to the next.


def process() -> str:
    return f"{_STARTED}-{os.getpid()}"


def record(kind: str, name: str = "", **details: Any) -> None:
    """Write an event. One with a `name` replaces this process's last one of that name."""
    event = {"kind": kind, "time": time.time(), "process": process(), "task": _TASK, **details}
    file_name = f"{process()}-{name or os.urandom(4).hex()}.json"
    partial = os.path.join(FOLDER, f".{file_name}")
    with contextlib.suppress(OSError):  # Watching must never stop the program.
        with open(partial, "w", encoding="ascii") as file:
            json.dump(event, file, default=str)
        os.replace(partial, os.path.join(FOLDER, file_name))


def places_in_stack(frame: FrameType | None = None) -> list[dict[str, Any]]:
    """Return the lines of the user's own code that led to a frame, with the innermost last."""
    return _own(list(traceback.walk_stack(frame or sys._getframe()))[::-1])


def places_in_traceback(trace: TracebackType | None) -> list[dict[str, Any]]:
    return _own(list(traceback.walk_tb(trace)))


def is_own(path: str) -> bool:
    return not (path.startswith((HOOKS, _STANDARD_LIBRARY)) or _OTHER_PEOPLES.search(path))


def place(path: str, line: int) -> dict[str, Any]:
    code = linecache.getline(path, line).strip()
    return {"file": os.path.abspath(path), "line": line, "code": code}


def _own(frames: list[tuple[FrameType, int]]) -> list[dict[str, Any]]:
    lines = [(frame.f_code.co_filename, line) for frame, line in frames]
    # Compiled packages give relative names of files that are not there.
    return [place(path, line) for path, line in lines if line and is_own(path) and _exists(path)]


def _exists(path: str) -> bool:
    return os.path.isabs(path) or os.path.exists(path)
