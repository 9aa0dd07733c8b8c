"""The result of one check."""

import textwrap
from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "note", "warning", "FAILED"]


@dataclass(frozen=True)
class Observation:
    """What one check saw, and what to do if that is not right."""

    check: str
    status: Status
    detail: str
    fix: str = ""

    def __str__(self) -> str:
        paragraphs = [self.detail, f"Fix: {self.fix}"] if self.fix else [self.detail]
        lines = [
            line
            for paragraph in paragraphs
            for line in textwrap.wrap(paragraph, 68, break_long_words=False, break_on_hyphens=False)
        ]
        return f"{self.status:<8}{self.check:<12}" + f"\n{'':<20}".join(lines)
