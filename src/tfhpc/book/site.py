"""Building the site from a temporary copy of the lesson, which may itself be read-only."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from nbformat import NotebookNode

from tfhpc import lesson, sites
from tfhpc.book import archive, blocks, minutes, outputs
from tfhpc.errors import UserError
from tfhpc.lesson import copies, source
from tfhpc.lesson.copies import Files
from tfhpc.lesson.edition import edition
from tfhpc.lesson.exercises import exercises, solution_code
from tfhpc.lesson.markup import Fence, code_block, rewrite
from tfhpc.lesson.notebooks import assemble, downloaded_notebook, to_text
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.paths import ROOT

# Jupyter Book's own files, and what the pages may include or link to.
_COPIED = (
    "_config.yml",
    "_toc.yml",
    "_static",
    "checks",
    "containers",
    "environment.yml",
    "figures",
    "ondemand",
    "recorded",
    "sites",
    "slurm",
    "solutions/project",
)
# A build makes millions of objects and keeps most of them. By default Python would search them
# all for garbage again and again.
_JUPYTER_BOOK = """
import gc
gc.set_threshold(100_000)
from jupyter_book.cli.main import main
main()
"""


def build(
    site: sites.Site,
    out: Path,
    root: Path = ROOT,
    *,
    clone_url: str = "",
    profile: Path | None = None,
    workshop: Workshop | None = None,
) -> None:
    """Build the site for one cluster into the folder `out`.

    `profile` is the builder's own file for `site`, which readers then get with the workbook.
    """
    if (out / "index.html").exists() and not (out / "searchindex.js").exists():
        raise UserError(f"{out} holds another site's index.html. Choose a different --out.")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, edition(workshop, root) as taught:
        book = Path(folder)
        offer = archive.stage(book, root, clone_url, profile)
        copies.write(sources(site, taught, offer, workshop), book)
        run_jupyter_book(book)
        copies.write(copies.read(".", root=book / "_build/html"), out)


def sources(
    site: sites.Site, root: Path, offer: str = "", workshop: Workshop | None = None
) -> Files:
    """Return the files that Jupyter Book reads, with everything filled in for one cluster.

    `offer` is the text that links to the workbook's archive.
    """
    pages = {}
    for page in lesson.all_pages(root):
        if page.parent.name == "episodes":
            minutes.refuse_too_few(lesson.read_episode(page))
            pages[f"episodes/{page.stem}.ipynb"] = to_text(_episode_page(page, site))
            pages[f"downloads/{page.stem}.ipynb"] = to_text(downloaded_notebook(page, site))
        else:
            text = blocks.page_text(page, site, workshop).replace(archive.PLACE, offer)
            pages[page.relative_to(root).as_posix()] = _link_episodes(text)
    copied = copies.for_site(copies.read(*_COPIED, root=root), site)
    return copied | {name: text.encode() for name, text in pages.items()}


def run_jupyter_book(book: Path) -> None:
    """Build the sources in `book` into book/_build/html. A warning is an error."""
    options = ["--warningiserror", "--keep-going", "--quiet"]
    result = subprocess.run(
        [sys.executable, "-c", _JUPYTER_BOOK, "build", *options, book],
        env=os.environ | {"NO_COLOR": "1"},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        warnings = result.stderr.partition("Traceback")[0] or result.stderr
        raise UserError(f"The site did not build:\n{warnings.replace(f'{book}/', '')}")


def _episode_page(page: Path, site: sites.Site) -> NotebookNode:
    """Return an episode as the site shows it: with starters, solutions and stored outputs."""
    starters = {exercise.label: exercise.starter for exercise in exercises(page, site)}
    cells = source.read_cells(page, site)
    for cell in cells:
        if cell.cell_type == "code":
            cell.source = solution_code(cell.source)
        else:
            text = rewrite(cell.source, lambda fence: _with_starter(fence, starters))
            cell.source = _link_episodes(text)
    cells[0].source = _with_facts(cells[0].source, lesson.read_episode(page))

    notebook = assemble(cells)
    if not outputs.restore(notebook, page.parents[1] / "solutions" / f"{page.stem}.ipynb"):
        is_shipped = (ROOT / "episodes" / page.name).exists()
        command = "tfhpc sync" if is_shipped else "tfhpc sync --workshop FILE"
        raise UserError(f"The code of {page.name} has changed since it ran. Run: {command}")
    return notebook


def _with_starter(fence: Fence, starters: dict[str, str]) -> str:
    """Return a directive's text. An exercise gets its starter at its end."""
    starter = starters[fence.options.get("label", "")] if fence.name == "exercise" else ""
    if not starter:
        return fence.source
    opening, *task, closing = fence.source.splitlines()
    longer = closing.strip()[0] * 4  # the outer fence must be longer than the starter's own
    return "\n".join([longer + opening, *task, "", code_block(starter, "python"), longer + closing])


def _with_facts(text: str, episode: lesson.Episode) -> str:
    """Put the episode's minutes, its download and its slides under the title."""
    facts = (
        f"\n\n:::{{container}} episode-facts\n"
        f"Teaching: {episode.teaching} min · Exercises: {episode.exercises} min · "
        f"{{download}}`Download the notebook <../downloads/{episode.name}.ipynb>` · "
        f'<a href="../slides/{episode.name}.html">Slides</a>\n:::\n'
    )
    return re.sub(r"(?m)^# .*", lambda title: title[0] + facts, text, count=1)


def _link_episodes(text: str) -> str:
    """Change the links to episodes, which are written as .md and built from .ipynb."""
    return re.sub(r"(\]\([\w./]*\d\d-[\w-]+)\.md\b", r"\1.ipynb", text)
