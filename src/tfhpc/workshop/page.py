"""The class view as two web pages: one with names, and one without for the projector."""

import os
import time
from collections import Counter
from pathlib import Path

from tfhpc import files, templates
from tfhpc.errors import UserError
from tfhpc.markdown import table
from tfhpc.workshop.progress import Progress, Tally
from tfhpc.workshop.status import Queue
from tfhpc.workshop.view import View

USUAL_SECONDS = 20
# Learners write their own records. So the projector shows a cause only if this many have it,
# and no learner can put a classmate's name, or anything else, in front of the room.
FEWEST_TO_PROJECT = 2
EXERCISES_TO_PROJECT = 5  # Nobody scrolls a projector.
_TEMPLATE = Path(__file__).with_name("page.html")
_FIRST_LINE = '<!doctype html><meta charset="utf-8"><!-- tfhpc workshop status'


def projector_path(path: Path) -> Path:
    """Return the place of the page without names."""
    return path.with_stem(f"{path.stem}-projector")


def write(view: View, path: Path, seconds: int) -> None:
    """Write both pages, which a browser then loads again every `seconds`."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--html needs a file name that ends in .html, and {path} does not.")
    pages = {path: render(view, seconds, has_names=True)}
    pages[projector_path(path)] = render(view, seconds, has_names=False)
    for place in pages:
        _refuse_another_file(place)
    earlier_mask = os.umask(0o077)  # Learners must not read one another's records.
    try:
        for place, page in pages.items():
            if place.exists():
                place.chmod(0o600)  # The new file takes the mode of the old one.
            files.write(place, page.encode(errors="replace"))
    finally:
        os.umask(earlier_mask)


def render(view: View, seconds: int, has_names: bool) -> str:
    """Return one page. It needs no other file, and reloads without JavaScript."""
    clock = time.strftime("%H:%M:%S", time.localtime(view.time))
    text = f"{view.title}, at {clock}\n\n{view if has_names else _without_names(view)}"
    return templates.render(
        _TEMPLATE,
        first_line=_FIRST_LINE,
        text=text.replace("<", "\u2039").replace(">", "\u203a"),  # so it cannot end its comment
        view=view,
        clock=clock,
        seconds=seconds,
        has_names=has_names,
        latest_exercises=_latest_exercises(view.progress) if view.progress else [],
        shared_causes=_shared_causes(view.queue) if view.queue else [],
    )


def _refuse_another_file(path: Path) -> None:
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_FIRST_LINE)) in (b"", _FIRST_LINE.encode()):
                return
    raise UserError(f"{path} exists, and is not a page of this command. Give --html another name.")


def _latest_exercises(progress: Progress) -> list[Tally]:
    """Choose the exercises that the class is doing now, and keep them in the programme's order."""
    by_time = sorted(progress.exercises, key=lambda tally: tally.usual_time)
    latest = by_time[-EXERCISES_TO_PROJECT:]
    return [tally for tally in progress.exercises if tally in latest]


def _shared_causes(queue: Queue) -> list[tuple[str, int]]:
    """Return the causes of failure that several learners have, each with how many have it."""
    pairs = {(row.cause, row.job.user) for row in queue.failed if not row.is_put_right}
    counts = Counter(sorted(cause for cause, _ in pairs))
    return [(cause, count) for cause, count in counts.most_common() if count >= FEWEST_TO_PROJECT]


def _without_names(view: View) -> str:
    parts = []
    if view.progress:
        rows = [
            (f"{one.episode} {one.name}", len(one.solved_by), len(one.diagnoses), one.untried)
            for one in _latest_exercises(view.progress)
        ]
        parts.append(table(("Exercise", "Correct", "Not yet", "Untried"), rows, numbers=3))
    if queue := view.queue:
        parts.append(f"Jobs running: {len(queue.running)}. Waiting: {len(queue.waiting)}.")
        parts += [f"{count} learners: {cause}" for cause, count in _shared_causes(queue)]
    return "\n\n".join(parts)
