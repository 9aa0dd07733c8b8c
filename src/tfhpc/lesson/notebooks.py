"""The two notebooks that a page yields: the learner's, and the solution before it is executed."""

import base64
import mimetypes
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tfhpc import lesson, sites
from tfhpc.lesson import source
from tfhpc.lesson.exercises import exercises, has_answer, solution_code, starter_code
from tfhpc.lesson.markup import code_block, pieces
from tfhpc.lesson.plain import SOLUTION_END, SOLUTION_START, Plain, details

_BELONGS = """\
> This notebook belongs in the `notebooks/` folder of your copy of the workbook, and runs with the
> kernel **TensorFlow on HPC**. "Setting up", on the site where you found it, gives you both."""
_GUARD = """\
from pathlib import Path

if not (Path("../slurm").is_dir() and Path("../recorded").is_dir()):
    raise FileNotFoundError("Move this notebook to notebooks/ in your copy, and open it there.")"""


def learner_notebook(page: Path, site: sites.Site) -> NotebookNode:
    """Answers are blanked, regression cells left out, and solutions folded into prose."""
    cells: list[NotebookNode] = []
    solution: list[str] | None = None
    for cell in _plain_cells(page, site):
        if cell.source == SOLUTION_START:
            solution = []
        elif cell.source == SOLUTION_END:
            cells.append(new_markdown_cell(details("Solution", "\n\n".join(solution or []))))
            solution = None
        elif "remove-cell" in source.tags(cell):
            continue
        elif solution is None:
            cell.metadata.pop("tags", None)
            cells.append(cell)
        elif cell.cell_type == "markdown":
            solution.append(cell.source)
        else:
            # Inside <details>, JupyterLab leaves no gap below a block of code.
            solution += [code_block(solution_code(cell.source), "python"), "<br>"]
            if has_answer(cell.source):
                cells.append(new_code_cell(starter_code(cell.source)))
    return assemble(cells)


def solution_notebook(page: Path, site: sites.Site) -> NotebookNode:
    cells = [cell for cell in _plain_cells(page, site) if cell.source != SOLUTION_END]
    for cell in cells:
        if cell.cell_type == "code":
            cell.source = solution_code(cell.source)
        else:
            text = cell.source.replace(SOLUTION_START, "**Solution**")
            cell.source = text.replace("](reference/", "](../notebooks/reference/")
    return assemble(cells)


def learner_notebooks(site: sites.Site, root: Path = lesson.ROOT) -> dict[Path, NotebookNode]:
    """All that belongs in notebooks/, by path from the top folder."""
    pages = [*lesson.pages("episodes", root), *lesson.pages("learners", root)]
    return {notebook_path(page): learner_notebook(page, site) for page in pages}


def with_figures_inside(notebook: NotebookNode, root: Path) -> NotebookNode:
    def embed(link: re.Match[str]) -> str:
        content = base64.b64encode((root / link[1]).read_bytes()).decode()
        return f"](data:{mimetypes.guess_type(link[1])[0]};base64,{content})"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"\]\(\.\./(figures/[^)]+)\)", embed, cell.source)
    return notebook


def downloaded_notebook(page: Path, site: sites.Site) -> NotebookNode:
    """A notebook that is downloaded alone has no figures/, slurm/ or recorded/ beside it."""
    cells = with_figures_inside(learner_notebook(page, site), page.parents[1]).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    guard = [new_code_cell(_GUARD)] if re.search(r"\.\./(slurm|recorded)\b", code) else []
    return assemble([new_markdown_cell(_BELONGS), *guard, *cells])


def notebook_path(page: Path) -> Path:
    folder = "notebooks/reference" if page.parent.name == "learners" else "notebooks"
    return Path(folder, f"{page.stem}.ipynb")


def assemble(cells: list[NotebookNode]) -> NotebookNode:
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"  # nbformat's random ids would change on every sync
    metadata = {"kernelspec": source.KERNELSPEC, "language_info": {"name": "python"}}
    return new_notebook(cells=cells, metadata=nbformat.from_dict(metadata))


def to_text(notebook: NotebookNode) -> str:
    return nbformat.writes(notebook) + "\n"


def _plain_cells(page: Path, site: sites.Site) -> list[NotebookNode]:
    exercises(page, site)  # refuses answers and solutions that are out of place
    plain, cells = Plain(page, site), []
    for cell in source.read_cells(page, site):
        if cell.cell_type == "code":
            metadata: dict[str, object] = {"tags": source.tags(cell)} if source.tags(cell) else {}
            if {"hide-input", "remove-cell"} & set(source.tags(cell)):
                metadata["jupyter"] = {"source_hidden": True}
            cells.append(new_code_cell(cell.source, metadata=metadata))
            continue
        with source.located(page):
            sections = [plain(section) for section in _sections(cell.source)]
        for section in sections:
            for part in re.split(f"({SOLUTION_START}|{SOLUTION_END})", section):
                if part.strip():
                    cells.append(new_markdown_cell(part.strip()))
    further = False
    for cell in cells:
        further |= cell.source.startswith(f"## {source.FURTHER}")
        if further and cell.cell_type == "markdown" and cell.source.startswith("### "):
            cell.metadata["jp-MarkdownHeadingCollapsed"] = True
    return cells


def _sections(text: str) -> list[str]:
    """Split prose at its headings, so that JupyterLab can fold and link to each section."""
    sections = [""]
    for piece in pieces(text):
        first, *rest = (
            re.split(r"(?m)^(?=###? )", piece) if isinstance(piece, str) else [piece.source]
        )
        sections[-1] += first
        sections += rest
    return sections
