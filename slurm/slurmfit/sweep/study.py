"""What Optuna decides: the settings of the next trial, and whether a trial is worth finishing.

All of a search's tasks read and append to one file, Optuna's journal. No server is needed.
"""

import math
import warnings
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from .. import files
from ..messages import Refused
from .space import Range, Space
from .table import Settings

FORMAT = 1
NAME = "search"
JOURNAL = "journal.log"


@dataclass(frozen=True)
class Method:
    """How a search goes about it. This may change from one job to the next."""

    seed: int = 0
    is_random: bool = False
    prunes: bool = True
    min_epochs: int = 3


class Trial:
    """One choice of settings, which has not ended yet."""

    def __init__(self, trial: optuna.Trial, reported: set[int], space: Space) -> None:
        self._trial = trial
        self._reported = reported
        # For a trial that has begun before, Optuna returns the values that it chose then.
        self.settings: Settings = {name: self._suggest(name, space[name]) for name in space}

    def report(self, curve: list[float]) -> bool:
        """Pass on the scores of new epochs, and return whether to prune the trial now."""
        has_news = False
        for epoch, score in enumerate(curve, start=1):
            if epoch not in self._reported and math.isfinite(score):
                self._trial.report(score, epoch)
                self._reported.add(epoch)
                has_news = True
        return has_news and self._trial.should_prune()

    def complete(self, score: float) -> None:
        self._trial.study.tell(self._trial, score)

    def prune(self) -> None:
        self._trial.study.tell(self._trial, state=TrialState.PRUNED)

    def fail(self) -> None:
        self._trial.study.tell(self._trial, state=TrialState.FAIL)

    def _suggest(self, name: str, values: Range) -> str:
        if values.kind == "choice":
            return self._trial.suggest_categorical(name, values.choices)
        if values.is_whole:
            low, high = int(values.low), int(values.high)
            return str(self._trial.suggest_int(name, low, high, log=values.is_log))
        number = self._trial.suggest_float(name, values.low, values.high, log=values.is_log)
        return f"{number:.6g}"


class Study:
    """The trials of one search. With no folder, they are kept in memory only."""

    def __init__(self, out: Path | None, space: Space, lowest: bool, method: Method) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.out = out
        self.space = space
        self.method = method
        self._storage = _journal(out) if out else optuna.storages.InMemoryStorage()
        pruner: optuna.pruners.BasePruner = optuna.pruners.NopPruner()
        if method.prunes:
            pruner = optuna.pruners.MedianPruner(n_warmup_steps=method.min_epochs)
        self._study = optuna.create_study(
            storage=self._storage,
            study_name=NAME,
            direction="minimize" if lowest else "maximize",
            pruner=pruner,
            load_if_exists=True,
        )

    def require_same(self, facts: dict[str, Any]) -> None:
        """Refuse a journal whose scores cannot be compared with ours. The first task sets them."""
        space = {name: asdict(values) for name, values in self.space.items()}
        ours = {"search space": space, **facts}
        if "definition" not in self._study.user_attrs:
            self._study.set_user_attr("definition", {"format": FORMAT, **ours})
        stored = self._study.user_attrs["definition"]
        files.require_format(stored, FORMAT, Path(self.out or "", JOURNAL))
        changed = [name for name in ours if stored.get(name) != ours[name]]
        if changed:
            raise Refused(
                f"{self.out} holds another search. These differ: {', '.join(changed)}. Undo the"
                " change to carry on with it, or choose another --out for a new search."
            )

    def add_trial(self, most: int) -> int | None:
        """Return the number of a new trial, or None if there are `most` already."""
        if len(self._trials()) >= most:
            return None
        number = self._study.ask().number
        # Two tasks may ask for the last trial at once. The extra one is never started.
        return number if number < most else None

    def unfinished(self, most: int) -> dict[int, int | None]:
        """Return the trials that have not ended, each with the task that last worked on it."""
        running = [trial for trial in self._trials()[:most] if trial.state == TrialState.RUNNING]
        return {trial.number: trial.user_attrs.get("task") for trial in running}

    def open(self, number: int, task: int) -> Trial | None:
        """Begin a trial or carry on with it. Return None if it has ended."""
        stored = self._trials()[number]
        if stored.state != TrialState.RUNNING:
            return None
        self._study.sampler = self._sampler(number)
        study_id = self._storage.get_study_id_from_name(NAME)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
        trial = optuna.Trial(self._study, trial_id)
        trial.set_user_attr("task", task)
        return Trial(trial, set(stored.intermediate_values), self.space)

    def counts(self, most: int) -> dict[str, int]:
        """Count the first `most` trials by their state."""
        states = [trial.state for trial in self._trials()[:most]]
        return {
            "finished": states.count(TrialState.COMPLETE),
            "pruned": states.count(TrialState.PRUNED),
            "failed": states.count(TrialState.FAIL),
            "unfinished": states.count(TrialState.RUNNING),
        }

    def best(self) -> tuple[int, float] | None:
        """Return the number and the score of the best finished trial, if there is one."""
        if not any(trial.state == TrialState.COMPLETE for trial in self._trials()):
            return None
        best = self._study.best_trial
        return best.number, best.values[0]

    def _trials(self) -> list[optuna.trial.FrozenTrial]:
        return self._study.get_trials(deepcopy=False)

    def _sampler(self, number: int) -> optuna.samplers.BaseSampler:
        """Each trial has its own seed. With one for all, every job would draw the same values."""
        seed = zlib.crc32(f"{self.method.seed} {number}".encode())
        if self.method.is_random:
            return optuna.samplers.RandomSampler(seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            # The "constant liar" keeps a task away from the settings that others are training.
            return optuna.samplers.TPESampler(seed=seed, constant_liar=True)


def _journal(out: Path) -> optuna.storages.JournalStorage:
    path = str(out / JOURNAL)
    # The default lock is a link. With a relative path it dangles, and so outlives a killed task.
    return optuna.storages.JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path)))
