"""One line of the morning's check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Outcome:
    """A note is worth knowing, but only a failure makes the check end in NO-GO."""

    status: Literal["ok", "note", "FAIL"]
    text: str

    @property
    def has_failed(self) -> bool:
        return self.status == "FAIL"

    def __str__(self) -> str:
        return f"{self.status:4}  {self.text}"
