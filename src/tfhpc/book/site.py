"""Building the site from a temporary copy of the lesson, which may itself be read-only."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from nbformat import NotebookNode

from tfhpc import lesson, sites
from tfhpc.book import archive, blocks, minutes, outputs
from tfhpc.errors import UserError
from tfhpc.lesson import source
from tfhpc.lesson.edition import edition
from tfhpc.lesson.exercises import exercises, solution_code
from tfhpc.lesson.markup import Fence, code_block, rewrite
from tfhpc.lesson.notebooks import assemble, downloaded_notebook, to_text
from tfhpc.lesson.workshop_file import Workshop

# What the pages may include or link to.
_COPIED = ("_config.yml", "_toc.yml", "_static", "figures", "recorded", "slurm", "sites",
           "containers", "ondemand", "environment.yml", "checks")  # fmt: skip
_JUPYTER_BOOK = "from jupyter_book.cli.main import main; main()"


def build(
    site: sites.Site,
    out: Path,
    root: Path = lesson.ROOT,
    *,
    clone_url: str = "",
    profile: Path | None = None,
    workshop: Workshop | None = None,
) -> None:
    """`profile` is the builder's own file for `site`, which readers then get with the workbook."""
    if (out / "index.html").exists() and not (out / "searchindex.js").exists():
        raise UserError(f"{out} holds another site's index.html. Choose a different --out.")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, edition(workshop, root) as taught:
        book = Path(folder)
        stage(site, book, taught, archive.stage(book, root, clone_url, profile), workshop)
        command = [sys.executable, "-c", _JUPYTER_BOOK, "build", "-W", "--keep-going", "-q", folder]
        uncoloured = os.environ | {"NO_COLOR": "1"}
        result = subprocess.run(command, env=uncoloured, capture_output=True, text=True)
        if result.returncode:
            warnings = result.stderr.partition("Traceback")[0] or result.stderr
            raise UserError(f"The site did not build:\n{warnings.replace(folder + '/', '')}")
        _copy(book / "_build" / "html", out)


def stage(
    site: sites.Site, book: Path, root: Path, offer: str = "", workshop: Workshop | None = None
) -> None:
    """Write the sources that Jupyter Book reads, with everything filled in for one site."""
    for name in _COPIED:
        _copy(root / name, book / name)
    for script in book.glob("slurm/*.sbatch"):
        _write(script, sites.fill(script.read_text(encoding="utf-8"), site))
    for page in lesson.all_pages(root):
        place = book / page.relative_to(root)
        if page.parent.name == "episodes":
            minutes.refuse_too_few(lesson.read_episode(page))
            download = downloaded_notebook(page, site)
            _write(book / "downloads" / f"{page.stem}.ipynb", to_text(download))
            _write(place.with_suffix(".ipynb"), to_text(_episode_page(page, site)))
        else:
            text = blocks.page_text(page, site, workshop).replace(archive.PLACE, offer)
            _write(place, _link_episodes(text))


def _episode_page(page: Path, site: sites.Site) -> NotebookNode:
    starters = {exercise.label: exercise.starter for exercise in exercises(page, site)}

    def complete(fence: Fence) -> str:
        opening, *middle, closing = fence.source.splitlines()
        if fence.name == "exercise" and (starter := starters[fence.options.get("label", "")]):
            outer = closing.strip()[0] * 4  # longer than the starter's own fence
            body = [*middle, "", code_block(starter, "python")]
            return "\n".join([outer + opening, *body, outer + closing])
        return fence.source

    cells = source.read_cells(page, site)
    for cell in cells:
        if cell.cell_type == "code":
            cell.source = solution_code(cell.source)
        else:
            cell.source = _link_episodes(rewrite(cell.source, complete))
    facts = _facts(lesson.read_episode(page))
    cells[0].source = re.sub(r"(?m)^# .*", lambda title: title[0] + facts, cells[0].source, count=1)
    notebook = assemble(cells)
    if not outputs.restore(notebook, page.parents[1] / "solutions" / f"{page.stem}.ipynb"):
        option = "" if (lesson.ROOT / "episodes" / page.name).exists() else " --workshop FILE"
        raise UserError(
            f"The code of {page.name} has changed since it ran. Run: tfhpc sync{option}"
        )
    return notebook


def _facts(episode: lesson.Episode) -> str:
    return (
        f"\n\n:::{{container}} episode-facts\n"
        f"Teaching: {episode.teaching} min · Exercises: {episode.exercises} min · "
        f"{{download}}`Download the notebook <../downloads/{episode.name}.ipynb>` · "
        f'<a href="../slides/{episode.name}.html">Slides</a>\n:::\n'
    )


def _link_episodes(text: str) -> str:
    """Episodes are written as .md and staged as .ipynb."""
    return re.sub(r"(\]\([\w./]*\d\d-[\w-]+)\.md\b", r"\1.ipynb", text)


def _copy(original: Path, copy: Path) -> None:
    # Not copytree, which would carry over the read-only modes of a shared installation.
    for file in [original, *original.rglob("*")]:
        if file.is_file():
            target = copy / file.relative_to(original)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
