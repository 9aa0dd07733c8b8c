"""Finds the faults in a job script, without Slurm. reference/lint.md lists the rules."""

import re
from collections.abc import Mapping
from pathlib import Path

from tfhpc.lint.faults import Fault
from tfhpc.lint.job import Job
from tfhpc.lint.rules import RULES
from tfhpc.sites import Site

__all__ = ["Fault", "lint", "unsilenced"]

_SILENCE = re.compile(r"#\s*tfhpc:\s*ignore[= ]\s*([\w, -]+)", re.IGNORECASE)


def lint(
    text: str,
    site: Site | None = None,
    folder: Path | None = None,
    slurm: tuple[int, ...] | None = None,
    environment: Mapping[str, str] | None = None,
) -> list[Fault]:
    """Apply every rule to a script.

    `folder` and `environment` are those of the shell that will submit it, and `slurm` is a
    version such as (23, 2). What is left out is taken to be unknown.
    """
    job = Job(text, site, folder, slurm, environment)
    faults = [fault for rule in RULES for fault in rule(job)]
    return unsilenced(faults, job.text)


def unsilenced(faults: list[Fault], text: str) -> list[Fault]:
    """Sort the faults by line, and drop those that a comment on the line or above it silences."""
    silenced = set()
    for number, line in enumerate(text.split("\n"), 1):
        if comment := _SILENCE.search(line):
            stands_alone = not line[: comment.start()].strip()
            target = number + 1 if stands_alone else number
            silenced |= {(target, rule) for rule in re.split("[, ]+", comment[1].lower())}
    kept = [fault for fault in dict.fromkeys(faults) if (fault.line, fault.rule) not in silenced]
    return sorted(kept, key=lambda fault: fault.line)
