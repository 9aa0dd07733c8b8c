"""The part of a file that a `literalinclude` shows, chosen as Sphinx chooses it."""

import ast
from pathlib import Path

from tfhpc import sites
from tfhpc.lesson.markup import MarkupError

_OPTIONS = {"language", "caption", "pyobject", "start-at", "start-after", "end-at", "end-before"}
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def excerpt(path: Path, options: dict[str, str], site: sites.Site) -> str:
    """Return the lines of a file that the directive's options choose."""
    if unknown := sorted(options.keys() - _OPTIONS):
        raise MarkupError(f"unknown option :{unknown[0]}:", f":{unknown[0]}:")
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".sbatch":
        text = sites.fill(text, site)
    lines = text.splitlines()

    def position(option: str, first: int = 0) -> int:
        for number in range(first, len(lines)):
            if options[option] in lines[number]:
                return number
        raise MarkupError(f"{path.name} has no {options[option]!r}", options[option])

    if name := options.get("pyobject"):
        definition = _find_definition(text, name)
        if definition is None:
            raise MarkupError(f"{path.name} does not define {name}", f":pyobject: {name}")
        first_line = min(node.lineno for node in [definition, *definition.decorator_list])
        lines = lines[first_line - 1 : definition.end_lineno]
    if "start-at" in options:
        lines = lines[position("start-at") :]
    if "start-after" in options:
        lines = lines[position("start-after") + 1 :]
    if "end-at" in options:
        lines = lines[: position("end-at") + 1]
    if "end-before" in options:
        lines = lines[: position("end-before", first=1)]
    return "\n".join(lines)


def _find_definition(code: str, dotted_name: str) -> _Definition | None:
    """Find a function or a class by a name such as `train` or `Model.call`."""
    statements = ast.parse(code).body
    found = None
    for name in dotted_name.split("."):
        defined = {node.name: node for node in statements if isinstance(node, _Definition)}
        if name not in defined:
            return None
        found = defined[name]
        statements = found.body
    return found
