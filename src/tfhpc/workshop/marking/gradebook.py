"""The two tables that marking writes: the marks of each student, and the fate of each file."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from tfhpc.checks import CORRECT
from tfhpc.checks.starters import is_project_step
from tfhpc.lesson import Episode
from tfhpc.lesson.exercises import check_names
from tfhpc.workshop.marking.confined import Result
from tfhpc.workshop.marking.hand_ins import HandIn
from tfhpc.workshop.marking.roster import Row

NOT_MARKED = "not marked"
_MOST_FILES_NAMED = 5  # in one student's notes


class Gradebook:
    """The results of a class. It has the exercises of the episodes that anyone handed in."""

    def __init__(
        self, rows: list[Row], results: dict[HandIn, Result], episodes: list[Episode]
    ) -> None:
        self.rows = rows
        self.results = results
        seen = set()
        for notebook, result in results.items():
            seen |= notebook.exercises | result.verdicts.keys()
        self.exercises = {
            episode: check_names(episode.path)
            for episode in sorted(episodes, key=lambda episode: episode.name)
            if seen.intersection(check_names(episode.path))
        }
        self.project_steps = [
            name for names in self.exercises.values() for name in names if is_project_step(name)
        ]
        self.core = {}
        for episode in self.exercises:
            names = check_names(episode.path, core=True)
            self.core[episode] = [name for name in names if not is_project_step(name)]

    def marks(self) -> bytes:
        """Return a CSV file with a row for each student, and a column for each exercise."""
        columns = {
            name: f"{episode.number} {name}"
            for episode, names in self.exercises.items()
            for name in names
        }
        core = {name for names in self.core.values() for name in names}
        table: list[list[str | int]] = [
            ["student", "core", "core out of", "further", *columns.values(), "notes"]
        ]
        for row in self.rows:
            right = self._right(row.hand_ins) & columns.keys()
            totals = [len(right & core), len(core), len(right - core)]
            marks: list[str | int] = [
                NOT_MARKED if is_project_step(name) else int(name in right) for name in columns
            ]
            table.append([row.name, *totals, *marks, "; ".join(self._notes(row))])
        return _as_csv(table)

    def files(self, hand_ins: list[HandIn]) -> bytes:
        """Return a CSV file that says of every file whose it is, and whether it was marked."""
        owners = {hand_in: row.name for row in self.rows for hand_in in row.hand_ins}
        table = [["file", "student", "result"]]
        for hand_in in hand_ins:
            if hand_in in self.results:
                fate = f"marked: {len(self._right([hand_in]))} correct"
            else:
                fate = f"not marked: {_why_not_marked(hand_in)}"
            table.append([hand_in.path, owners.get(hand_in, ""), fate])
        return _as_csv(table)

    def _right(self, hand_ins: list[HandIn]) -> set[str]:
        right = set()
        for notebook in filter(self.results.__contains__, hand_ins):
            verdicts = self.results[notebook].verdicts
            right |= {name for name, verdict in verdicts.items() if verdict == CORRECT}
        return right

    def _notes(self, row: Row) -> list[str]:
        marked = [hand_in for hand_in in row.hand_ins if hand_in in self.results]
        notes = list(row.notes)
        for notebook in marked:
            notes += [f"{notebook.path}: {note}" for note in remarks(self.results[notebook])]

        # Beside marked notebooks, a student's other files are worth a note only if they are odd.
        unmarked = [
            hand_in
            for hand_in in row.hand_ins
            if hand_in not in marked and (hand_in.needs_a_look or hand_in.cells or not marked)
        ]
        notes += [f"{one.path}: {_why_not_marked(one)}" for one in unmarked[:_MOST_FILES_NAMED]]
        if len(unmarked) > _MOST_FILES_NAMED:
            notes.append(f"{len(unmarked) - _MOST_FILES_NAMED} more files were not marked")

        for episode, names in self.exercises.items():
            notebooks = [notebook for notebook in marked if notebook.exercises.intersection(names)]
            if notebooks:
                notes += self._notes_on_episode(episode, notebooks)
        return notes

    def _notes_on_episode(self, episode: Episode, notebooks: list[HandIn]) -> list[str]:
        notes = []
        if len({notebook.cells for notebook in notebooks}) > 1:
            paths = ", ".join(notebook.path for notebook in notebooks)
            notes.append(
                f"{len(notebooks)} notebooks of Episode {episode.number} ({paths}):"
                " the best answers count"
            )
        checked = {name for notebook in notebooks for name in self.results[notebook].verdicts}
        missed = [name for name in self.core[episode] if name not in checked]
        if missed:
            notes.append(f"never checked: {', '.join(missed)}")
        return notes


def remarks(result: Result) -> list[str]:
    """Say what went wrong in one notebook, for the instructor to judge."""
    notes = [result.stopped] if result.stopped else []
    if result.errors:
        notes.append(f"cells that failed: {len(result.errors)}, the first with {result.errors[0]}")
    for name in dict.fromkeys(result.changed):
        if result.verdicts[name] != CORRECT:
            notes.append(f"{name[:50]} was right, but its last answer is wrong")
    return notes


def _why_not_marked(hand_in: HandIn) -> str:
    return hand_in.why_not_marked or "no exercise of this workshop"


def _as_csv(table: Iterable[Sequence[str | int]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_not_a_formula(cell) for cell in row] for row in table)
    # Excel reads accents correctly only if the file begins with the byte order mark.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _not_a_formula(cell: str | int) -> str | int:
    """A spreadsheet would run a cell that begins as a formula does."""
    if isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell):
        return f"'{cell}"
    return cell
