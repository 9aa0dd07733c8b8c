"""Every exercise with its starter, and without its solution: the cores first, a sheet each."""

import re

from tfhpc import lesson
from tfhpc.lesson.exercises import Exercise, exercises
from tfhpc.lesson.markup import code_block
from tfhpc.lesson.source import FURTHER
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.sites import Site

_TRACKS = """<p role="radiogroup" aria-label="Track"><b>Track:</b>
<label><input type="radio" name="track" id="half-day"> half day</label>
<label><input type="radio" name="track" id="one-day"> one day</label>
<label><input type="radio" name="track" checked> two days</label></p>
"""
_CHOICES = """<div class="handout-choices">
<p class="advice">Choose what to print. Each episode starts a new sheet, and a task stays on one
page with its code.</p>
{}<p><label><input type="checkbox" id="with-further" checked> With the further exercises, at the
end</label></p>
</div>"""


def render(site: Site, workshop: Workshop | None = None) -> str:
    cores, extras = [], []
    for episode in workshop.episodes if workshop else lesson.episodes():
        further_text = episode.path.read_text(encoding="utf-8").partition(f"\n## {FURTHER}\n")[2]
        further_labels = re.findall(r"^:label: (\S+)", further_text, re.MULTILINE)
        core: list[str] = []
        further: list[str] = []
        for number, exercise in enumerate(exercises(episode.path, site), 1):
            part = further if exercise.label in further_labels else core
            part.append(_task(episode, number, exercise))
        title, notebook = f"{episode.name[:2]} {episode.title}", f"`notebooks/{episode.name}.ipynb`"
        note = f"{episode.exercises} minutes, in {notebook}."
        note += "" if workshop else f" Tracks: {', '.join(episode.tracks)}."
        cores += [_sheet(title, episode.tracks, note), *core]
        if further:
            note = f"Not taught live. In {notebook}, under “{FURTHER}”."
            extras += [_sheet(f"{title}: further", (*episode.tracks, "further"), note), *further]
    return "\n\n".join([_CHOICES.format("" if workshop else _TRACKS), *cores, *extras])


def _sheet(title: str, classes: tuple[str, ...], note: str) -> str:
    return f"## {title}\n\n:::{{container}} handout-sheet {' '.join(classes)}\n{note}\n:::"


def _task(episode: lesson.Episode, number: int, exercise: Exercise) -> str:
    task = exercise.task.replace("](#", f"]({episode.name}.md#")
    task = re.sub(r"\]\((?=\d\d-[\w-]+\.md)", "](../episodes/", task)
    starter = code_block(exercise.starter, "python") if exercise.starter else ""
    return f"### {int(episode.name[:2])}.{number} {exercise.title}\n\n{task}\n\n{starter}"
