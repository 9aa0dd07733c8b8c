"""Reading a written page, with a site's values filled in."""

import importlib
import importlib.util
import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jupytext.myst import myst_to_notebook
from nbformat import NotebookNode

from tfhpc import sites
from tfhpc.errors import UserError
from tfhpc.lesson.markup import MarkupError
from tfhpc.lesson.workshop_file import Workshop

KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
FURTHER = "Going further"  # the heading at which an episode's core ends


def read_text(page: Path, site: sites.Site, workshop: Workshop | None = None) -> str:
    def value(match: re.Match[str]) -> str:
        values = sites.prose(site)
        if match[1] not in values:
            raise MarkupError(f"unknown site value. Use one of: {', '.join(values)}", match[0])
        in_table = match.string[match.string.rfind("\n", 0, match.start()) + 1] == "|"
        return values[match[1]].replace("|", "\\|") if in_table else values[match[1]]

    def block(match: re.Match[str]) -> str:
        module = f"tfhpc.book.blocks.{match[1].replace('-', '_')}"
        if not importlib.util.find_spec(module):
            raise MarkupError(f"unknown block {match[1]!r}", match[0])
        render = importlib.import_module(module).render
        follows_workshop = "workshop" in inspect.signature(render).parameters
        return render(site, workshop) if follows_workshop else render(site)

    with located(page):
        text = re.sub(r"\{\{ *site\.(\w+) *\}\}", value, page.read_text(encoding="utf-8"))
        return re.sub(r"^\{\{ *block ([\w-]+) *\}\}$", block, text, flags=re.MULTILINE)


def read_cells(page: Path, site: sites.Site) -> list[NotebookNode]:
    return myst_to_notebook(read_text(page, site)).cells


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


@contextmanager
def located(page: Path) -> Iterator[None]:
    """Give a fault in the markup its file and line."""
    try:
        yield
    except MarkupError as error:
        text = page.read_text(encoding="utf-8")
        line = text.count("\n", 0, max(text.find(error.text), 0)) + 1
        raise UserError(f"{page}:{line}: {error}") from error
