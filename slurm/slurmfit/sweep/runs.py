"""Run a program for each row of a table that has no result yet, each in a folder of its own.

The columns become its options, with --out for the folder. Other options go to it unchanged.
"""

import argparse
import os
from pathlib import Path
from textwrap import shorten

from .. import folders, jobs, locks
from ..messages import Refused
from . import records, table
from .options import Options, shared_settings
from .program import Program

MOST_NUMBERS_SHOWN = 200


def parser(program: str = "train.py", rows: str = "sweep.csv") -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    options.add_argument("--program", default=program, help="a Python program that takes --out")
    options.add_argument("--table", type=Path, default=rows, help="default: %(default)s")
    options.add_argument("--out", type=Path, default="runs/sweep", help="default: %(default)s")
    options.add_argument(
        "--check", action="store_true", help="check the table, list what is left, train nothing"
    )
    options.add_argument("--task", type=int, default=1, help="this task's number, counting from 1")
    options.add_argument("--of", type=int, default=1, help="the highest task number")
    options.add_argument(
        "--retrain-outdated",
        action="store_true",
        help="also run the rows that another version of the program finished",
    )
    return options


def main(
    args: argparse.Namespace, shared_words: list[str], check: table.RowCheck | None = None
) -> int:
    """Check the whole table, then train this task's share of it. Return the exit status."""
    if args.of < 1:
        raise Refused("--of is the highest task number, and tasks count from 1.")
    sweep = Sweep(args, shared_words, check)
    if args.check:
        sweep.report()
        return 0
    return sweep.run_task(args.task, args.of)


def my_share(names: list[str], task: int, tasks: int) -> list[str]:
    """Deal the rows out like cards: of 4 tasks, task 1 takes rows 1, 5, 9 and so on."""
    return names[task - 1 :: tasks] if task > 0 else []


class Sweep:
    """A program, a table that suits it, and a folder that holds nothing that contradicts them."""

    def __init__(
        self, args: argparse.Namespace, shared_words: list[str], check: table.RowCheck | None
    ) -> None:
        self.out: Path = args.out
        self.retrain_outdated: bool = args.retrain_outdated
        self.program = Program(args.program, args.out, args.task)
        self.options = Options(self.program.command, args.program)
        self.table = table.read(args.table, self.options.columns, check)
        self.shared_words = shared_words
        self.shared = shared_settings(shared_words)
        if check is None:  # a caller that checks the rows always has the same program
            self.shared["program"] = os.path.relpath(args.program)

        for name in self.table.runs:
            self._require_same_settings(name)
        self.unfinished = [name for name in self.table.runs if not self._is_done(name)]
        if check is None:
            self.options.respell(self.table, self.unfinished)
        if not self.retrain_outdated:
            self._name_outdated_rows()

    def report(self) -> None:
        """Print what is left, in a form that --array takes."""
        rows, left = len(self.table.runs), set(self.unfinished)
        print(f"{self.table.sheet.path} is sound: {rows} rows, {rows - len(left)} finished.")
        numbers = [str(n) for n, name in enumerate(self.table.runs, start=1) if name in left]
        if len(numbers) > MOST_NUMBERS_SHOWN:
            print(f"Rows still to run: over {MOST_NUMBERS_SHOWN}")
        else:
            print(f"Rows still to run: {','.join(numbers) or 'none'}")

    def run_task(self, task: int, tasks: int) -> int:
        """Train the unfinished rows of one task, and return its exit status."""
        share = my_share(list(self.table.runs), task, tasks)
        print(f"Task {task} of {tasks} has these rows: {_some(share) or 'none'}.")
        unfinished = set(self.unfinished)
        to_do = sorted((name for name in share if name in unfinished), key=self._goes_last)
        if to_do:
            self.program.keep_a_copy()

        failed = []
        for name in to_do:
            try:
                if not self._run_row(name):
                    print(f"Task {task} stopped in {name}. Run it again to carry on.")
                    return jobs.STOPPED
            except (Refused, OSError) as error:
                print(f"Run {name} failed with {error}", flush=True)
                failed.append(name)

        trained, earlier = len(to_do) - len(failed), len(share) - len(to_do)
        failures = f"{len(failed)} failed: {_some(failed)}" if failed else "0 failed"
        print(f"Task {task}: {trained} trained, {earlier} already finished, {failures}.")
        return 1 if failed else 0

    def _run_row(self, name: str) -> bool:
        """Return False if the row stopped unfinished, and raise Refused if it failed."""
        folder, row = self.out / name, self.table.runs[name]
        described = ", ".join(f"{column} {setting}" for column, setting in row.items())
        print(f"Run {name}: {described or 'the defaults'}", flush=True)
        # The program may lock the row's folder itself, so this lock is kept elsewhere.
        with locks.hold(self.out / ".locks" / name):
            self._require_same_settings(name)
            if self._is_done(name):  # another job got there first
                return True
            records.begin(folder, self.program.record(row, self.shared))
            try:
                return self.program.train(self.options.words(row, self.shared_words), folder)
            except Refused as failure:
                records.record_failure(folder, str(failure))
                raise

    def _require_same_settings(self, name: str) -> None:
        row = self.table.runs[name]
        records.require_same_settings(self.out / name, row, self.shared, self.options.takes_text)

    def _is_done(self, name: str) -> bool:
        if records.read_result(self.out / name) is None:
            return False
        return not (self.retrain_outdated and self._is_outdated(name))

    def _is_outdated(self, name: str) -> bool:
        return records.version_in(self.out / name) != self.program.version

    def _goes_last(self, name: str) -> bool:
        """A row that got its job killed must not block the rest, but a requeued task carries on."""
        folder = self.out / name
        return records.has_failed(folder) if jobs.restarts() else folder.exists()

    def _name_outdated_rows(self) -> None:
        """Say which results are from another version. Refuse if there is nothing but those."""
        finished = [name for name in self.table.runs if folders.is_finished(self.out / name)]
        outdated = [name for name in finished if self._is_outdated(name)]
        edited = [name for name in outdated if records.version_in(self.out / name)]
        if edited:
            cause = f"{self._edited_files(edited)} changed after these rows finished"
        elif outdated and self.unfinished:
            cause = "These rows have no record of the program's version"
        else:
            return
        message = (
            f"{cause}: {_some(edited or outdated)}. They will not be ranked with new runs. To train"
            " them again, add --retrain-outdated, which keeps the old results, or choose another"
            " --out."
        )
        if not self.unfinished and outdated == finished:
            raise Refused(message)
        print(message)

    def _edited_files(self, names: list[str]) -> str:
        now = self.program.record({}, {})
        earlier = (records.read_record(self.out / name) for name in names)
        edited = {file for record in earlier if record for file in record.edited_files(now)}
        return _some(sorted(edited)) or "The program"


def _some(names: list[str]) -> str:
    return shorten(", ".join(names), 400)
