"""Exercises that are data, so that the site can judge them too. See docs/questions.md."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tfhpc.checks import attempted, require
from tfhpc.checks.questions.judge import judge
from tfhpc.checks.questions.reader import FOLDER, Question, load

__all__ = ["FOLDER", "Question", "as_check", "load", "values_of"]


def as_check(name: str, folder: Path = FOLDER) -> Callable[..., str | None]:
    """Make a question into a function like any other check, which returns its note if any."""
    question = load(folder)[name]
    names = [question.dictionary] if question.dictionary else [part.key for part in question.parts]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(argument, kind) for argument in names])

    def function(*answers: Any, **named_answers: Any) -> str | None:
        arguments = signature.bind(*answers, **named_answers).args
        return judge(question, values_of(question, *arguments)) or None

    function.__dict__["__signature__"] = signature
    return function


def values_of(question: Question, *arguments: Any) -> list[Any]:
    """Return one value for each part, from what a notebook gives to `check`."""
    if not question.dictionary:
        return list(arguments)
    (answer,) = arguments
    keys = [part.key for part in question.parts]
    require(
        isinstance(answer, Mapping) and set(answer) >= set(keys),
        f"answer with a dictionary that has these keys: {list(dict.fromkeys(keys))}.",
    )
    values: list[Any] = []
    for key in dict.fromkeys(keys):
        given, count = answer[key], keys.count(key)
        attempted(given)
        require(
            count == 1 or (isinstance(given, list | tuple) and len(given) == count),
            f"for {key}, give {count} values in brackets, as the starter does.",
        )
        values += [given] if count == 1 else given
    return values
