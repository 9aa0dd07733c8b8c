"""Which hint a learner got, in the lesson's own words: a hint may quote their code or values."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import tomllib

from tfhpc.checks import OWN_CHECKS, NotYet

Wording = tuple[str, ...]
"""The fixed parts of a string, between the gaps where it takes values."""

_GAP = "\0"


def diagnosis(problem: Exception) -> str:
    """Return the hint as it is written in the check, with … for each value that was filled in."""
    if not isinstance(problem, NotYet):
        built_in = next(kind for kind in type(problem).__mro__ if kind.__module__ == "builtins")
        return f"trying the answer raised {built_in.__name__}"
    fitting = [wording for wording in _wordings() if _fits(wording, str(problem))]
    if not fitting:
        return "another hint"
    longest = max(fitting, key=lambda wording: len("".join(wording)))
    return "…".join(longest).strip()


def _fits(wording: Wording, hint: str) -> bool:
    """Tell whether the hint holds each part of the wording, in order."""
    position = 0
    for part in wording:
        position = hint.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return True


@cache
def _wordings() -> list[Wording]:
    """Return every string of three words or more that the checks hold."""
    found: list[Wording] = []
    for folder in (Path(__file__).parent, OWN_CHECKS):
        for file in sorted(folder.rglob("*.toml")):
            found += [(text,) for text in _texts(tomllib.loads(file.read_text("utf-8-sig")))]
        for file in sorted(folder.rglob("*.py")):
            found += _wordings_in_code(file.read_bytes())
    return [wording for wording in found if len(" ".join(wording).split()) > 2]


def _wordings_in_code(code: bytes) -> Iterator[Wording]:
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.JoinedStr):  # an f-string
            text = "".join(map(_fixed, node.values))
            yield tuple(text.split(_GAP))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield (node.value,)


def _fixed(node: ast.expr) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else _GAP


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
