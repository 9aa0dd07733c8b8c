"""Finds the faults in a job script, without Slurm. reference/lint.md lists the rules."""

import re
from pathlib import Path

from tfhpc.lint.findings import Finding
from tfhpc.lint.job import Job
from tfhpc.lint.rules import RULES
from tfhpc.sites import Site

__all__ = ["Finding", "lint", "unsilenced"]

_SILENCE = re.compile(r"#\s*tfhpc:\s*ignore[= ]\s*([\w, -]+)", re.IGNORECASE)


def lint(
    text: str,
    site: Site | None = None,
    folder: Path | None = None,
    slurm: tuple[int, ...] | None = None,
) -> list[Finding]:
    """`folder` is where the script will be submitted, and `slurm` a version such as (23, 2)."""
    job = Job(text, site, folder, slurm)
    return unsilenced([finding for rule in RULES for finding in rule(job)], job.text)


def unsilenced(findings: list[Finding], text: str) -> list[Finding]:
    """In order of line, less those that a comment on the line, or alone above it, silences."""
    silenced = set()
    for number, line in enumerate(text.split("\n"), 1):
        if comment := _SILENCE.search(line):
            target = number if line[: comment.start()].strip() else number + 1
            silenced |= {(target, rule) for rule in re.split("[, ]+", comment[1].lower())}
    kept = [f for f in dict.fromkeys(findings) if (f.line, f.rule) not in silenced]
    return sorted(kept, key=lambda finding: finding.line)
