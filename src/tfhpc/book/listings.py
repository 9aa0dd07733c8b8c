"""A Sphinx extension that gives each job script and program a page and a download."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from tfhpc.book.interactive import assets
from tfhpc.lesson import copies

INDEX = "slurm/README"
_LEXERS = {".py": "python", ".sbatch": "bash", ".sh": "bash", ".def": "bash"}


def page_of(name: str) -> str:
    """Name a file's page. It has no dot, since some web servers would run train.py.html."""
    return name.replace(".", "-")


class Listings:
    """The files that the book shows or names, and the pages that show each of them."""

    def __init__(self, app: Sphinx) -> None:
        self.root = Path(app.srcdir)
        self.files = copies.read("slurm", "containers", root=self.root)
        # No other file is published, so one that a user left in slurm/ stays private.
        self.shown_in: dict[str, list[str]] = {}

    def link(self, app: Sphinx, doctree: nodes.document, page: str) -> None:
        """Make a link of each file's name, and put one in the caption of each excerpt."""
        for literal in list(doctree.findall(nodes.literal)):
            name = literal.astext()
            if page == INDEX:
                name = f"slurm/{name}"
            if name in self.files and isinstance(literal.parent, nodes.paragraph):
                literal.replace_self(self._reference(app, page, name, literal.deepcopy()))
        for number, block in enumerate(list(doctree.findall(nodes.literal_block)), 1):
            name = block.get("source", "").removeprefix(f"{self.root}/")
            if name in self.files:
                link = self._reference(app, page, name, nodes.Text(name))
                _add_link(_caption(block, f"excerpt-{number}"), link)
                self.shown_in[name].append(page)

    def pages(self, app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
        """Write each file as a download, and yield its page."""
        copies.write({name: self.files[name] for name in self.shown_in}, Path(app.outdir))
        for name in self.shown_in:
            yield page_of(name), {"title": escape(name), "body": self._body(app, name)}, "page.html"

    def _reference(self, app: Sphinx, page: str, name: str, text: nodes.Node) -> nodes.reference:
        self.shown_in.setdefault(name, [])
        address = app.builder.get_relative_uri(page, page_of(name))
        return nodes.reference("", "", text, internal=True, refuri=address)

    def _uses(self, script: str, other: str) -> bool:
        return script.endswith(".sbatch") and other.encode() in self.files[script]

    def _body(self, app: Sphinx, name: str) -> str:
        others = [other for other in sorted(self.shown_in) if other != name]
        related = {  # under each heading, the text of the link to each page
            "It uses": {page_of(other): other for other in others if self._uses(name, other)},
            "Used by": {page_of(other): other for other in others if self._uses(other, name)},
            "Explained in": {page: app.env.titles[page].astext() for page in self.shown_in[name]},
        }
        lexer = _LEXERS.get(Path(name).suffix, "text")
        return assets.template("listing.html").render(
            name=name,
            file_name=Path(name).name,
            index=INDEX,
            related=related,
            address=lambda page: app.builder.get_relative_uri(page_of(name), page),
            lexer=lexer,
            code=app.builder.highlighter.highlight_block(self.files[name].decode(), lexer),
        )


def _add_link(caption: nodes.caption, link: nodes.reference) -> None:
    """Put the link where the caption names the file, or else at the caption's end."""
    before, named, after = caption.astext().partition(link.astext())
    if named:
        caption[:] = [nodes.Text(before), link, nodes.Text(after)]
    else:
        caption += [nodes.Text(", from " if before else "From "), link]


def _caption(block: nodes.literal_block, anchor: str) -> nodes.caption:
    """Return a block's caption, after giving it an empty one if it has none."""
    if not block.parent.get("literal_block"):
        wrapper = nodes.container(literal_block=True, ids=[anchor])
        wrapper["classes"].append("literal-block-wrapper")
        block.parent.replace(block, wrapper)
        wrapper += [nodes.caption(), block]
    return block.parent[0]


def setup(app: Sphinx) -> dict[str, bool]:
    listings = Listings(app)
    app.connect("doctree-resolved", listings.link)
    app.connect("html-collect-pages", listings.pages)
    return {"parallel_read_safe": True, "parallel_write_safe": False}
