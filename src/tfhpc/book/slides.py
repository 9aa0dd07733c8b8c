"""A Sphinx extension that writes each episode's core as slides, at slides/NN-topic.html."""

import re
from html import unescape
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from tfhpc.book.deck import cut
from tfhpc.book.interactive import assets
from tfhpc.book.page import Page
from tfhpc.lesson import copies


def render(body: str, page: str, course: str) -> str:
    """Return the slides of a page's body. `course` is the workbook's or the workshop's title."""
    core = Page(body.partition('<section id="going-further">')[0])
    for box in core.body.select(".playground"):
        box.append(core.body.new_tag("a", href=f"#{box['id']}", string="Open its sliders"))
    for link in core.body.find_all("a", href=True):
        link["href"] = _from_slides(str(link["href"]), page)
    return assets.template("slides.html").render(
        deck=cut(core.body), course=course, page=page, html=lambda tag: _in_lines(core.html(tag))
    )


def _from_slides(address: str, page: str) -> str:
    """Return an address of the episode's page as it must be written in slides/."""
    if address.startswith("#"):
        return f"../{page}.html{address}"
    if re.match(r"[\w-]+\.html", address):
        return f"../episodes/{address}"
    return address


def _in_lines(html: str) -> str:
    """Make each line of code an element, so that it can wrap, or move to the next slide."""

    def split(block: re.Match[str]) -> str:
        lines = block[1].replace("\n</span>", "</span>\n").rstrip("\n").split("\n")
        return f"<pre>{''.join(map(_line, lines))}</pre>"

    return re.sub(r"<pre>(.*?)</pre>", split, html, flags=re.DOTALL)


def _line(html: str) -> str:
    text = unescape(re.sub(r"<[^>]+>", "", html))
    if not text.strip():
        return '<span class="line blank">\n</span>'
    indent = len(text) - len(text.lstrip(" +-"))  # the signs are those of a diff
    return f'<span class="line" style="--indent: {indent}">{html}\n</span>'


def write(app: Sphinx, page: str, _: str, context: dict[str, Any], __: object) -> None:
    if page.startswith("episodes/"):
        course = app.env.titles[app.config.root_doc].astext()
        html = render(context["body"], page, course)
        copies.write({f"slides/{Path(page).name}.html": html.encode()}, Path(app.outdir))


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("tfhpc.book.interactive.assets")
    app.connect("html-page-context", write, priority=100)  # before the page is folded and formed
    return {"parallel_read_safe": True, "parallel_write_safe": True}
