"""The two surveys, from the question that each episode opens with."""

import re
from pathlib import Path

from tfhpc import lesson, templates
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import as_text, table
from tfhpc.sites import Site


def render(site: Site, workshop: Workshop | None) -> str:
    episodes = workshop.episodes if workshop else lesson.episodes()
    rows = [(_question(episode), "☐", "☐", "☐") for episode in episodes]
    return templates.render(
        Path(__file__).with_name("surveys.md.in"),
        title=as_text(workshop.title) if workshop else "TensorFlow on HPC",
        confidence=table(("Question", "No", "With notes", "Yes"), rows),
    )


def _question(episode: lesson.Episode) -> str:
    text = episode.path.read_text(encoding="utf-8")
    first = re.search(r"(?m)^:class: questions\n[-*] (.*)", text)
    question = first[1] if first else episode.title
    return f"{int(episode.number)}. {question}".replace("|", "\\|")
