"""Running the sides of a comparison in turn, and summing them up."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from tfhpc.errors import UserError
from tfhpc.paths import ROOT


class NotRun(Exception):
    """A pair lacks its data or its software. The message says what to supply."""


@dataclass(frozen=True)
class Settings:
    images: Path | None = None
    repeats: int = 3
    quick: bool = False  # a few examples only: shows that a pair runs, and measures nothing
    on_gpu: bool = False


class Run(NamedTuple):
    seconds: float
    accuracy: float | None = None
    detail: Any = None  # kept as it is, in the JSON


Side = Callable[[int], Run]  # takes a seed


def program(path: str, *options: Any, env: dict[str, str] | None = None) -> dict[str, Any]:
    """Run a program in a process of its own, as a job would. Returns its result.json."""
    with TemporaryDirectory() as out:
        command = [sys.executable, str(ROOT / path), *map(str, options), "--out", out]
        done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True)
        if done.returncode:
            raise UserError(f"{path} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
        return json.loads(Path(out, "result.json").read_bytes())


def in_turn(names: Iterable[str], round_number: int) -> list[str]:
    """Return the order of one round. Odd rounds go backwards, so that drift favours no side."""
    order = list(names)
    if round_number % 2:
        order.reverse()
    return order


def compare(baseline: Side, ours: Side, repeats: int, tolerance: float = 0.0) -> dict[str, Any]:
    return staircase({"baseline": baseline, "ours": ours}, repeats, tolerance)


def staircase(sides: dict[str, Side], repeats: int, tolerance: float = 0.0) -> dict[str, Any]:
    """Time each side, from the baseline to ours."""
    runs: dict[str, list[Run]] = {name: [] for name in sides}
    for seed in range(repeats):
        for name in in_turn(sides, seed):
            runs[name].append(sides[name](seed))
            print(f"  round {seed + 1}, {name}: {runs[name][-1].seconds:.2f} s", flush=True)
    return judged(runs, tolerance)


def judged(runs: dict[str, list[Run]], tolerance: float = 0.0) -> dict[str, Any]:
    baseline = next(iter(runs.values()))
    steps: list[Any] = [{"name": name} | summary(some, baseline) for name, some in runs.items()]
    theirs, mine = steps[0], steps[-1]
    result = {"status": "measured", "ratio": mine["ratio"], "spread": mine["spread"]}
    result |= {"baseline": theirs, "ours": mine, "between": steps[1:-1]}
    # Rounded, so that a gap of exactly the tolerance is not lost to floating point.
    if "accuracy" in mine and round(theirs["accuracy"] - mine["accuracy"], 9) > tolerance:
        result |= {"status": "missed the accuracy", "ratio": None}  # fast and wrong is no speed-up
    return result


def summary(runs: list[Run], baseline: list[Run]) -> dict[str, Any]:
    seconds = [run.seconds for run in runs]
    ratios = [theirs.seconds / mine for theirs, mine in zip(baseline, seconds, strict=True)]
    result = {"seconds": median(seconds), "runs": seconds}
    result |= {"ratio": median(ratios), "spread": [min(ratios), max(ratios)]}
    if accuracies := [run.accuracy for run in runs if run.accuracy is not None]:
        result |= {"accuracy": median(accuracies), "accuracies": accuracies}
    return result | ({"details": [run.detail for run in runs]} if runs[0].detail else {})
