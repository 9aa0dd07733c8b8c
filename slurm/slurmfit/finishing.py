"""What `run.finish` writes: the saved model's own scores, and never over an earlier result."""

import inspect
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras

from . import experiments, loop, results, traps, workers
from .batches import Batches
from .messages import Refused, note


@dataclass(frozen=True)
class LastValidation:
    """The last fit's model and validation data, and the scores of its last epoch."""

    model: keras.Model
    batches: Batches
    scores: dict[str, Any]

    def correct(self, model: Any, outcome: dict[str, Any]) -> dict[str, Any]:
        """Replace any score of the last epoch in `outcome`, if the weights are another epoch's.

        They are after `restore_best_weights`, `use_ema` or `load_weights`.
        """
        quoted = [name for name in outcome if self._is_last_epochs(name, outcome[name])]
        is_wanted = bool(quoted) and model is self.model and not inspect.isgenerator(self.batches.x)
        if not workers.exchange(self.batches.strategy, [is_wanted]).any():
            return outcome

        with traps.guarded_steps(model, self.batches):
            now = loop.evaluate(model, self.batches, keras.callbacks.CallbackList([], model=model))
        corrected = dict(outcome)
        for name in quoted:
            score = now.get(name.removeprefix("val_"), outcome[name])
            if not math.isclose(score, outcome[name], rel_tol=1e-5):
                note(f"{name} was the last epoch's, so result.json has the saved model's instead.")
                corrected[name] = score
                corrected[f"last_epoch_{name}"] = outcome[name]
        return corrected

    def _is_last_epochs(self, name: str, value: Any) -> bool:
        is_score = name.startswith("val_") and isinstance(value, float)
        return is_score and value == self.scores.get(name)


def has_changed(earlier: dict[str, Any], outcome: dict[str, Any], program: str | None) -> bool:
    """Whether a finished run's result is out of date, although nothing more was trained."""
    before = {name: earlier.get(name) for name in outcome}
    changes = list(experiments.changes(before, results.plain(outcome)))
    if changes:
        print(f"The results have changed: {experiments.in_words(changes)}.")
    return bool(changes) or earlier.get("program") != program


def about_the_training(earlier: dict[str, Any]) -> dict[str, Any]:
    """Return the facts about the jobs that did the training, which a later job does not change."""
    names = ("device", "replicas", "precision", "tf32", "versions", "hardware", "seconds")
    return {name: earlier[name] for name in names if name in earlier}


def require_same_scores(out: Path, earlier: dict[str, Any], outcome: dict[str, Any]) -> None:
    """Refuse other scores. In a run of format 1 or 2, nothing else can show an edited model."""
    for name, value in results.plain(outcome).items():
        before = earlier.get(name)
        if not isinstance(value, float) or not isinstance(before, float):
            continue
        if not math.isclose(value, before, rel_tol=0.01):
            raise Refused(
                f"{out} holds another experiment: {name} was {before:.6g} and is now {value:.6g}."
                " Choose another --out for a new run."
            )
