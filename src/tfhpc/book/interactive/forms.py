"""A form for each exercise that is a question, and the reader's progress in the contents."""

import json
import re
from dataclasses import asdict
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from markupsafe import Markup
from sphinx.application import Sphinx
from sphinx.util import logging

from tfhpc.book.interactive import assets
from tfhpc.book.page import Page
from tfhpc.checks import questions
from tfhpc.checks.questions import Question

OWN_QUESTIONS = "checks"  # in the root that the site is built from


def add_form(exercise: Tag, name: str, question: Question) -> None:
    """Give an exercise its form, which stays hidden until form.js runs."""
    written = _lettered(exercise)
    options = [option for part in question.parts for option in part.options]
    letters = [option for option in options if re.fullmatch("[a-z]", option)]
    if missing := sorted(set(letters) - written.keys()):
        raise ValueError(f"ex-{name} has no option **{missing[0]}.**, which its question names")
    # Options that several parts share are read once, in their list, and chosen by letter.
    shared = len(letters) > len(set(letters))
    moved = {part.key for part in question.parts}
    if not shared:
        moved.update(letters)
    html = assets.template("form.html").render(
        name=name,
        title=exercise.select(".admonition-title")[0].get_text().strip(),
        data=json.dumps(asdict(question), separators=(",", ":")),
        groups=[list(same) for _, same in groupby(question.parts, lambda part: part.key)],
        labels={letter: _label(item) for letter, item in written.items()},
        shared=shared,
    )
    for letter, item in written.items():
        if letter in moved and item.name == "li":
            item["data-in-form"] = ""
    content = exercise.select("section")[0]
    for code in content.select(".highlight-python"):
        if re.search(rf'check\(\s*"{name}"', code.get_text()):
            code["data-in-form"] = ""
    content.append(BeautifulSoup(html, "html.parser"))


def _lettered(exercise: Tag) -> dict[str, Tag]:
    """Return the list items and table cells that begin with a bold letter."""
    found = {}
    for item in exercise.select("li, td"):
        letter = re.match(r"([A-Za-z])\.", item.get_text().strip())
        if letter and item.strong and item.strong.get_text() == letter[0]:
            found[letter[1]] = item
    return found


def _label(item: Tag) -> Markup:
    blocks = item.find_all(recursive=False)
    is_one_paragraph = [block.name for block in blocks] == ["p"]
    return Markup((blocks[0] if is_one_paragraph else item).decode_contents())


@cache
def _questions(source: Path) -> dict[str, Question]:
    return questions.load() | questions.load(source / OWN_QUESTIONS)


def _asked(app: Sphinx) -> dict[str, list[str]]:
    """Return the names of the questions that each episode asks."""
    known = _questions(Path(app.srcdir))
    asked: dict[str, list[str]] = {}
    for label, exercise in getattr(app.env, "sphinx_exercise_registry", {}).items():
        name = label.removeprefix("ex-")
        if name in known and exercise["docname"].startswith("episodes/"):
            asked.setdefault(exercise["docname"], []).append(name)
    return asked


def _add_progress(app: Sphinx, page: str, _: str, context: dict[str, Any], __: object) -> None:
    by_link = {context["pathto"](episode): names for episode, names in _asked(app).items()}
    app.add_js_file(None, body=json.dumps(by_link), type="application/json", id="questions-by-link")
    assets.add(app, "progress.js", "progress.css")


def _add_forms(app: Sphinx, page: str, _: str, context: dict[str, Any], __: object) -> None:
    names = _asked(app).get(page)
    if not names:
        return
    parsed = Page(context["body"])
    exercises = {box["id"]: box for box in parsed.body.find_all(class_="exercise", id=True)}
    for name in names:
        try:
            add_form(exercises[f"ex-{name}"], name, _questions(Path(app.srcdir))[name])
        except ValueError as error:
            logging.getLogger(__name__).warning("%s", error, location=page)
    context["body"] = parsed.html()
    assets.add(app, "arithmetic.js", "judge.js", "form.js", "form.css")


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("tfhpc.book.interactive.assets")
    app.connect("html-page-context", _add_progress)
    app.connect("html-page-context", _add_forms)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
