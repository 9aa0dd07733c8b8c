"""A Sphinx extension that gives each job script and program a page and a download."""

import re
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from tfhpc import files
from tfhpc.lesson import copies

INDEX = "slurm/README"
_LEXERS = {".py": "python", ".sbatch": "bash", ".sh": "bash", ".def": "bash"}


def page_of(name: str) -> str:
    """One dot only, since some web servers would run train.py.html as a program."""
    return name.replace(".", "-")


class Listings:
    def __init__(self, app: Sphinx) -> None:
        self.root = Path(app.srcdir)
        self.files = copies.read("slurm", "containers", root=self.root)
        # A file in a subfolder gets its page when the book shows or names it.
        self.shown_in: dict[str, list[str]] = {
            name: [] for name in self.files if re.fullmatch(r"slurm/\w+\.(sbatch|py|csv)", name)
        }

    def link(self, app: Sphinx, doctree: nodes.document, page: str) -> None:
        """Make a link of each file's name, and put one in the caption of each excerpt."""

        def reference(name: str, *content: nodes.Node) -> nodes.reference:
            self.shown_in.setdefault(name, [])
            address = app.builder.get_relative_uri(page, page_of(name))
            return nodes.reference("", "", *content, internal=True, refuri=address)

        for literal in list(doctree.findall(nodes.literal)):
            name = ("slurm/" if page == INDEX else "") + literal.astext()
            if name in self.files and isinstance(literal.parent, nodes.paragraph):
                literal.replace_self(reference(name, literal.deepcopy()))
        for number, block in enumerate(list(doctree.findall(nodes.literal_block)), 1):
            name = block.get("source", "").removeprefix(f"{self.root}/")
            if name in self.files:
                caption = _caption(block, f"excerpt-{number}")
                before, named, after = caption.astext().partition(name)
                link = reference(name, nodes.Text(name))
                if named:
                    caption[:] = [nodes.Text(before), link, nodes.Text(after)]
                else:
                    caption += [nodes.Text(", from " if before else "From "), link]
                self.shown_in[name].append(page)

    def pages(self, app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
        for name in self.shown_in:
            files.write(Path(app.outdir, name), self.files[name])
            yield page_of(name), {"title": escape(name), "body": self._body(app, name)}, "page.html"

    def _body(self, app: Sphinx, name: str) -> str:
        def link(page: str, text: str) -> str:
            address = app.builder.get_relative_uri(page_of(name), page)
            return f'<a href="{escape(address)}">{escape(text)}</a>'

        def names(script: str, other: str) -> bool:
            return script.endswith(".sbatch") and other.encode() in self.files[script]

        others = {other: link(page_of(other), other) for other in self.shown_in if other != name}
        related = {
            "It uses": [others[other] for other in others if names(name, other)],
            "Used by": [others[other] for other in others if names(other, name)],
            "Explained in": [
                link(page, app.env.titles[page].astext())
                for page in dict.fromkeys(self.shown_in[name])
            ],
        }
        lexer = _LEXERS.get(Path(name).suffix, "text")
        code = app.builder.highlighter.highlight_block(self.files[name].decode(), lexer)
        return f"""<section id="listing"><h1>{escape(name)}</h1>
            <p><a href="{escape(Path(name).name)}" download>Download {escape(Path(name).name)}</a>.
            It belongs at <code>{escape(name)}</code> in
            {link("learners/setup", "your copy of the workbook")}, which also has the files that it
            needs. {link(INDEX, "All job scripts and programs")}.</p>
            {"".join(f"<p>{k}: {', '.join(links)}.</p>" for k, links in related.items() if links)}
            <div class="highlight-{lexer}">{code}</div></section>"""


def _caption(block: nodes.literal_block, anchor: str) -> nodes.caption:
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
