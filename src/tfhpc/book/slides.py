"""A Sphinx extension that cuts each episode's core into slides, at slides/NN-topic.html.

What can be looked at becomes a slide. The prose around it becomes the speaker's notes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from sphinx.application import Sphinx

from tfhpc.book.interactive import assets
from tfhpc.book.page import Page
from tfhpc.lesson import copies

MOST_LINES = 20  # of code and output together; beyond that, they are two slides


@dataclass
class Slide:
    kind: str
    heading: str
    content: list[Tag]
    notes: list[Tag] = field(default_factory=list)


@dataclass
class Deck:
    title: str
    slides: list[Slide]
    advice: list[Tag]  # the instructor's notes


def cut(body: BeautifulSoup, page: str) -> Deck:
    """Cut the core of an episode's page into slides."""
    for unwanted in body.select(".headerlink, .episode-facts, .solution > .admonition-title"):
        unwanted.decompose()
    for box in body.select(".playground"):
        box.append(body.new_tag("a", href=f"#{box['id']}", string="Open its sliders"))
    for link in body.find_all("a", href=True):
        link["href"] = _from_slides(str(link["href"]), page)
    advice = []
    for box in body.select(".instructor"):
        advice += _inside(box.extract())
    top = body.section
    assert top and top.h1
    title = top.h1.extract().get_text()
    return Deck(title, [Slide("title", title, []), *_section(top, title)], advice)


def _from_slides(address: str, page: str) -> str:
    """Return an address of the episode's page as it must be written in slides/."""
    if address.startswith("#"):
        return f"../{page}.html{address}"
    if re.match(r"[\w-]+\.html", address):
        return f"../episodes/{address}"
    return address


def _section(section: Tag, heading: str) -> list[Slide]:
    """Cut one section into slides.

    Prose goes to the slide before it, so that a prediction is asked for before its answer shows.
    """
    slides: list[Slide] = []
    opening: list[Tag] = []
    for tag in section.find_all(recursive=False):
        if tag.name in ("h2", "h3"):
            heading = tag.get_text()
        elif tag.name == "section":
            slides += _section(tag, heading)
        elif tag.name == "p":
            slides += [Slide("rule", heading, [rule]) for rule in _rules(tag)]
            notes = slides[-1].notes if slides else opening
            notes.append(tag)
        elif tag.get_text().strip() or tag.img:
            slides += _shown(tag, heading, slides[-1] if slides else None)
    if opening:
        slides.insert(0, Slide("heading", heading, [], opening))
    return slides


def _rules(paragraph: Tag) -> list[Tag]:
    """Find the rules, which the book writes in bold and as whole sentences."""
    return [bold for bold in paragraph.select("strong") if re.search(r" .* .*\.$", bold.get_text())]


def _shown(tag: Tag, heading: str, previous: Slide | None) -> Iterator[Slide]:
    classes = tag.get_attribute_list("class")
    if "cell" in classes:
        yield from _cell(tag, heading)
    elif "solution" in classes:
        for output in tag.select(".cell_output"):
            output.decompose()  # which says "Correct."
        yield Slide("solution", f"Solution: {previous.heading if previous else ''}", _inside(tag))
    elif "playground" in classes:
        yield Slide("playground", _title(tag), _inside(tag))
    elif "admonition" in classes or tag.name == "details":
        yield Slide(str(classes[0]), _title(tag), _inside(tag))
    else:
        yield Slide("figure" if tag.name == "figure" else "plain", heading, [tag])


def _cell(cell: Tag, heading: str) -> Iterator[Slide]:
    classes = cell.get_attribute_list("class")
    code = [] if "tag_hide-input" in classes else list(cell.select(".cell_input"))
    output = list(cell.select(".cell_output"))
    lines = sum(len(block.get_text().strip().splitlines()) for block in [*code, *output])
    if "tag_hide-output" in classes or cell.img or lines > MOST_LINES:
        yield from (Slide("cell", heading, part) for part in (code, output) if part)
    elif code or output:
        yield Slide("cell", heading, [*code, *output])


def _title(box: Tag) -> str:
    return " ".join(box.select(".admonition-title, summary")[0].get_text().split())


def _inside(box: Tag) -> list[Tag]:
    return box.select(":scope > :not(.admonition-title, summary)")


def write(app: Sphinx, page: str, _: str, context: dict[str, Any], __: object) -> None:
    if not page.startswith("episodes/"):
        return
    core = Page(context["body"].partition('<section id="going-further">')[0])
    deck = cut(core.body, page)
    html = assets.template("slides.html").render(
        title=deck.title, slides=deck.slides, advice=deck.advice, page=page, html=core.html
    )
    copies.write({f"slides/{Path(page).name}.html": html.encode()}, Path(app.outdir))


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("tfhpc.book.interactive.assets")
    app.connect("html-page-context", write, priority=100)  # before the page is folded and formed
    return {"parallel_read_safe": True, "parallel_write_safe": True}
