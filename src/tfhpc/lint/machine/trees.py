"""Small questions about the syntax tree of a Python file."""

import ast
from collections.abc import Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def always_run(tree: ast.Module, is_main: bool) -> Iterator[ast.AST]:
    """Yield the nodes that every run of the file reaches, and whose errors nothing catches."""
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    waiting: list[ast.AST] = list(reversed(tree.body))
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            waiting += reversed(node.body if is_main else [])
        elif _is_plain(node):
            yield node
            waiting += reversed(list(ast.iter_child_nodes(node)))
            if isinstance(node, ast.Call) and (function := functions.pop(called(node), None)):
                waiting += reversed(_before_any_return(function.body))


def _is_plain(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        return "suppress" not in ast.unparse(node.items[0])
    branches = (ast.If, ast.IfExp, ast.BoolOp, ast.For, ast.While, ast.Match, *FUNCTIONS)
    return not isinstance(node, branches) and not type(node).__name__.startswith("Try")


def _before_any_return(body: list[ast.stmt]) -> list[ast.stmt]:
    for index, statement in enumerate(body):
        may_leave = any(isinstance(node, ast.Return) for node in ast.walk(statement))
        if may_leave and not isinstance(statement, FUNCTIONS):
            return body[: index + 1]
    return body


def called(call: ast.Call) -> str:
    """Return the function's name as it is written, such as np.load."""
    return ast.unparse(call.func)


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
