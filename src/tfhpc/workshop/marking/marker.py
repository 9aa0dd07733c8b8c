"""Marking a whole folder."""

from collections.abc import Iterator
from pathlib import Path

from tfhpc import files, lesson
from tfhpc.checks import CORRECT
from tfhpc.errors import UserError
from tfhpc.lesson import archive
from tfhpc.lesson.edition import own_files
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.workshop.marking import gradebook, hand_ins, limits


def mark(
    folder: Path, out: Path, workshop: Workshop, seconds: float, gigabytes: float
) -> Iterator[str]:
    """Yield a line for each notebook, and write the gradebook after the last."""
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    if out.exists():
        raise UserError(f"{out} exists, and may hold your own changes. Choose another --out.")
    found = list(hand_ins.find(folder, workshop.episodes))
    if not any(one.episode for one in found):
        raise UserError(f"No notebook in {folder} has an exercise to mark. Unpack any zip files.")
    files.write(out, b"")  # a folder that cannot be written is refused before the hours of work
    out.unlink()
    material = dict(archive.read(lesson.ROOT, "slurm")) | dict(
        archive.read(lesson.ROOT, "recorded")
    )
    material |= own_files(workshop)
    yield "This runs the students' code, with all the rights of your account."
    for number, one in enumerate(found, 1):
        if one.episode:
            limits.run(one, material, seconds, gigabytes)
        right = sum(said == CORRECT for said in one.verdicts.values())
        yield f"{number}/{len(found)} {one.student}, {one.file}: {right} correct. {one.note}"
    files.write(out, gradebook.as_csv(found))
    yield f"The marks are in {out}."
