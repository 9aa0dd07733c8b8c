"""What makes a fit the experiment that it is, and how two experiments differ.

describing.py turns a model and its data into nested dicts. This module compares them, in words.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from . import fingerprints
from .text import printable

Place = tuple[str, ...]  # Where a value is, such as ("model", "layer 2 (Dense)", "activation").
CODE = "#code"  # The key under which a function's checksum is stored.
MISSING = object()


@dataclass(frozen=True)
class Change:
    """One value that differs between two descriptions."""

    place: Place
    before: Any
    now: Any

    def __str__(self) -> str:
        name = ", ".join(part for part in self.place if not part.startswith("#"))
        if self.before is MISSING:
            return f"{name} has been added"
        if self.now is MISSING:
            return f"{name} has been removed"
        if self.place[-1] == CODE:
            return f"{name}: the code has been edited"
        if self.place[-1] in (fingerprints.ARRAY, fingerprints.BATCHES):
            return f"{name}: {fingerprints.explain(self.before, self.now)}"
        return f"{name} was {_shorten(self.before)} and is now {_shorten(self.now)}"


@dataclass
class Experiment:
    """Everything that decides what a fit learns. Only the number of epochs may change."""

    parts: dict[str, Any]  # The model, the loss, the data and so on.
    tools: dict[str, str] = field(default_factory=dict)  # What they were described with.

    def changes_since(self, earlier: "Experiment", requeued: bool = False) -> list[Change]:
        """What differs from an earlier experiment, other than what an upgrade explains."""
        other_python = self.tools.get("python") != earlier.tools.get("python")
        other_keras = self.tools.get("keras") != earlier.tools.get("keras")
        found: list[Change] = []
        for change in changes(earlier.parts, self.parts):
            part, key = change.place[0], change.place[-1]
            if other_python and key == CODE:
                continue  # Each version of Python has instructions of its own.
            if other_keras and _is_new_option(change):
                continue
            if requeued and part in ("starting weights", "callbacks"):
                continue  # They may hold unseeded numbers, or a deadline, and this is the same job.
            if part == "starting weights" and found:
                continue  # They follow from the seed and the model, or have been named already.
            found.append(change)
        return found


def changes(before: Any, now: Any, place: Place = ()) -> Iterator[Change]:
    """Compare two values that JSON can hold, and go into any dicts."""
    key = place[-1] if place else ""
    if before is MISSING or now is MISSING:
        yield Change(place, before, now)
    elif key in (fingerprints.ARRAY, fingerprints.BATCHES):
        if fingerprints.explain(before, now):
            yield Change(place, before, now)
    elif isinstance(before, dict) and isinstance(now, dict):
        if before.get("class") != now.get("class"):  # Then all the rest differs too.
            yield Change(place, before.get("class", before), now.get("class", now))
            return
        for name in {**before, **now}:
            yield from changes(before.get(name, MISSING), now.get(name, MISSING), (*place, name))
    elif isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        for number, (old, new) in enumerate(zip(before, now, strict=True), 1):
            yield from changes(old, new, (*place, f"item {number}"))
    elif isinstance(before, float) and isinstance(now, float):
        if not math.isclose(before, now, rel_tol=1e-6):  # It may have been computed, and rounded.
            yield Change(place, before, now)
    elif before != now:
        yield Change(place, before, now)


def changed_settings(before: dict[str, Any], now: dict[str, Any]) -> list[Change]:
    """Compare a run's `settings`, which may hold its number of epochs and its folder."""
    names = [name for name in {**before, **now} if name not in ("epochs", "out")]
    every = [Change((name,), before.get(name), now.get(name)) for name in names]
    return [change for change in every if change.before != change.now]


def follows_from_epochs(change: Change, planned: int, epochs: int) -> bool:
    """Whether this is the length of a schedule, which was made to fit the number of epochs."""
    if planned == epochs:
        return False
    if (change.before, change.now) == (planned, epochs) and "uses" in change.place:
        return True
    is_length = any(part.endswith(("steps", "boundaries")) for part in change.place)
    return is_length and "schedule" in change.place


def in_words(found: list[Change], most: int = 6) -> str:
    """List the changes, with no more than two from each part of the experiment."""
    shown: list[Change] = []
    for change in found:
        from_same_part = [other for other in shown if other.place[0] == change.place[0]]
        if len(from_same_part) < 2 and len(shown) < most:
            shown.append(change)
    phrases = [str(change) for change in shown]
    if len(found) > len(shown):
        phrases.append(f"and {len(found) - len(shown)} more")
    return printable("; ".join(phrases))


def _is_new_option(change: Change) -> bool:
    """Whether only one of two versions of Keras has this entry in an object's configuration."""
    is_one_sided = change.before is MISSING or change.now is MISSING
    is_layer = change.place[-1].startswith("layer ") and len(change.place) == 2
    return is_one_sided and change.place[0] in ("model", "optimizer") and not is_layer


def _shorten(value: Any) -> str:
    if isinstance(value, dict):
        value = value.get("class") or value.get("function") or value
    if isinstance(value, float):
        value = f"{value:.7g}"
    text = str(value)
    return text if len(text) <= 60 else text[:57] + "..."
