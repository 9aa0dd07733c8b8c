"""Every exercise with its starter, and without its solution: the cores first, a sheet each."""

import re
from pathlib import Path

from tfhpc import lesson, templates
from tfhpc.lesson import Episode
from tfhpc.lesson.exercises import Exercise, exercises
from tfhpc.lesson.markup import code_block
from tfhpc.lesson.source import FURTHER
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import as_text
from tfhpc.sites import Site


def render(site: Site, workshop: Workshop | None) -> str:
    episodes = workshop.episodes if workshop else lesson.episodes()
    sheets = [(episode, *_tasks(episode, site)) for episode in episodes]
    template = Path(__file__).with_name("handout.md.in")
    title = as_text(workshop.title) if workshop else ""
    return templates.render(template, sheets=sheets, title=title, offers_tracks=not workshop)


def _tasks(episode: Episode, site: Site) -> tuple[list[str], list[str]]:
    """Return the tasks of an episode's core, and those of its further topics."""
    further_text = episode.path.read_text(encoding="utf-8").partition(f"\n## {FURTHER}\n")[2]
    further_labels = re.findall(r"^:label: (\S+)", further_text, re.MULTILINE)
    core, further = [], []
    for number, exercise in enumerate(exercises(episode.path, site), 1):
        if exercise.label in further_labels:
            further.append(_task(episode, number, exercise))
        else:
            core.append(_task(episode, number, exercise))
    return core, further


def _task(episode: Episode, number: int, exercise: Exercise) -> str:
    # The task's links were written for a page in episodes/.
    task = exercise.task.replace("](#", f"]({episode.name}.md#")
    task = re.sub(r"\]\((?=\d\d-[\w-]+\.md)", "](../episodes/", task)
    starter = code_block(exercise.starter, "python") if exercise.starter else ""
    return f"### {int(episode.number)}.{number} {exercise.title}\n\n{task}\n\n{starter}"
