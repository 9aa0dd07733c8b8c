"""A run's samples, summary and plot, kept current on disk in case the job is killed."""

import itertools
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tfhpc.measure import plot
from tfhpc.measure.allocation import Allocation
from tfhpc.measure.usage import Sample, Usage
from tfhpc.measure.verdict import Verdict, judge

FORMAT = 1
COLUMNS = ("seconds", "span", "cores_busy", "memory_mib", "read_mib_per_s", "written_mib_per_s")
SCRIPT_SUFFIXES = (".py", ".ipynb", ".sh", ".R", ".jl")
SHORTEST_PAUSE, LONGEST_PAUSE = 10, 600  # seconds between two saves of all three files


class Store:
    """Never raises for a full or unwritable disk: `error` says what the last save ran into."""

    def __init__(self, folder: Path, held: Allocation, command: Sequence[str]) -> None:
        self.folder = folder
        self.held = held
        self.command = program_and_script(command)
        self.arguments_left_out = len(command) - len(self.command)
        self.error: OSError | None = None
        self._stem: Path | None = None
        self._next_save = 0.0

    def path(self, suffix: str) -> Path:
        if self._stem is None:
            self._stem = self._claim_a_name()
        return self._stem.with_suffix(suffix)

    def on_sample(self, usage: Usage, urgent: bool = False) -> None:
        """Append the newest sample. Now and then, write all three files afresh."""
        if urgent or usage.seconds >= self._next_save:
            pause = min(LONGEST_PAUSE, max(SHORTEST_PAUSE, usage.seconds / 3))
            self._next_save = usage.seconds + pause
            self.save(usage, judge(usage, self.held, None), None)
        elif not self.error:
            with suppress(OSError), self.path(".csv").open("a", encoding="utf-8") as file:
                file.write(_csv_line(usage.samples[-1]))

    def save(self, usage: Usage, verdict: Verdict, status: int | None) -> None:
        names = ", ".join(finding.name for finding in verdict.findings)
        title = f"So far: {names}" if status is None else f"Verdict: {names}"
        summary = self._summary(usage, verdict, status)
        try:
            self._write(".csv", _csv_text(usage))
            self._write(".json", json.dumps(summary, indent=2) + "\n")
            self._write(".svg", plot.draw(usage, self.held, title))
            self.error = None
        except OSError as error:
            self.error = error

    def _summary(self, usage: Usage, verdict: Verdict, status: int | None) -> dict[str, Any]:
        totals = asdict(replace(usage, samples=[]))
        del totals["samples"]
        totals["gpu_busy_percent"] = usage.gpu_busy
        return {
            "format": FORMAT,
            "command": self.command,
            "arguments_left_out": self.arguments_left_out,
            "status": status,
            "verdict": [asdict(finding) for finding in verdict.findings],
            "next_request": verdict.request,
            "notes": verdict.notes,
            "allocation": asdict(self.held),
            "usage": totals,
        }

    def _claim_a_name(self) -> Path:
        """Tasks, an array's jobs and restarts may share the folder, so each takes its own name."""
        self.folder.mkdir(parents=True, exist_ok=True)
        name = "usage"
        if self.held.job and "_" in self.held.job:
            name += f"-{self.held.job}"
        if self.held.task is not None:
            name += f"-task{self.held.task}"
        for count in itertools.count(1):
            stem = self.folder / (name if count == 1 else f"{name}-{count}")
            if stem.with_suffix(".json").exists() or stem.with_suffix(".svg").exists():
                continue
            with suppress(FileExistsError):  # of two runs that try at once, one succeeds
                stem.with_suffix(".csv").touch(exist_ok=False)
                break
        return stem

    def _write(self, suffix: str, text: str) -> None:
        partial = self.path(".partial")
        try:
            partial.write_text(text, encoding="utf-8")
            os.replace(partial, self.path(suffix))
        finally:
            partial.unlink(missing_ok=True)


def program_and_script(command: Sequence[str]) -> list[str]:
    """Return the words of a command that are known to be no secret.

    Any argument may be a password or a token, whatever it looks like. So only two words are kept:
    the program, and the first argument that is a script on the disk.
    """
    for argument in command[1:]:
        if argument.endswith(SCRIPT_SUFFIXES) and os.path.isfile(argument):
            return [command[0], argument]
    return [command[0]]


def _csv_text(usage: Usage) -> str:
    header = [
        *COLUMNS,
        *(f"gpu_{card.name}_percent" for card in usage.cards),
        *(f"gpu_{card.name}_mib" for card in usage.cards),
    ]
    return ",".join(header) + "\n" + "".join(_csv_line(sample) for sample in usage.samples)


def _csv_line(sample: Sample) -> str:
    values = [getattr(sample, column) for column in COLUMNS]
    values += [*sample.gpu_percent, *sample.gpu_memory_mib]
    return ",".join("" if value is None else f"{value:.2f}" for value in values) + "\n"
