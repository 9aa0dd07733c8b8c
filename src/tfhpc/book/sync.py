"""Bringing notebooks/ and solutions/ up to date with the written pages."""

import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from tfhpc import lesson, sites
from tfhpc.book import kernel, outputs
from tfhpc.errors import UserError
from tfhpc.lesson import source
from tfhpc.lesson.markup import MarkupError
from tfhpc.lesson.notebooks import learner_notebook, solution_notebook, to_text


def sync(root: Path, names: list[str], check: bool = False, force: bool = False) -> Iterator[str]:
    """Yield a line for each file that was out of date. With `check`, touch and run nothing."""
    site = sites.load()
    pages = lesson.notebook_pages(root)
    if unknown := [name for name in names if not any(p.stem.startswith(name) for p in pages)]:
        raise UserError(f"_toc.yml lists no page whose name starts with {unknown[0]!r}.")

    def update(path: Path, notebook: NotebookNode) -> Iterator[str]:
        text = to_text(notebook)
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            if not check:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
            yield f"{path.relative_to(root)}: {'out of date' if check else 'written'}"

    for page in pages:
        if names and not page.stem.startswith(tuple(names)):
            continue
        yield from update(root / lesson.notebook_path(page), learner_notebook(page, site))
        if page.parent.name != "episodes":
            continue
        solution, path = solution_notebook(page, site), root / "solutions" / f"{page.stem}.ipynb"
        inputs, seconds = outputs.inputs(solution, root), outputs.seconds(path)
        if reason := "forced" if force else _reason_to_execute(solution, path, inputs):
            if check:
                yield f"{path.relative_to(root)}: must be executed ({reason})"
                continue
            yield f"{page.stem}: executing ({reason})"
            cost = _execute(solution, page, root)
            seconds = cost.cell_seconds
            yield f"{page.stem}: {cost}"
        solution.metadata.tfhpc = {"inputs": inputs, "seconds": seconds}
        yield from update(path, solution)

    generated = [*root.glob("notebooks/*.ipynb"), *root.glob("solutions/*.ipynb")]
    for path in [*generated, *root.glob("notebooks/reference/*.ipynb")]:
        if not names and check and path.stem not in {page.stem for page in pages}:
            yield f"{path.relative_to(root)}: has no page in _toc.yml; delete it"


def _reason_to_execute(solution: NotebookNode, path: Path, inputs: dict[str, str]) -> str:
    if not outputs.restore(solution, path):
        return "its code changed"
    before = nbformat.read(path, as_version=4).metadata.get("tfhpc", {}).get("inputs", {})
    changed = [name for name in inputs if before.get(name) != inputs[name]]
    return f"{', '.join(changed)} changed" if changed else ""


def _execute(solution: NotebookNode, page: Path, root: Path) -> kernel.Cost:
    (root / "solutions").mkdir(exist_ok=True)
    metadata = solution.metadata.copy()
    try:
        cost = kernel.execute(solution, root / "solutions")
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        uncoloured = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        raise UserError(f"{page}: {uncoloured}") from error
    solution.metadata = metadata  # the kernel adds its Python's version, which is no one's concern
    with source.located(page):
        for cell in outputs.code_cells(solution):
            _refuse_bad_output(
                cell, private=[root, sys.prefix, sys.base_prefix, tempfile.gettempdir()]
            )
    return cost


def _refuse_bad_output(cell: NotebookNode, private: list[Path | str]) -> None:
    for output in cell.outputs:
        text = output.get("text") or output.get("data", {}).get("text/plain", "")
        if output.get("name") == "stderr":
            raise MarkupError(f"this cell warns:\n{text}", cell.source)
        if any(re.search(re.escape(str(folder)) + r"/\S", text) for folder in private):
            raise MarkupError(f"this cell prints a path of this machine:\n{text}", cell.source)
        if verdict := re.search(r"(?m)^(Not yet|Still to do): .*", text):
            last_line = cell.source.splitlines()[-1]
            raise MarkupError(f"the check rejects the solution. {verdict[0]}", last_line)
