"""The program that a task trains with. Every row of the task runs one copy of its code."""

import re
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from textwrap import shorten

from .. import files, folders, jobs, sources
from ..messages import Refused
from .records import Record
from .table import Settings

WATCH_SECONDS = 1.0


class Pruned(Exception):
    """The program was stopped on purpose, because its scores were poor."""


class Program:
    """A program as it was when the task first started, whatever has been edited since."""

    def __init__(self, path: str, out: Path, task: int) -> None:
        self.path = path
        self._out = out
        self._folder = out / ".programs" / f"job-{jobs.number()}-task-{task}"
        self._copy = self._copy_from_before_a_requeue()
        self._is_warned = False
        if self._copy:
            print(f"This task was requeued, so it runs the code that it began with: {self._copy}")
            self._code = sources.read_copy(self._copy)
        else:
            try:
                self._code = sources.read(path)
            except OSError as error:
                raise Refused(f"Cannot read {path}: {error.strerror}. Give --program.") from error
        self.version = self._code.version

    @property
    def command(self) -> list[str]:
        words = sources.replay_arguments(self._copy, self.path) if self._copy else [self.path]
        return [sys.executable, "-u", *words]

    def keep_a_copy(self) -> None:
        """Copy the code to the sweep's folder, and run that copy from now on."""
        self._copy = self._copy or sources.keep(self._code, self._folder)
        files.write_text(self._folder / "restarts", str(jobs.restarts()))

    def record(self, row: Settings, shared: Settings) -> Record:
        """Return what to write in sweep.json for a row that this program runs."""
        meaning = self._code.meaning
        checksums = {name: files.checksum(code.encode()) for name, code in meaning.items()}
        copy = str(self._copy.relative_to(self._out)) if self._copy else None
        return Record(row, shared, self.version, checksums, copy)

    def train(
        self, words: list[str], folder: Path, should_prune: Callable[[], bool] = lambda: False
    ) -> bool:
        """Run one row. Return False if it stopped unfinished, and raise Refused if it failed.

        `should_prune` is asked every second. If it says so, the program is stopped.
        """
        if self._is_warned:
            return False
        command = [*self.command, *words, f"--out={folder}"]
        is_pruned = False
        with (
            subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as child,
            ThreadPoolExecutor(1) as background,
        ):
            self._pass_signals_to(child)
            errors = background.submit(_show_errors, child)
            while not wait([errors], WATCH_SECONDS).done:
                if not is_pruned and should_prune():
                    is_pruned = True
                    child.terminate()
        exception, last_line = errors.result()

        status = child.returncode
        if is_pruned and (status != 0 or not folders.is_finished(folder)):
            raise Pruned
        if status == jobs.STOPPED or (self._is_warned and status < 0):
            return False
        if folders.is_finished(folder):
            return True
        if status == 0:
            raise Refused("no result.json, although it ended well")
        raise Refused(shorten(exception or f"status {status}: {last_line}", 240))

    def _copy_from_before_a_requeue(self) -> Path | None:
        copies = sources.copies(self._folder)
        restarts_then = self._folder / "restarts"
        if copies and restarts_then.exists() and int(restarts_then.read_text()) < jobs.restarts():
            return copies[-1]
        return None

    def _pass_signals_to(self, child: subprocess.Popen[str]) -> None:
        def pass_on(number: int, _frame: object) -> None:
            self._is_warned = True
            # Ctrl-C has reached the child too, and a second one would stop it from saving.
            child.send_signal(signal.SIGTERM if number == signal.SIGINT else number)

        for number in jobs.SIGNALS:
            signal.signal(number, pass_on)


def _show_errors(child: subprocess.Popen[str]) -> tuple[str, str]:
    """Copy the child's standard error to ours, and return its last exception and its last line."""
    exception = last_line = ""
    for line in child.stderr or []:
        print(line, end="", file=sys.stderr, flush=True)
        last_line = line.strip() or last_line
        if match := re.match(r"(?:\w+\.)*(\w*(?:Error|Exception)\b.*)", line):
            exception = match[1]
    return exception, last_line
