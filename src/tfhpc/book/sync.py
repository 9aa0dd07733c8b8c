"""Bringing notebooks/ and solutions/ up to date with the written pages."""

import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from tfhpc import files, installation, lesson, sites
from tfhpc.book import kernel, outputs
from tfhpc.errors import UserError
from tfhpc.lesson import project_steps, source
from tfhpc.lesson.markup import MarkupError
from tfhpc.lesson.notebooks import learner_notebook, solution_notebook, to_text


def sync(root: Path, names: list[str], check: bool = False, force: bool = False) -> Iterator[str]:
    """Yield a line for each file that was out of date. With `check`, write and run nothing.

    `names` are the beginnings of the pages' names. With none, every page is brought up to date.
    """
    site = sites.load()
    yield from _sync_project_steps(root, site, check)
    for page in _chosen_pages(root, names):
        yield from _update(root, lesson.notebook_path(page), learner_notebook(page, site), check)
        if page.parent.name == "episodes":
            yield from _sync_solution(root, page, solution_notebook(page, site), check, force)
    if check and not names:
        for path in _orphans(root):
            yield f"{path}: has no page in _toc.yml; delete it"


def _sync_project_steps(root: Path, site: sites.Site, check: bool) -> Iterator[str]:
    """Write solutions/project/NN/. An instructor's own folder of episodes has no project."""
    if not (root / project_steps.SOURCE).is_dir():
        return
    for step in project_steps.STEPS:
        for name, content in project_steps.after_episode(step, site, root).items():
            relative = Path(project_steps.SOLUTIONS, step, name)
            if not (root / relative).exists() or (root / relative).read_bytes() != content:
                if not check:
                    files.write(root / relative, content)
                yield f"{relative}: {'out of date' if check else 'written'}"


def _chosen_pages(root: Path, names: list[str]) -> list[Path]:
    pages = lesson.notebook_pages(root)
    if not names:
        return pages
    for name in names:
        if not any(page.stem.startswith(name) for page in pages):
            raise UserError(f"_toc.yml lists no page whose name starts with {name!r}.")
    return [page for page in pages if page.stem.startswith(tuple(names))]


def _orphans(root: Path) -> list[Path]:
    """Return the generated notebooks whose pages are gone."""
    expected = {lesson.notebook_path(page) for page in lesson.notebook_pages(root)}
    expected |= {_solution_path(page) for page in lesson.pages("episodes", root)}
    present = {
        path.relative_to(root)
        for folder in ("notebooks", "notebooks/reference", "solutions")
        for path in root.glob(f"{folder}/*.ipynb")
    }
    return sorted(present - expected)


def _solution_path(page: Path) -> Path:
    return Path("solutions", f"{page.stem}.ipynb")


def _update(root: Path, name: Path, notebook: NotebookNode, check: bool) -> Iterator[str]:
    path = root / name
    content = to_text(notebook).encode()
    if path.exists() and path.read_bytes() == content:
        return
    if check:
        yield f"{name}: out of date"
    else:
        files.write(path, content)
        yield f"{name}: written"


def _sync_solution(
    root: Path, page: Path, solution: NotebookNode, check: bool, force: bool
) -> Iterator[str]:
    name = _solution_path(page)
    inputs = outputs.inputs(solution, root)
    seconds = outputs.seconds(root / name)
    reason = "forced" if force else _reuse_outputs(solution, root / name, inputs)
    if reason and check:
        yield f"{name}: must be executed ({reason})"
        return
    if reason:
        yield f"{page.stem}: executing ({reason})"
        cost = _execute(solution, page, root)
        seconds = cost.cell_seconds
        yield f"{page.stem}: {cost}"
    solution.metadata.tfhpc = {"inputs": inputs, "seconds": seconds}
    yield from _update(root, name, solution, check)


def _reuse_outputs(solution: NotebookNode, stored: Path, inputs: dict[str, str]) -> str:
    """Give the solution its stored outputs. Return why they no longer hold, or "" if they do."""
    if not outputs.restore(solution, stored):
        return "its code changed"
    before = outputs.stored_inputs(stored)
    changed = [name for name in inputs if before.get(name) != inputs[name]]
    return f"{', '.join(changed)} changed" if changed else ""


def _execute(solution: NotebookNode, page: Path, root: Path) -> kernel.Cost:
    if not installation.has_tensorflow():
        raise UserError(f"Executing {page.name} needs TensorFlow. {installation.how_to_complete()}")
    (root / "solutions").mkdir(exist_ok=True)
    metadata = solution.metadata.copy()
    try:
        cost = kernel.execute(solution, root / "solutions")
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        uncoloured = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        raise UserError(f"{page}: {uncoloured}") from error
    solution.metadata = metadata  # without the version of Python, which the kernel has added
    private: list[Path | str] = [root, sys.prefix, sys.base_prefix, tempfile.gettempdir()]
    with source.located(page):
        for cell in outputs.code_cells(solution):
            _refuse_bad_output(cell, private)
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
