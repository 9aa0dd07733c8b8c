"""A Sphinx extension for a search that leads to sections, and needs only some of the words.

Sphinx's own finds whole pages that hold every word, which a pasted error seldom allows.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from docutils.utils import new_document
from sphinx.application import Sphinx

from tfhpc.book.interactive import assets
from tfhpc.book.interactive.tools import LOG_SCRIPTS
from tfhpc.book.page import Page

# Solutions would give answers away, and the handout repeats the episodes.
_LEFT_OUT = ".solution, .headerlink, .section-number, .episode-facts, form, script, style, [hidden]"
_REPEATS = ("instructors/handout",)
_PAGE = """<section id="search"><h1>Search</h1>
<noscript><p>Search needs JavaScript.</p></noscript>
<form role="search" class="site-search">
<label for="query">A few words, or a line of an error</label>
<input id="query" name="q" type="search" class="form-control" autocapitalize="off">
<button class="btn btn-primary">Search</button></form>
<p id="search-status" role="status"></p><ol id="search-results"></ol></section>"""


def places(body: BeautifulSoup) -> Iterator[tuple[str, str, str]]:
    """Yield the anchor, title and text of each section, folded box and glossary term."""

    def take(*tags: Tag | None) -> str:
        """Remove the tags from the page, and return their words."""
        texts = [tag.extract().get_text() for tag in tags if tag]
        return " ".join(" ".join(texts).split())

    for tag in body.select(_LEFT_OUT):
        tag.extract()
    # Inner ones go first, so that each piece of text belongs to one place.
    for tag in reversed(body.select("section[id], details.sd-dropdown[id], .glossary > dt[id]")):
        if tag.name == "dt":
            meaning = tag.find_next_sibling("dd")
            yield str(tag["id"]), take(tag), take(meaning)
        elif title := tag.select_one(":scope > :is(h1, h2, h3, h4, summary), :scope > .further h3"):
            yield str(tag["id"]), take(title), take(tag)


class Index:
    def __init__(self) -> None:
        self.places: list[dict[str, str]] = []

    def page(
        self, app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
    ) -> str | None:
        if page == "search":
            context.update(title="Search", body=_PAGE)
            assets.add(app, *LOG_SCRIPTS, "language_data.js", "search-places.js", "search.js")
            return "page.html"
        if doctree and page not in _REPEATS:
            within = app.env.titles[page].astext()
            for anchor, title, text in places(Page(context["body"]).body):
                address = f"{page}.html#{anchor}"
                self.places.append(dict(address=address, page=within, title=title, text=text))
        elif 'id="listing"' in context.get("body", ""):  # by name: code would drown the prose
            name, text = context["title"], "The whole file, and its download."
            self.places.append(dict(address=f"{page}.html", page=name, title=name, text=text))
        return None

    def write(self, app: Sphinx, error: Exception | None) -> None:
        # A script, since a page that is read from a folder may not fetch data.
        script = f"const SEARCH_PLACES = {json.dumps(self.places)};\n"
        if not error:
            Path(app.outdir, "_static", "search-places.js").write_text(script, encoding="utf-8")


def _skip_sphinx_index(app: Sphinx) -> None:
    """Let Sphinx index only the titles. No setting keeps its search page and skips its index."""
    index_page = app.builder.index_page
    app.builder.index_page = lambda page, _, title: index_page(page, new_document(page), title)


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("tfhpc.book.interactive.tools")
    index = Index()
    app.connect("builder-inited", _skip_sphinx_index)
    app.connect("html-page-context", index.page, priority=800)
    app.connect("build-finished", index.write)
    return {"parallel_read_safe": True, "parallel_write_safe": False}
