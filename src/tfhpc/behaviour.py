"""What a file's code does, apart from how it is explained and laid out."""

import ast
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SHELL_SUFFIXES = (".sh", ".sbatch")
_COMMENTS_THAT_ACT = (b"#!", b"#SBATCH")
# These fields of Python's syntax tree hold type annotations, or the prefix of a string.
_WITHOUT_EFFECT = {"annotation", "returns", "type_comment", "kind"}


def checksum(path: Path) -> str:
    """Return a checksum that ignores comments, docstrings, type annotations and layout.

    It is the same under every version of Python. A file that is not code counts byte for byte.
    """
    if path.suffix == ".py":
        content = ascii(_outline(_parse_python(path))).encode()
    elif path.suffix in SHELL_SUFFIXES:
        content = code(path).encode()
    else:
        content = path.read_bytes()
    return hashlib.sha256(content).hexdigest()[:16]


def code(path: Path) -> str:
    """Return a Python program or a shell script without its comments and docstrings."""
    if path.suffix == ".py":
        return ast.unparse(_parse_python(path))
    lines = _without_comments(path.read_bytes()).decode().splitlines()
    return "\n".join(line.strip() for line in lines if line.strip())


def _parse_python(path: Path) -> ast.Module:
    """Parse a program, and leave out every statement that is only a string."""
    tree = ast.parse(path.read_bytes(), filename=str(path))
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return tree


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _outline(node: Any) -> Any:
    """Turn a syntax tree into nested lists. `ast.dump` differs between versions of Python."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        # Python 3.12 puts empty strings between some parts of an f-string.
        return ["JoinedStr", *(part for part in _outline(node.values) if part != ascii(""))]
    if isinstance(node, list):
        return [_outline(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    outline: list[Any] = [type(node).__name__]
    for name, value in ast.iter_fields(node):
        # A newer Python adds fields, which are empty in code that an older one can run.
        if name not in _WITHOUT_EFFECT and value not in (None, []):
            outline.append([name, _outline(value)])
    return outline


def _without_comments(script: bytes) -> bytes:
    for start, end in sorted(_comments(script), reverse=True):
        script = script[:start] + script[end:]
    return script


def _comments(script: bytes) -> Iterator[tuple[int, int]]:
    """Yield where each comment starts and ends. A `#` in a string or a here-document is none."""
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    nodes = [Parser(Language(tree_sitter_bash.language())).parse(script).root_node]
    for node in nodes:
        nodes.extend(node.children)
        if node.type == "comment" and not script.startswith(_COMMENTS_THAT_ACT, node.start_byte):
            yield node.start_byte, node.end_byte
