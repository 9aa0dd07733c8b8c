"""The folder of a `Run`, which only ever holds one experiment (Episode 8).

A folder that was given as `out` is carried on in if it holds the same experiment, and is refused
if it holds another. Without `out`, the run starts in a new folder, because the experiment is not
known until `run.fit` is given the model and the data. If an earlier run then turns out to be the
same experiment, the run moves there.
"""

import filecmp
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import checkpoints, experiments, fingerprints, folders, jobs, locks, sources
from .checkpoints import Record
from .experiments import Change
from .messages import Refused, note
from .sources import Program


@dataclass(frozen=True)
class Plan:
    """A fit that is about to begin."""

    number: int  # A program can call `run.fit` several times, and the first is number 0.
    record: Record  # What it would save if it began afresh.
    recipe: Callable[[], dict[str, Any]]  # The little that format 2 would have stored about it.
    data_in_full: Callable[[], dict[str, Any]]  # The data's fingerprints, from all of its rows.


class RunFolder:
    """A folder that this job holds. Only the chief makes one."""

    def __init__(self, out: Path | None, name: str, settings: dict[str, Any]) -> None:
        self.name = name
        self.program = sources.running()
        self.first_format = checkpoints.FORMAT
        self._link: Path | None = None

        out = out or _unfinished_in_older_format(name)
        self.is_chosen = out is not None
        self.path = out or folders.new(name)
        self.is_requeued = _was_this_job(self.path)
        self.lock = locks.hold(self.path)
        try:
            self._check_before_tensorflow_starts(settings)
        except Refused:
            self.lock.release()
            raise

    def admit(self, plan: Plan) -> None:
        """Settle in the folder where this fit belongs, or refuse it."""
        if plan.number == 0 and not self.is_chosen:
            self._look_for_earlier_run(plan)
        folder = fit_folder(self.path, plan.number)
        stored = checkpoints.newest_record(folder)
        if stored:
            self._require_same(stored, plan, folder)
        if plan.number == 0:
            self._keep_code(is_new=stored is None)

    def close(self) -> None:
        """Let other jobs in, and leave no folder behind that was made for nothing."""
        self.lock.release()
        if self._link:
            self._link.unlink(missing_ok=True)
        if not self.is_chosen and not _contents(self.path):
            shutil.rmtree(self.path, ignore_errors=True)

    def _check_before_tensorflow_starts(self, settings: dict[str, Any]) -> None:
        stored = checkpoints.newest_record(self.path)
        if stored is None:
            folders.require_free(self.path)
            return
        self.first_format = stored.first_format
        known = {name: stored.settings.get(name) for name in settings}  # More may be added later.
        changes = experiments.changed_settings(known, settings)
        if changes:
            raise _another_experiment(self.path, changes)

    def _require_same(self, stored: Record, plan: Plan, folder: Path) -> None:
        planned, epochs = stored.epochs, plan.record.epochs
        changes = _changes(stored, plan, self.is_requeued)
        refused = [c for c in changes if not experiments.follows_from_epochs(c, planned, epochs)]
        if refused:
            raise _another_experiment(folder, refused)
        if not _can_have_epochs(stored, plan, self.path):
            raise Refused(
                f"{folder} holds a fit of {planned} epochs, and has gone too far to make it"
                f" {epochs}. Repeat the original number, or choose another --out for a new run."
            )

        if changes:
            note("the learning-rate schedule has changed, and goes on from the step reached.")
        if stored.progress.stopped and epochs != planned:
            note("a callback stopped this fit early, so more epochs change nothing.")
        if stored.experiment is None:
            note(
                "an older slurmfit saved this run, and did not record its model or its loss. If"
                " you have edited those since, choose another --out."
            )

    def _look_for_earlier_run(self, plan: Plan) -> None:
        others = [folder for folder in folders.named(self.name) if folder != self.path]
        records = {folder: _readable_record(folder) for folder in others}
        earlier = {folder: record for folder, record in records.items() if record}

        reasons = {folder: self._why_not(folder, earlier[folder], plan) for folder in earlier}
        same = [folder for folder in earlier if not reasons[folder]]
        ours = [folder for folder in earlier if _was_this_job(folder)]

        def preference(folder: Path) -> tuple[bool, int, int]:
            progress = earlier[folder].progress
            return folder in ours, progress.epoch, progress.step

        if same:
            self._move_to(max(same, key=preference))
        elif ours:
            self._move_to(ours[-1])  # A requeued job never starts again. It may be refused there.
        elif earlier:
            latest = max(earlier, key=lambda folder: checkpoints.saved(folder)[-1].stat().st_mtime)
            print(f"This is a new run, in {self.path}. Compared with {latest}: {reasons[latest]}.")
        else:
            print(f"This is a new run, in {self.path}.")
        self.is_chosen = bool(same or ours)

    def _why_not(self, folder: Path, stored: Record, plan: Plan) -> str:
        """Say why this fit does not carry on from an earlier run, or return "" if it does."""
        if stored.experiment is None:
            return "an older slurmfit saved that run"
        changes = _changes(stored, plan, _was_this_job(folder))
        if changes:
            return experiments.in_words(changes)
        if not _can_have_epochs(stored, plan, folder):
            return f"that run has gone too far to be one of {plan.record.epochs} epochs"

        edited = _edited_files(folder, self.program, stored.epochs, plan.record.epochs)
        if edited:
            return f"{', '.join(edited)} has been edited"
        is_repeat = folders.is_finished(folder) and stored.epochs == plan.record.epochs
        if is_repeat and stored.replicas != plan.record.replicas and not _was_this_job(folder):
            return f"that run had {stored.replicas} replicas"  # The user is comparing the two.
        return ""

    def _move_to(self, earlier: Path) -> None:
        self.is_requeued = _was_this_job(earlier)
        lock = locks.hold(earlier)
        self.lock.release()
        self.lock = lock
        print(f"This is the experiment of {earlier}, so it carries on there.", flush=True)

        for link in folders.RUNS.iterdir():  # A job that was killed leaves its link behind.
            if (
                link.is_symlink()
                and os.readlink(link) == earlier.name
                and _is_ours(link, self.name)
            ):
                link.unlink()
        for file in _contents(self.path):
            _move_file(file, earlier / file.relative_to(self.path))
        shutil.rmtree(self.path, ignore_errors=True)
        # The program may have made paths from `run.out` already, such as a callback's.
        self.path.symlink_to(earlier.name)
        self._link = self.path.absolute()
        self.path = earlier

    def _keep_code(self, is_new: bool) -> None:
        if self.program is None:
            return
        if is_new:
            sources.remove_other_versions(self.program, self.path)
        before = sources.copies(self.path)
        copy = sources.keep(self.program, self.path)
        if before and copy not in before:
            edited = ", ".join(self.program.edited_since(sources.read_copy(before[-1])))
            note(
                f"{edited} has been edited, but not its model, loss or data, so the run carries"
                f" on. The new code is kept in {copy}."
            )
        sources.tell_launcher(copy)


