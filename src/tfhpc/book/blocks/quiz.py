"""The quiz and its key: every question, or those that a workshop answers."""

import tomllib

from tfhpc import lesson
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import table
from tfhpc.sites import Site

_BY_TRACK = "Ask questions 1-6 for a half day, 1-9 for one day, and all twelve for two days."


def render(site: Site, workshop: Workshop | None = None) -> str:
    names = {e.number: e.name for e in (workshop.episodes if workshop else lesson.episodes())}
    every = tomllib.loads((lesson.ROOT / "instructors/quiz.toml").read_text(encoding="utf-8"))
    asked = [question for question in every["question"] if names.keys() & question["episodes"]]
    if not asked:
        return "No question is about this workshop's episodes."
    parts, key = [*[_BY_TRACK] * (not workshop), "## Questions"], []
    for number, question in enumerate(asked, 1):
        options = zip("abcd", question["options"], strict=False)
        parts.append(f"**{number}.** {question['asks']}")
        parts.append("\n".join(f"- {letter}. {option}" for letter, option in options))
        links = [f"[{n}](../episodes/{names[n]}.md)" for n in question["episodes"] if n in names]
        key.append((number, question["right"], question["why"], ", ".join(links)))
    answers = table(("Question", "Answer", "Why", "Episode"), key)
    box = f":::{{dropdown}} The key, and what a wrong answer tells you\n{answers}\n:::"
    return "\n\n".join([*parts, "## Answers", box])
