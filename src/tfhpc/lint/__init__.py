"""Finds the faults in a job script. reference/lint.md lists the rules.

`lint` judges a script anywhere, by its text. `here.lint_here` also looks at this machine.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tfhpc.lint import syntax
from tfhpc.lint.faults import Fault
from tfhpc.lint.job import Job
from tfhpc.lint.rules import RULES, values
from tfhpc.sites import Site

__all__ = ["Fault", "faults_in", "lint", "unsilenced"]

_ROUTINE = ("buffered", "memory", "time", "mail")  # advice that most scripts get comes last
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
    return unsilenced(faults_in(job), job.text)


def faults_in(job: Job) -> list[Fault]:
    return [_without_guess(fault) for rule in RULES for fault in rule(job)]


def _without_guess(fault: Fault) -> Fault:
    """Drop a corrected #SBATCH line that sbatch would refuse too. It cannot be what was meant."""
    if fault.rule not in ("directive-syntax", "unknown-option") or fault.fix[:7] != "#SBATCH":
        return fault
    asked, slips = syntax.read_as_meant(fault.fix)
    is_readable = all(values.is_readable(one.name, one.value) for one in asked.options)
    return fault if is_readable and not slips else replace(fault, fix="")


def unsilenced(faults: list[Fault], text: str) -> list[Fault]:
    """Put errors before advice, and drop what a comment on its line or above it silences."""
    silenced = set()
    for number, line in enumerate(text.split("\n"), 1):
        if comment := _SILENCE.search(line):
            stands_alone = not line[: comment.start()].strip()
            target = number + 1 if stands_alone else number
            silenced |= {(target, rule) for rule in re.split("[, ]+", comment[1].lower())}
    kept = [fault for fault in dict.fromkeys(faults) if (fault.line, fault.rule) not in silenced]
    return sorted(kept, key=_urgency)


def _urgency(fault: Fault) -> tuple[bool, bool, int]:
    is_advice = fault.level == "advice"
    return is_advice, is_advice and fault.rule in _ROUTINE, fault.line
