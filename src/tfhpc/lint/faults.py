"""What a rule reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Fault:
    """Something in a script that will (an error) or may (advice) fail or waste the allocation."""

    line: int
    rule: str
    level: Literal["error", "advice"]
    message: str
    fix: str = ""  # the corrected line, or the line to add


def error(line: int, rule: str, message: str, fix: str = "", *, sure: object = True) -> Fault:
    """Report an error. If `sure` is false a correct script can look the same, so it is advice."""
    return Fault(line, rule, "error" if sure else "advice", message, fix)


def advice(line: int, rule: str, message: str, fix: str = "") -> Fault:
    return Fault(line, rule, "advice", message, fix)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
