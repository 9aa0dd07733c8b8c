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
from tfhpc.markdown import as_text
from tfhpc.paths import ROOT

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


def learner_notebooks(site: sites.Site, root: Path = ROOT) -> dict[Path, NotebookNode]:
    """Return all that belongs in notebooks/, by path from the top folder."""
    pages = lesson.notebook_pages(root)
    return {lesson.notebook_path(page): learner_notebook(page, site) for page in pages}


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


def assemble(cells: list[NotebookNode]) -> NotebookNode:
    """Make a notebook that is the same every time that it is made from these cells."""
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"  # nbformat's random ids would change on every sync
        if cell.cell_type == "markdown":
            # JupyterLab looks for a formula between two dollars, first in the Markdown and then in
            # the page. The escape hides a dollar from one search, and the span from the other.
            dollar = as_text("$")
            cell.source = cell.source.replace(dollar, f"<span>{dollar}</span>")
    metadata = {"kernelspec": source.KERNELSPEC, "language_info": {"name": "python"}}
    return new_notebook(cells=cells, metadata=nbformat.from_dict(metadata))


def to_text(notebook: NotebookNode) -> str:
    return nbformat.writes(notebook) + "\n"


def _plain_cells(page: Path, site: sites.Site) -> list[NotebookNode]:
    """Return a page's cells in plain Markdown. Each end of a solution is a cell of its own."""
    exercises(page, site)  # refuses answers and solutions that are out of place
    plain = Plain(page, site)
    cells = []
    for cell in source.read_cells(page, site):
        if cell.cell_type == "code":
            cells.append(_code_cell(cell))
            continue
        with source.located(page):
            sections = [plain(section) for section in _sections(cell.source)]
        for section in sections:
            for part in re.split(f"({SOLUTION_START}|{SOLUTION_END})", section):
                if part.strip():
                    cells.append(new_markdown_cell(part.strip()))
    _fold_further_topics(cells)
    return cells


def _code_cell(written: NotebookNode) -> NotebookNode:
    metadata: dict[str, object] = {}
    if tags := source.tags(written):
        metadata["tags"] = tags
    if "hide-input" in tags or "remove-cell" in tags:
        metadata["jupyter"] = {"source_hidden": True}
    return new_code_cell(written.source, metadata=metadata)


def _fold_further_topics(cells: list[NotebookNode]) -> None:
    is_further = False
    for cell in cells:
        if cell.cell_type != "markdown":
            continue
        if cell.source.startswith(f"## {source.FURTHER}"):
            is_further = True
        elif is_further and cell.source.startswith("### "):
            cell.metadata["jp-MarkdownHeadingCollapsed"] = True


def _sections(text: str) -> list[str]:
    """Split prose at its headings, so that JupyterLab can fold and link to each section."""
    sections = [""]
    for piece in pieces(text):
        if isinstance(piece, str):
            continued, *new_sections = re.split(r"(?m)^(?=###? )", piece)
            sections[-1] += continued
            sections += new_sections
        else:
            sections[-1] += piece.source
    return sections
