"""One row for each student, and one column for each exercise."""

import csv
import io
import re
from collections import defaultdict

from tfhpc.checks import CORRECT
from tfhpc.lesson.exercises import check_names
from tfhpc.workshop.marking.hand_ins import HandIn


def as_csv(hand_ins: list[HandIn]) -> bytes:
    episodes = sorted({one.episode for one in hand_ins if one.episode}, key=lambda e: e.name)
    columns = {name: f"{e.number} {name}" for e in episodes for name in check_names(e.path)}
    core = {name for episode in episodes for name in check_names(episode.path, core=True)}
    students = defaultdict(list)
    for one in hand_ins:
        students[one.student].append(one)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["student", "core", "core out of", "further", *columns.values(), "notes"])
    for student, own in sorted(students.items()):
        right = {name for one in own for name, said in one.verdicts.items() if said == CORRECT}
        right &= columns.keys()
        totals = len(right & core), len(core), len(right - core)
        marks = [int(name in right) for name in columns]
        writer.writerow([_as_text(student), *totals, *marks, _as_text(_notes(own))])
    return text.getvalue().encode("utf-8-sig")  # by that mark Excel knows how to read accents


def _notes(own: list[HandIn]) -> str:
    notes = [f"{one.file}: {one.note}" for one in own if one.note]
    for episode in dict.fromkeys(one.episode for one in own if one.episode):
        same = [one for one in own if one.episode == episode]
        ran = {name for one in same for name in one.verdicts}
        if len(same) > 1:
            notes.append(
                f"{len(same)} notebooks of Episode {episode.number}: the best answers count"
            )
        if missed := [name for name in check_names(episode.path, core=True) if name not in ran]:
            notes.append(f"never checked: {', '.join(missed)}")
    return "; ".join(notes)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins as a formula does."""
    return f"'{cell}" if re.match(r"\s*[=+@-]|[\t\r]", cell) else cell
