"""A Sphinx extension with the last adjustments to each page."""

import html
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from docutils.nodes import make_id, reference
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from tfhpc.book.page import Page


def fold(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    """Fold what is optional, and fit the page to any screen."""
    if "body" not in context:
        return
    parsed = Page(context["body"])
    fold_boxes(parsed.body)
    fold_further_topics(parsed.body)
    label_folds(parsed.body)
    frame_pictures(parsed.body)
    count_columns(parsed.body)
    context["body"] = parsed.html()


def fold_boxes(body: BeautifulSoup) -> None:
    """Turn solutions and notes into <details>, which open without any script."""
    for title in body.select(".admonition:is(.solution, .dropdown) > .admonition-title"):
        box = title.parent
        assert box
        box.name = "details"
        title.name = "summary"
        if "solution" in box["class"]:
            title.string = "Solution"  # in place of a link, which would swallow the click


def fold_further_topics(body: BeautifulSoup) -> None:
    for section in body.select("#going-further > section"):
        folded = body.new_tag("details", attrs={"class": "further"})
        folded.extend(list(section.children))
        section.append(folded)
        assert folded.h3
        for link in folded.h3.select(".headerlink"):
            link.decompose()  # a link inside a summary is a control inside a control
        folded.h3.wrap(body.new_tag("summary"))


def label_folds(body: BeautifulSoup) -> None:
    """Call a folded output a result, and give each dropdown an anchor for the search to open."""
    for label in body.select("details:is(.below-input, .above-output) > summary > p"):
        label.string = label.get_text().replace("code", "result")
    for number, box in enumerate(body.select("details.sd-dropdown:not([id])"), 1):
        assert box.summary
        box["id"] = f"{make_id(box.summary.get_text())}-{number}"


def frame_pictures(body: BeautifulSoup) -> None:
    """Put each picture in a frame, where on a phone it scrolls instead of shrinking."""
    for picture in body.select("figure > img, .cell_output > img"):
        picture.wrap(body.new_tag("div", attrs={"class": "picture"}))


def count_columns(body: BeautifulSoup) -> None:
    """Tell the style sheet how wide each block is, so that it can size the type to fit.

    Of an output or a log, only the short lines and those of `fit` count. The others may wrap.
    """
    for block in body.find_all("pre"):
        lines = block.get_text().splitlines()
        if not block.find_parent(class_=["highlight-python", "highlight-ipython3"]):
            lines = [line for line in lines if len(line) <= 100 or "/step - " in line]
        if (columns := max(map(len, lines), default=0)) > 80:
            block["style"] = f"--columns: {columns}"


def escape_titles(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    """Escape the texts that the theme takes from the pages, and would write out as HTML."""
    for name in ("root_title", "pagetitle", "page_description"):
        if name in context:
            context[name] = html.escape(context[name])


def number_by_name(app: Sphinx, env: BuildEnvironment) -> list[str]:
    """Give Episode 5 and its exercises that number, wherever a workshop's contents put them."""
    for page, section_numbers in env.toc_secnumbers.items():
        if not page.startswith("episodes/"):
            continue
        number = int(Path(page).name[:2])
        exercise_numbers = env.toc_fignumbers.get(page, {}).values()
        for numbers in (section_numbers, *exercise_numbers):
            for anchor, old in numbers.items():
                if old:
                    numbers[anchor] = (number, *old[1:])
        for node in (env.titles[page], *env.tocs[page].findall(reference)):
            if node.get("secnumber"):
                node["secnumber"] = [number, *node["secnumber"][1:]]
    return []  # no page has to be written again for this


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], _: object) -> None:
    """Jupyter Book adds the script for live code twice, which is an error, and we do not use it."""
    scripts = context["script_files"]
    scripts[:] = [
        script for script in scripts if "thebe" not in f"{script.filename}{script.attributes}"
    ]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("env-get-updated", number_by_name, priority=900)
    app.connect("html-page-context", fold)
    app.connect("html-page-context", escape_titles, priority=900)
    app.connect("html-page-context", drop_thebe, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
