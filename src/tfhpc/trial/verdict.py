"""What a trial ends with."""

from dataclasses import dataclass, field
from typing import Literal

from tfhpc.trial.evidence import Place

Outcome = Literal["ready", "unfinished", "failed", "undecided"]
EXIT_STATUS = {"ready": 0, "unfinished": 0, "failed": 1, "undecided": 2}


@dataclass
class Problem:
    """Something that would make the real job fail, or waste its allocation."""

    kind: str  # reference/try.md lists them
    message: str
    places: list[Place] = field(default_factory=list)  # its own line, then those that led to it
    advice: str = ""
    time: float = float("inf")  # when it happened; those of the whole run come last


@dataclass
class Verdict:
    outcome: Outcome
    summary: str = ""
    problems: list[Problem] = field(default_factory=list)  # the cause first
    request: dict[str, str] = field(default_factory=dict)  # each option, and what it rests on
    notes: list[str] = field(default_factory=list)
    log: str | None = None
    job: str | None = None
