"""Estimates how long the real job takes: the trial's own time, and the steps that it left out."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from tfhpc.measure.units import duration
from tfhpc.trial.evidence import Event, Evidence


class Unknown(Exception):
    """There is no estimate. The message says why."""


@dataclass(frozen=True)
class Estimate:
    seconds: float
    basis: str
    may_stop_early: bool


def estimate(evidence: Evidence) -> Estimate:
    """The script must have reached its end."""
    ranks = {task.name: task.rank for task in evidence.tasks}
    by_rank: dict[int, list[Event]] = defaultdict(list)
    for run in evidence.events("training"):
        by_rank[ranks.get(run["task"], 0)].append(run)
    # The tasks of an srun work at the same time, so only the slowest counts.
    runs = max(by_rank.values(), key=lambda runs: sum(map(_seconds_left_out, runs)), default=[])
    left_out = sum(map(_seconds_left_out, runs))
    if not left_out:
        basis = f"the trial left nothing out, and took {duration(evidence.seconds)}"
        return Estimate(evidence.seconds, basis, False)

    longest = max(runs, key=_seconds_left_out)
    passes = longest["training" if longest["is_fit"] else "validation"]
    total = evidence.seconds + left_out
    work = f"an evaluation of {passes['length']} steps"
    if longest["is_fit"]:
        epochs = passes["passes"] + longest["epochs_left_out"]
        work = f"{epochs} epochs of {passes['length']} steps"
    if passes["step_seconds"]:
        step = f"{1000 * passes['step_seconds']:.1f} ms"
        work += f", at the {step} that {passes['timed_steps']} timed steps took on average"
    basis = (
        f"the job needs about {duration(total)}: the trial's {duration(evidence.seconds)}, and"
        f" {duration(left_out)} that it left out. That rests on {work}"
    )
    if len(runs) > 1:
        basis += ". Shorter calls of fit and evaluate are counted in the same way"
    return Estimate(total, basis, any(run["may_stop_early"] for run in runs))


def _seconds_left_out(run: Event) -> float:
    epochs = run["epochs_left_out"]
    training, validation = run["training"], run["validation"]
    validations = epochs * validation["passes"] / max(1, training["passes"])
    between = epochs * run["seconds_between_epochs"]
    return between + _seconds_of(training, epochs) + _seconds_of(validation, validations)


def _seconds_of(passes: dict[str, Any], whole_passes: float) -> float:
    """Return the time for the rest of the passes that were cut, and for `whole_passes` more."""
    if not passes["cut"] and not whole_passes:
        return 0
    if not passes["length"]:
        raise Unknown(
            "the data does not say how many batches it has. If it never ends, the job needs"
            " steps_per_epoch or validation_steps"
        )
    steps = passes["cut"] * passes["length"] - passes["steps_in_cut_passes"]
    steps += whole_passes * (passes["length"] - 1)  # The first step counts as between epochs.
    return steps * (passes["step_seconds"] or 0)
