"""Search for the best settings. Each trial is chosen from the results so far, and poor ones are
stopped early. Any number of tasks can share one search. Other options go to the program unchanged.
"""

import argparse
import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .. import folders, histories, jobs, locks
from ..messages import Refused, note
from . import records, space
from .options import Options, shared_settings
from .program import Program, Pruned
from .scores import is_number, scores

if TYPE_CHECKING:
    from .study import Trial

FAILURES_BEFORE_GIVING_UP = 3  # while no trial has finished


class Failed(Exception):
    """A trial gave no score. The search goes on."""


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = options.add_argument
    add("--program", default="train.py", help="a Python program that takes --out")
    add("--space", type=Path, default="search.csv", help="default: %(default)s")
    add("--out", type=Path, default="runs/search", help="default: %(default)s")
    add("--trials", type=int, default=30, help="over all tasks and jobs (default: %(default)s)")
    order = options.add_mutually_exclusive_group(required=True)
    order.add_argument("--lowest", metavar="METRIC", help="an error or loss in result.json")
    order.add_argument("--highest", metavar="METRIC", help="a score in result.json")
    add("--min-epochs", type=int, default=3, help="before pruning (default: %(default)s)")
    add("--no-pruning", action="store_true", help="train every trial to its end")
    add("--random", action="store_true", help="draw the settings at random")
    add("--search-seed", type=int, default=0, help="for the choice of settings")
    add("--check", action="store_true", help="check the space, and train nothing")
    add("--task", type=int, default=1, help="this task's number")
    return options


def main(args: argparse.Namespace, shared_words: list[str]) -> int:
    """Work on the search until it has all its trials. Return the exit status."""
    if args.trials < 1 or args.min_epochs < 1:
        raise Refused("--trials and --min-epochs must be 1 or more.")
    if importlib.util.find_spec("optuna") is None:
        raise Refused('A search needs Optuna. On a login node: python -m pip install "optuna>=4"')
    program = Program(args.program, args.out, args.task)
    options = Options(program.command, args.program)
    ranges = space.read(args.space, options)
    if args.check:
        print(f"{args.space} is sound. The search will vary {', '.join(ranges)}.")
        return 0
    return Search(args, shared_words, program, options, ranges).run_task()


def trial_name(number: int) -> str:
    return f"trial-{number:03}"


class Search:
    """One task's part in a search. A task works on a trial only while it holds the trial's lock."""

    def __init__(
        self,
        args: argparse.Namespace,
        shared_words: list[str],
        program: Program,
        options: Options,
        ranges: space.Space,
    ) -> None:
        from .study import JOURNAL, Method, Study  # This imports Optuna.

        self.out: Path = args.out
        self.task: int = args.task
        self.trials: int = args.trials
        self.metric: str = args.lowest or args.highest
        self.best_end = "lowest" if args.lowest else "highest"
        self.program = program
        self.options = options
        self.shared_words = shared_words
        self.shared = shared_settings(shared_words) | {"program": os.path.relpath(args.program)}

        has_trials = any(self.out.glob("trial-*"))
        if has_trials and not (self.out / JOURNAL).exists():
            raise Refused(f"{self.out} has trials but no {JOURNAL}. Choose another --out.")
        program.keep_a_copy()
        method = Method(args.search_seed, args.random, not args.no_pruning, args.min_epochs)
        self.study = Study(self.out, ranges, bool(args.lowest), method)
        self.study.require_same(
            {
                "metric": [self.best_end, self.metric],
                "options for the program": self.shared,
                "code of the program": program.version,
            }
        )

    def run_task(self) -> int:
        os.environ[histories.EVERY_EPOCH] = "1"
        failures = 0
        for number in self._numbers():
            name = trial_name(number)
            try:
                if not self._work_on(number):
                    print(f"Task {self.task} stopped in {name}. Run it again to carry on.")
                    return jobs.STOPPED
            except Failed as failure:
                print(f"{name} failed with {failure}", flush=True)
                failures += 1
            if failures >= FAILURES_BEFORE_GIVING_UP and self.study.best() is None:
                raise Refused(
                    f"{failures} trials have failed and none has finished, so this task stops."
                    f" Correct the cause above. Then delete {self.out}, or choose another --out."
                )
        self._summarise()
        return 1 if failures or self.study.best() is None else 0

    def _numbers(self) -> Iterator[int]:
        """Yield this task's interrupted trials, then new ones, and then any that others left."""
        unfinished = self.study.unfinished(self.trials)
        yield from [number for number, task in unfinished.items() if task == self.task]
        while (number := self.study.add_trial(self.trials)) is not None:
            yield number
        yield from self.study.unfinished(self.trials)

    def _work_on(self, number: int) -> bool:
        """Take a trial to its end, unless another task has it. Return False if warned to stop."""
        name = trial_name(number)
        try:
            lock = locks.hold(self.out / ".locks" / name)
        except locks.InUse:
            return True
        with lock:
            trial = self.study.open(number, self.task)
            if trial is None:
                return True
            folder = self.out / name
            try:
                if not self._train(trial, folder):
                    return False
                score = self._score(folder)
            except Pruned:
                epochs = len(self._curve(folder))
                records.record_pruning(folder, f"after {epochs} epochs")
                trial.prune()
                print(f"{name} was pruned after {epochs} epochs.", flush=True)
            except Failed as failure:
                records.record_failure(folder, str(failure))
                trial.fail()
                raise
            else:
                trial.report(self._curve(folder))
                trial.complete(score)
                print(f"{name} finished with {self.metric} {score:#.4g}.", flush=True)
        return True

    def _train(self, trial: "Trial", folder: Path) -> bool:
        if folders.is_finished(folder):  # A task was killed before it could report the score.
            return True
        print(f"Run {folder.name}: {_in_words(trial.settings)}", flush=True)
        records.begin(folder, self.program.record(trial.settings, self.shared))
        words = self.options.words(trial.settings, self.shared_words)

        def should_prune() -> bool:
            return trial.report(self._curve(folder))

        try:
            return self.program.train(words, folder, should_prune)
        except Refused as failure:
            raise Failed(str(failure)) from failure

    def _curve(self, folder: Path) -> list[float]:
        return histories.read(folder).get(self.metric, [])

    def _score(self, folder: Path) -> float:
        try:
            found = scores(records.read_result(folder) or {})
        except Refused as failure:
            raise Failed("a result.json that cannot be read") from failure
        if self.metric not in found and self.study.best() is None:
            numbers = ", ".join(name for name, value in found.items() if is_number(value))
            raise Refused(
                f"{folder}/result.json has no {self.metric!r}. Choose from: {numbers}. Then delete"
                f" {self.out}, or choose another --out."
            )
        if not is_number(found.get(self.metric)):
            raise Failed(f"a {self.metric} that is not a number")
        if self.study.method.prunes and not self._curve(folder):
            note(f"no trial can be pruned, because history.csv has no column {self.metric}.")
        return found[self.metric]

    def _summarise(self) -> None:
        counts = self.study.counts(self.trials)
        states = ", ".join(f"{count} {state}" for state, count in counts.items())
        print(f"Of {self.trials} trials: {states}.")
        if best := self.study.best():
            number, score = best
            record = records.read_record(self.out / trial_name(number))
            settings = _in_words(record.row) if record else "its folder is gone"
            so_far = " so far" if counts["unfinished"] else ""
            print(
                f"Best{so_far}, with the {self.best_end} {self.metric} of {score:#.4g}:"
                f" {trial_name(number)} ({settings})."
            )


def _in_words(settings: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in settings.items())
