"""An episode's exercises, and the starter and solution that one marked cell yields."""

import re
from dataclasses import dataclass
from pathlib import Path

from tfhpc import sites
from tfhpc.lesson import source
from tfhpc.lesson.markup import MarkupError, directives

_ANSWER = re.compile(
    r"^(?P<margin> *)# <answer>\n(?P<solution>.*?)"
    r"(?:^ *# <starter>\n(?P<starter>.*?))?^ *# </answer>$\n?",
    re.MULTILINE | re.DOTALL,
)
_MARKER = re.compile(r"# </?(answer|starter)>")
CHECK_CALL = re.compile(r"""\bcheck\(\s*["']([\w-]+)["']""")


@dataclass
class Exercise:
    label: str
    title: str
    task: str  # MyST, with paths relative to episodes/
    starter: str = ""  # empty for an exercise without code
    solution: str = ""


def has_answer(code: str) -> bool:
    return bool(_MARKER.search(code))


def solution_code(code: str) -> str:
    solved = _ANSWER.sub(r"\g<solution>", code)
    if has_answer(solved):
        raise MarkupError("# <answer> and # </answer> must pair up, each on its own line", code)
    return solved.rstrip()


def starter_code(code: str) -> str:
    def blank(match: re.Match[str]) -> str:
        if match["starter"] is None:
            return f"{match['margin']}...  # your code here\n"
        return re.sub(r"^( *)# ?", r"\1", match["starter"], flags=re.MULTILINE)

    return _ANSWER.sub(blank, code).rstrip()


def check_names(page: Path, core: bool = False) -> list[str]:
    """Return the names that a page gives to `check`, in order. With `core`, only its core's."""
    text = page.read_text(encoding="utf-8")
    if core:
        text = text.partition(f"\n## {source.FURTHER}\n")[0]
    return list(dict.fromkeys(CHECK_CALL.findall(text)))


def exercises(page: Path, site: sites.Site | None = None) -> list[Exercise]:
    """Return a page's exercises. Refuse a solution or an answer that is out of its place."""
    found: list[Exercise] = []
    solving = None  # the exercise whose solution has begun and has not yet ended
    with source.located(page):
        for cell in source.read_cells(page, site or sites.load()):
            if cell.cell_type == "code":
                if has_answer(cell.source):
                    _add_answer(solving, cell.source)
                continue
            for fence in directives(cell.source):
                if fence.name == "exercise":
                    label = fence.options.get("label", "")
                    found.append(Exercise(label, fence.argument, fence.body))
                elif fence.name == "solution-start":
                    if solving or not found or found[-1].label != fence.argument:
                        message = "a solution must follow its exercise, and be closed"
                        raise MarkupError(message, fence.source.splitlines()[0])
                    solving = found[-1]
                elif fence.name == "solution-end":
                    solving = None
        if solving:
            raise MarkupError("this solution has no solution-end", f"start}} {solving.label}")
    return found


def _add_answer(exercise: Exercise | None, code: str) -> None:
    if exercise is None or exercise.starter:
        raise MarkupError("an answer belongs in a solution, one each", code)
    exercise.starter = starter_code(code)
    exercise.solution = solution_code(code)
