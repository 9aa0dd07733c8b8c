"""The quiz and its key: every question, or those that a workshop answers."""

import tomllib

from tfhpc import lesson
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import table
from tfhpc.paths import ROOT
from tfhpc.sites import Site

_BY_TRACK = "Ask questions 1-6 for a half day, 1-9 for one day, and all twelve for two days."


def render(site: Site, workshop: Workshop | None) -> str:
    episodes = workshop.episodes if workshop else lesson.episodes()
    links = {
        episode.number: f"[{episode.number}](../episodes/{episode.name}.md)" for episode in episodes
    }
    quiz = tomllib.loads((ROOT / "instructors/quiz.toml").read_text(encoding="utf-8"))
    asked = [question for question in quiz["question"] if links.keys() & question["episodes"]]
    if not asked:
        return "No question is about this workshop's episodes."

    parts = [] if workshop else [_BY_TRACK]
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
