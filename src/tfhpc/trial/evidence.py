"""All that a trial's nodes have reported, read from its folder."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tfhpc import scheduler
from tfhpc.measure import Allocation, Usage
from tfhpc.measure.usage import Card, Sample
from tfhpc.trial.folder import TrialFolder

Event = dict[str, Any]  # docs/trial.md lists the kinds
LOG_BYTES = 20_000


@dataclass(frozen=True)
class Place:
    file: str
    line: int
    code: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


@dataclass(frozen=True)
class Task:
    """The script itself, or one task of an srun."""

    name: str
    node: str
    step: str
    rank: int
    began: float
    held: Allocation
    usage: Usage
    status: int | None  # None while it runs, or if it was stopped

    @classmethod
    def of(cls, record: dict[str, Any]) -> "Task":
        usage = Usage(**record["usage"])
        usage.cards = [Card(**card) for card in record["usage"]["cards"]]
        usage.samples = [Sample(**sample) for sample in record["usage"]["samples"]]
        fields: dict[str, Any] = record | {"held": Allocation(**record["held"]), "usage": usage}
        return cls(**fields)


@dataclass(frozen=True)
class FailedCommand:
    """A line of the script whose exit status was not 0."""

    line: int
    began: float  # rounded down to a whole second
    ended: float
    status: int
    log_size: int  # when it ended


def source_of(file: str) -> str:
    """Return the text of one of the job's programs, or nothing if only the trial had it."""
    with suppress(OSError), open(file, errors="replace") as source:
        return source.read()
    return ""


class Evidence:
    def __init__(self, folder: TrialFolder, script: str, state: str = "") -> None:
        """`state` is what Slurm says of the job."""
        self.folder = folder
        self.plan = folder.plan()
        self.script = script
        self.state = state
        self.request = scheduler.read_request(script)
        self.began = folder.read("began")
        self.ended = folder.read("ended")
        self.tasks = [Task.of(record) for record in folder.read_all("tasks")]
        self._events = sorted(folder.read_all("events"), key=lambda event: event["time"])
        self._lines = script.rstrip("\n").split("\n")

    def events(self, *kinds: str) -> list[Event]:
        return [event for event in self._events if event["kind"] in kinds]

    @property
    def fits(self) -> list[Event]:
        return [event for event in self.events("training") if event["is_fit"]]

    @property
    def status(self) -> int | None:
        """The script's exit status, or None if it did not reach its end."""
        return self.ended["status"] if self.ended else None

    @property
    def was_stopped(self) -> bool:
        """Whether the trial itself stopped the script."""
        return bool(self.ended) and self.status is None

    @property
    def seconds(self) -> float:
        if self.began and self.ended:
            return self.ended["time"] - self.began["time"]
        return max((task.usage.seconds for task in self.tasks), default=0)

    @cached_property
    def failed_commands(self) -> list[FailedCommand]:
        rows = self._rows("failures", columns=5)
        return [FailedCommand(int(a), b, c, int(d), int(e)) for a, b, c, d, e in rows]

    @cached_property
    def last_line(self) -> Place | None:
        """The line of the script that began last."""
        rows = self._rows("lines", columns=2)
        return self.in_script(int(rows[-1][0])) if rows else None

    def in_script(self, line: int) -> Place:
        """Return a line of the script. A command that goes on over several lines is joined."""
        first = last = max(1, min(line, len(self._lines)))
        while first > 1 and self._lines[first - 2].endswith("\\"):
            first -= 1
        while last < len(self._lines) and self._lines[last - 1].endswith("\\"):
            last += 1
        parts = [text.removesuffix("\\").strip() for text in self._lines[first - 1 : last]]
        return Place(self.plan.script, first, " ".join(parts))

    def directive(self, *names: str) -> Place | None:
        option = scheduler.read_directives(self.script).find(*names)
        return self.in_script(option.line) if option else None

    def places(self, event: Event) -> list[Place]:
        """Return an event's lines of the user's own code, the innermost first."""
        places = [self.place(**place) for place in reversed(event["places"])]
        return list(dict.fromkeys(places))

    def place(self, file: str, line: int, code: str) -> Place:
        if file == str(self.folder.script):  # The job script is itself a Python program.
            return self.in_script(line)
        is_near = file.startswith(os.path.join(os.getcwd(), ""))
        return Place(os.path.relpath(file) if is_near else file, line, code)

    def last_position(self, since: float = 0) -> list[Place]:
        """Return where a Python program was last seen, of those that never came to their end."""
        ended = {event["process"] for event in self.events("ended")}
        seen = [one for one in self.events("position") if one["process"] not in ended]
        return self.places(seen[-1]) if seen and seen[-1]["time"] >= since else []

    def log(self, end: int | None = None) -> str:
        """Return the last part of the log, or of its first `end` bytes, with the script's name."""
        with self.folder.log.open("rb") as file:
            end = file.seek(0, os.SEEK_END) if end is None else end
            start = file.seek(max(0, end - LOG_BYTES))
            text = file.read(end - start).decode(errors="replace")
        return text.replace(str(self.folder.script), self.plan.script)

    def _rows(self, name: str, columns: int) -> list[list[float]]:
        """Read a table that shell.sh writes, without the line that the trial adds to the script."""
        rows = []
        with suppress(OSError):
            for line in (self.folder.path / name).read_text().split("\n")[:-1]:
                with suppress(ValueError):
                    rows.append([float(word) for word in line.split()])
        return [row for row in rows if len(row) == columns and 0 < row[0] <= len(self._lines)]
