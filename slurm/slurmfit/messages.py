"""What slurmfit tells its user."""

import functools
import os
from collections.abc import Iterable, Sequence


class Refused(SystemExit, Exception):
    """The cause and the fix. Uncaught, it ends the program with status 1 and no traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.code = f"slurmfit: {message}"


@functools.cache
def note(text: str) -> None:
    """Say something once, from the first of the job's tasks."""
    if os.getenv("SLURM_PROCID", "0") == "0":
        print(f"Note: {text}", flush=True)


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table that also lines up in a log."""
    lines = [[_cell(value) for value in row] for row in [header, *rows]]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    padded = [map(str.ljust, line, widths) for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def _cell(value: object) -> str:
    one_line = " ".join(str(value).split())
    return one_line.replace("|", r"\|")
