"""The quiz and its key: every question, or those that a workshop answers."""

from typing import Any

import tomllib

from tfhpc import lesson
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import table
from tfhpc.paths import ROOT
from tfhpc.sites import Site


def render(site: Site, workshop: Workshop | None) -> str:
    episodes = workshop.episodes if workshop else lesson.episodes()
    links = {
        episode.number: f"[{episode.number}](../episodes/{episode.name}.md)" for episode in episodes
    }
    quiz = tomllib.loads((ROOT / "instructors/quiz.toml").read_text(encoding="utf-8"))
    asked = [question for question in quiz["question"] if links.keys() & question["episodes"]]
    if not asked:
        return "No question is about this workshop's episodes."

    parts = [] if workshop else [_questions_by_track(asked)]
    parts.append("## Questions")
    key = []
    for number, question in enumerate(asked, 1):
        parts.append(f"**{number}.** {question['asks']}")
        options = zip("abcd", question["options"], strict=False)
        parts.append("\n".join(f"- {letter}. {option}" for letter, option in options))
        taught_in = [links[episode] for episode in question["episodes"] if episode in links]
        key.append((number, question["right"], question["why"], ", ".join(taught_in)))
    answers = table(("Question", "Answer", "Why", "Episode"), key)
    parts.append("## Answers")
    parts.append(f":::{{dropdown}} The key, and what a wrong answer tells you\n{answers}\n:::")
    return "\n\n".join(parts)


def _questions_by_track(questions: list[dict[str, Any]]) -> str:
    """Return a table of the questions that each track's episodes answer."""
    rows = []
    for track in lesson.TRACKS:
        taught = {episode.number for episode in lesson.episodes() if track in episode.tracks}
        numbers = [
            str(number)
            for number, question in enumerate(questions, 1)
            if taught.intersection(question["episodes"])
        ]
        rows.append((track, ", ".join(numbers)))
    return table(("Track", "Questions to ask"), rows)
