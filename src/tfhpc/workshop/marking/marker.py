"""Marking a whole folder: find the students, run their notebooks, and write the marks."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfhpc import lesson
from tfhpc.checks import CORRECT
from tfhpc.data import climates
from tfhpc.errors import UserError
from tfhpc.lesson import copies
from tfhpc.lesson.edition import own_files
from tfhpc.lesson.exercises import check_names
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.workshop import staged
from tfhpc.workshop.marking import confined, gradebook, hand_ins, roster
from tfhpc.workshop.marking.confined import Result, Setting
from tfhpc.workshop.marking.hand_ins import HandIn
from tfhpc.workshop.marking.saved import Saved


def mark(
    folder: Path,
    out: Path,
    workshop: Workshop | None,
    *,
    seconds: float,
    gigabytes: float,
    software: Sequence[Path] = (),
    folder_each: bool = False,
) -> Iterator[str]:
    """Yield a line for each notebook, and write the marks after the last.

    With no workshop, every episode of the lesson is marked.
    """
    progress_file = out.with_name(f".{out.name}.progress")
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    if out.exists() and not progress_file.exists():
        raise UserError(f"{out} exists, and may hold your own changes. Choose another --out.")

    episodes = workshop.episodes if workshop else lesson.episodes()
    files = hand_ins.read(folder)
    rows = roster.rows(files, list(dict.fromkeys(episodes + lesson.episodes())), folder_each)
    notebooks = _notebooks_to_run(rows, episodes)
    if not notebooks:
        raise UserError(
            f"No notebook in {folder} has an exercise to mark. Unpack any archive that is not a zip"
            " file. For episodes of your own, give your workshop file as --workshop."
        )
    yield f"Students: {len(rows)}. Notebooks to mark: {len(notebooks)}."

    if any(staged.uses_tiles(cell) for notebook in notebooks for cell in notebook.cells):
        climates.folder()  # Otherwise each notebook would spend its time on making the tiles.
    lesson_files = copies.read("slurm", "recorded") | (own_files(workshop) if workshop else {})
    private = [folder, out.parent, Path.home()]
    setting = Setting(lesson_files, seconds, gigabytes, _existing(software), private)
    saved = Saved(progress_file, setting)
    if any(saved.get(notebook.cells) is None for notebook in notebooks):
        confined.require_working(setting)
    saved.create()

    results = {}
    for number, (notebook, student) in enumerate(notebooks.items(), 1):
        earlier = saved.get(notebook.cells)
        result = results[notebook] = earlier or _run(notebook, setting)
        if not earlier:
            saved.add(notebook.cells, result)
        right = list(result.verdicts.values()).count(CORRECT)
        notes = ["as found before"] if earlier else []
        notes += gradebook.remarks(result)
        line = f"{number}/{len(notebooks)} {student}, {notebook.path}: {right} correct"
        yield "; ".join([line, *notes])

    book = gradebook.Gradebook(rows, results, episodes)
    marks_file = _write_new(out, book.marks())
    list_file = _write_new(marks_file.with_stem(f"{marks_file.stem}-files"), book.files(files))
    progress_file.unlink(missing_ok=True)
    if marks_file != out:
        yield f"{out} has appeared since marking began, and stays as it is."
    yield f"Files that were not marked: {len(files) - len(results)}. {list_file} lists every file."
    if book.project_steps:
        yield (
            "The research project's steps are not marked and are in no total, because their"
            f" answers are files in project/: {', '.join(book.project_steps)}."
        )
    yield f"The marks are in {marks_file}."


def _notebooks_to_run(rows: list[roster.Row], episodes: list[lesson.Episode]) -> dict[HandIn, str]:
    """Choose the notebooks that have an exercise of these episodes, with their students' names."""
    exercises = {episode: set(check_names(episode.path)) for episode in episodes}
    notebooks = {}
    handed_in = set()
    for row in rows:
        for hand_in in row.hand_ins:
            own = {episode for episode in episodes if exercises[episode] & hand_in.exercises}
            if own:
                notebooks[hand_in] = row.name
                handed_in |= own
    missing = [name for name in staged.missing(handed_in) if name in staged.NOTEBOOKS_NEED]
    if missing:
        raise UserError(
            "The notebooks need files that are not staged, so right answers would get no marks."
            f" On a login node, run: tfhpc fetch {' '.join(missing)}"
        )
    return notebooks


def _existing(software: Sequence[Path]) -> list[Path]:
    for path in software:
        if not path.exists():
            raise UserError(f"There is no {path}, which you gave as --software.")
    return list(software)


def _run(notebook: HandIn, setting: Setting) -> Result:
    result = confined.run(notebook.cells, setting)
    if result.stopped == confined.ENDED_EARLY:
        # At a job's time limit, Slurm may end the notebook a moment before it ends us. That must
        # not be saved as the student's result, so only a second early end is believed.
        result = confined.run(notebook.cells, setting)
    return result


def _write_new(wanted: Path, content: bytes) -> Path:
    """Write a file that only we can read, as NAME-2 or NAME-3 if the wanted name is taken."""
    path = wanted
    for number in itertools.count(2):
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            break
        except FileExistsError:
            path = wanted.with_stem(f"{wanted.stem}-{number}")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
    except OSError as error:
        path.unlink()
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Make room, and run the same command again."
            " It remembers the results."
        ) from error
    return path
