"""Reading a written page, and filling in what stands between {{ and }}."""

import copy
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jupytext.myst import myst_to_notebook
from nbformat import NotebookNode

from tfhpc import sites, templates
from tfhpc.errors import UserError
from tfhpc.lesson.blocks import BLOCKS, Block
from tfhpc.lesson.markup import MarkupError
from tfhpc.paths import ROOT

KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
FURTHER = "Going further"  # the heading at which an episode's core ends

# A page is not a template as a whole, because the code that it shows may hold braces of its own.
_PLACEHOLDER = re.compile(
    r"\{\{ *site\.(?P<site_value>[a-z0-9_]+) *\}\}"  # so that a page can speak of {{ site.NAME }}
    r"|^\{\{ *block (?P<block>[\w./-]+) *\}\}$"
    r"|\{\{ *record\(.*?\}\}",
    re.MULTILINE,
)


def read_text(page: Path, site: sites.Site, blocks: Mapping[str, Block] = BLOCKS) -> str:
    """Return a page's MyST, with the site's values, its blocks and its recorded figures."""
    site_values = cache(lambda: sites.prose(site))

    def fill_in(placeholder: re.Match[str]) -> str:
        if placeholder["site_value"]:
            return _site_value(placeholder, site_values())
        if name := placeholder["block"]:
            if name not in blocks:
                message = f"unknown block {name!r}. This page can use: {', '.join(blocks)}"
                raise MarkupError(message, placeholder[0])
            return blocks[name](site)
        return _recorded_figure(placeholder[0])

    # One pass, so that what is filled in is never read as a placeholder itself.
    with located(page):
        return _PLACEHOLDER.sub(fill_in, page.read_text(encoding="utf-8"))


def read_cells(page: Path, site: sites.Site) -> list[NotebookNode]:
    """Return a page as cells of MyST and cells of code."""
    return copy.deepcopy(_parse_cells(read_text(page, site)))


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


@contextmanager
def located(page: Path) -> Iterator[None]:
    """Give a fault in the markup its file and line."""
    try:
        yield
    except MarkupError as error:
        text = page.read_text(encoding="utf-8")
        position = max(text.find(error.text), 0)
        line = text.count("\n", 0, position) + 1
        raise UserError(f"{page}:{line}: {error}") from error


@lru_cache(maxsize=64)
def _parse_cells(text: str) -> list[NotebookNode]:
    return myst_to_notebook(text).cells


def _site_value(placeholder: re.Match[str], values: dict[str, str]) -> str:
    name = placeholder["site_value"]
    if name not in values:
        raise MarkupError(f"unknown site value. Use one of: {', '.join(values)}", placeholder[0])
    line_so_far = placeholder.string[: placeholder.start()].rpartition("\n")[2]
    if line_so_far.startswith("|"):  # in a table, where a bar would end the cell
        return values[name].replace("|", "\\|")
    return values[name]


def _recorded_figure(expression: str) -> str:
    """Evaluate a Jinja expression such as {{ record("recorded/x.json").seconds | round(1) }}."""

    def record(path: str) -> Any:
        return json.loads((ROOT / path).read_bytes())

    try:
        return templates.render(expression, record=record)
    except (jinja2.TemplateError, OSError, TypeError, ValueError) as error:
        raise MarkupError(f"cannot work out {expression}: {error}", expression) from error
