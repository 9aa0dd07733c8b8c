"""Notices a program that prints an error and carries on, or that prints a loss of NaN."""

from __future__ import annotations

import linecache
import re
import sys
from contextlib import suppress
from typing import Any

from . import events, inspection, program

_NAN_LOSS = re.compile(r"\bloss\W{1,4}(?:tf\.Tensor\(|tensor\()?nan\b", re.IGNORECASE)
_CATCHES_EVERYTHING = re.compile(r"except\s*(:|(Base)?Exception\b)")
MOST_ERRORS = 20


def watch() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            stream.write = _Watcher(stream.write).write  # type: ignore[method-assign]


class _Watcher:
    def __init__(self, write: Any) -> None:
        self._write = write
        self._line = ""  # `print` writes each of its arguments apart
        self._last_error = 0
        self._errors = 0

    def write(self, text: str) -> int:
        written = self._write(text)
        with suppress(Exception):
            self._look_for_nan(text)
            self._look_for_an_error()
        return written

    def _look_for_nan(self, text: str) -> None:
        line = self._line + text
        if "\n" in text and _NAN_LOSS.search(line):
            inspection.report_loss("loss", float("nan"))
        self._line = line.rpartition("\n")[2][-200:]

    def _look_for_an_error(self) -> None:
        _, error, trace = sys.exc_info()
        if not isinstance(error, Exception) or isinstance(error, ImportError) or trace is None:
            return
        if id(error) == self._last_error or self._errors >= MOST_ERRORS:
            return
        path = trace.tb_frame.f_code.co_filename
        if events.is_own(path) and _is_in_a_handler_of_everything(path, trace.tb_frame.f_lineno):
            self._last_error = id(error)
            self._errors += 1
            program.record_error("printed-error", error)


def _is_in_a_handler_of_everything(path: str, line: int) -> bool:
    """A program that names the error that it catches has expected it."""
    lines = [text.strip() for text in linecache.getlines(path)[:line]]
    handlers = [text for text in lines if re.match(r"except\b", text)]
    return bool(handlers and _CATCHES_EVERYTHING.match(handlers[-1]))