def fit_folder(out: Path, number: int) -> Path:
    """The first fit saves in the run's folder, and later ones in fit-2, fit-3 and so on."""
    return out / f"fit-{number + 1}" if number else out


def _changes(stored: Record, plan: Plan, requeued: bool) -> list[Change]:
    changes = experiments.changed_settings(stored.settings, plan.record.settings)
    if stored.experiment and plan.record.experiment:
        found = plan.record.experiment.changes_since(stored.experiment, requeued)
        if any(map(_is_sample_against_whole, found)):
            in_full = experiments.changes(stored.experiment.parts, plan.data_in_full())
            differing = {change.place for change in in_full}
            found = [c for c in found if c.place in differing or not _is_sample_against_whole(c)]
    elif "recipe" in stored.older:
        before, now = stored.older["recipe"], plan.recipe()
        found = list(experiments.changes(before, {name: now.get(name) for name in before}))
    else:
        found = []
    return changes + [change for change in found if change not in changes]


def _is_sample_against_whole(change: Change) -> bool:
    """Whether an earlier job held a whole array in memory, of which this one has read a sample."""
    if change.place[-1] != fingerprints.ARRAY or not change.place[0].endswith(" data"):
        return False
    if not isinstance(change.before, dict) or not isinstance(change.now, dict):
        return False
    is_same_shape = change.before["shape"] == change.now["shape"]
    return is_same_shape and "stride" in change.now and "stride" not in change.before


def _can_have_epochs(stored: Record, plan: Plan, out: Path) -> bool:
    """A fit can be made longer or shorter, unless a later fit has already built on it."""
    epochs = plan.record.epochs
    if epochs == stored.epochs:
        return True
    return not stored.progress.is_past(epochs) and not fit_folder(out, plan.number + 1).exists()


def _edited_files(folder: Path, program: Program | None, planned: int, epochs: int) -> list[str]:
    """The files that differ from a run's copy of them, in more than the number of epochs."""
    copies = sources.copies(folder)
    if not copies or program is None:
        return ["the program"] if copies or program else []
    kept = sources.read_copy(copies[-1])
    if program.version == kept.version or program.differs_only_in(kept, planned, epochs):
        return []
    return program.edited_since(kept)


def _another_experiment(folder: Path, changes: list[Change]) -> Refused:
    return Refused(
        f"{folder} holds another experiment: {experiments.in_words(changes)}. "
        "Undo the change to carry on with it, or choose another --out for a new run."
    )


def _was_this_job(folder: Path) -> bool:
    holder = locks.last_holder(folder)
    return holder is not None and holder.is_earlier_attempt()


def _is_ours(link: Path, name: str) -> bool:
    """Whether a link is named as `folders.new` names a folder, and so is not the user's own."""
    return link.name != name and folders.has_name(link, name)


def _readable_record(folder: Path) -> Record | None:
    """A damaged run, or another user's, must not stop a new run beside it."""
    try:
        return checkpoints.newest_record(folder)
    except (Refused, OSError):
        return None


def _unfinished_in_older_format(name: str) -> Path | None:
    """Before format 3, a program that resumed had the fixed folder runs/NAME."""
    folder = folders.RUNS / name
    record = _readable_record(folder)
    if record and record.first_format < 3 and not folders.is_finished(folder):
        return folder
    return None


def _contents(folder: Path) -> list[Path]:
    """Everything in a folder, at any depth, except its lock."""
    return [path for path in sorted(folder.rglob("*")) if not path.name.startswith(".lock-")]


def _move_file(source: Path, target: Path) -> None:
    """Move what the program wrote before `run.fit`, and keep what an earlier job wrote there."""
    if source.is_dir() and not source.is_symlink():
        target.mkdir(exist_ok=True)
        return
    if target.is_file() and not filecmp.cmp(source, target, shallow=False):
        target.rename(target.with_name(f"{target.name}.before-{jobs.number()}-{os.getpid()}"))
    source.replace(target)
