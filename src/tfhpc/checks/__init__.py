"""Exercise checks. `check("a-name", ...)` finds a question, or `check_a_name` in a module here."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfhpc.checks import sharing, starters
from tfhpc.errors import UserError

CORRECT, NOT_YET, TO_DO = "correct", "not yet", "to do"
OWN_CHECKS = Path("../checks")  # an instructor's, as a notebook finds them
observers: list[Callable[[str, str], None]] = []  # each is told the name and the verdict


class NotYet(Exception):
    """The answer is wrong. The message says what is wrong and where to look."""


class ToDo(Exception):
    """The exercise has not been attempted."""


def check(name: str, *answers: Any, **named_answers: Any) -> None:
    """Print a verdict on an answer. A wrong one never raises, so Run All always finishes."""
    judge = _find(name)
    try:
        attempted(*answers, *named_answers.values())
        note = judge(*answers, **named_answers)
    except ToDo as hint:
        print(f"Still to do: {hint}")
        _report(name, TO_DO)
    except NotYet as hint:
        print(f"Not yet: {hint}")
        _report(name, NOT_YET, hint)
    except Exception as error:  # the learner's own code may raise anything
        print(f"Not yet: trying your answer raised {type(error).__name__}: {str(error).strip()}")
        _report(name, NOT_YET, error)
    else:
        print(f"Correct.\n{note}" if note else "Correct.")
        _report(name, CORRECT)


def attempted(*values: Any, hint: str = "replace each ... with your answer.") -> None:
    """Stop if a value is still the starter's `...`, or the None of an unfinished function."""
    for value in values:
        if value is None or value is ...:
            raise ToDo(hint)
        if isinstance(value, dict):
            value = list(value.values())
        if isinstance(value, list | tuple) and any(item is ... for item in value):
            raise ToDo(hint)


def require(condition: Any, hint: str) -> None:
    """Stop with the hint unless the condition holds."""
    if not condition:
        raise NotYet(hint)


def _report(name: str, verdict: str, problem: Exception | None = None) -> None:
    for observer in observers:
        observer(name, verdict)
    top = sharing.top_of_copy()
    folder = sharing.class_folder(top)
    if not folder:
        return
    from tfhpc.checks.diagnosis import diagnosis  # which imports this module

    if verdict == NOT_YET and starters.is_untouched(name, top):
        verdict, problem = TO_DO, None
    if verdict == CORRECT and starters.is_project_step(name):
        starters.note_passed_step(top / "project", name)
    sharing.tell_once()
    sharing.leave(folder, name, verdict, "" if problem is None else diagnosis(problem))


def _find(name: str) -> Callable[..., str | None]:
    """Find a check among the lesson's, and then among the instructor's own."""
    from tfhpc.checks import questions  # which imports this module

    function = "check_" + name.replace("-", "_")
    if name in questions.load(questions.FOLDER):
        return questions.as_check(name, questions.FOLDER)
    if path := _file_that_defines(function, Path(__file__).parent):
        return getattr(importlib.import_module(f"{__name__}.{path.stem}"), function)
    if name in questions.load(OWN_CHECKS):
        return questions.as_check(name, OWN_CHECKS)
    if path := _file_that_defines(function, OWN_CHECKS):
        return getattr(_import_file(path), function)
    raise UserError(f"There is no exercise called {name!r}. Was the check(...) line changed?")


def _file_that_defines(function: str, folder: Path) -> Path | None:
    # Searching the text spares a notebook from importing every other episode's libraries.
    for path in sorted(folder.glob("[!_]*.py")):
        if f"\ndef {function}(" in "\n" + path.read_text(encoding="utf-8-sig"):
            return path
    return None


def _import_file(path: Path) -> object:
    spec = importlib.util.spec_from_file_location(f"own_checks_{path.stem}", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module
