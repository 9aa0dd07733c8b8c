"""Says a trial's verdict, for a terminal or as JSON."""

import textwrap
from dataclasses import asdict
from typing import Any

from tfhpc.text import printable
from tfhpc.trial.verdict import Problem, Verdict

FORMAT = 1
MOST_PROBLEMS = 4
_HEADINGS = {
    "ready": "Ready.",
    "unfinished": "Unfinished.",
    "failed": "Not ready.",
    "undecided": "Undecided.",
}


def describe(verdict: Verdict) -> str:
    parts = [_wrap(f"{_HEADINGS[verdict.outcome]} {verdict.summary}")]
    for number, problem in enumerate(verdict.problems[:MOST_PROBLEMS]):
        parts.append(_problem(problem, "Also" if number else "The cause is"))
    if verdict.request:
        parts.append("Ask for:")
        for option, basis in verdict.request.items():
            parts[-1] += f"\n  #SBATCH {option}\n{_wrap(f'{basis[0].upper()}{basis[1:]}.', 6)}"
    notes = [_wrap(note) for note in verdict.notes]
    if verdict.log:
        notes.append(f"The trial's log: {verdict.log}")
    text = "\n\n".join(filter(None, [*parts, "\n".join(notes)]))
    return "\n".join(printable(line, instead=" ") for line in text.split("\n"))


def as_data(verdict: Verdict) -> dict[str, Any]:
    """Return what `--json` prints. reference/try.md lists the keys."""
    problems = [
        {
            "kind": problem.kind,
            "message": problem.message,
            "file": problem.places[0].file if problem.places else None,
            "line": problem.places[0].line if problem.places else None,
            "places": [asdict(place) for place in problem.places],
            "advice": problem.advice,
        }
        for problem in verdict.problems
    ]
    return {
        "format": FORMAT,
        "verdict": verdict.outcome,
        "summary": verdict.summary,
        "cause": problems[0] if problems else None,
        "also": problems[1:],
        "request": [{"option": one, "basis": basis} for one, basis in verdict.request.items()],
        "notes": verdict.notes,
        "job": verdict.job,
        "log": verdict.log,
    }


def _problem(problem: Problem, opening: str) -> str:
    lines = [f"{opening}:"]
    if problem.places:
        lines = [f"{opening} in {problem.places[0]}:", f"    {problem.places[0].code[:200]}"]
    lines.append(_wrap(problem.message, 2))
    others = problem.places[1:]
    for place in dict.fromkeys([*others[:1], *others[-1:]]):  # the caller, and the script's line
        lines.append(f"  See also {place}: {place.code[:100]}")
    if problem.advice:
        lines.append(_wrap(problem.advice, 2))
    return "\n".join(lines)


def _wrap(text: str, indent: int = 0) -> str:
    wrapper = textwrap.TextWrapper(88, " " * indent, " " * indent)
    wrapper.break_on_hyphens = wrapper.break_long_words = False
    return "\n".join(wrapper.fill(line) for line in text.strip().split("\n"))
