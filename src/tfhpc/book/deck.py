"""Cutting the core of an episode's page into slides, each of which makes sense alone.

A cell, listing, list or table shares its slide with the paragraph that introduces it, and with the
one that says what it means. A slide that is too long is split later, by slides-layout.js.
"""

import re
from copy import copy
from dataclasses import dataclass

from bs4 import BeautifulSoup, Tag
from bs4.element import AttributeValueList

_ONE_LETTER = re.compile(r'answer = ("[a-z]"|\.\.\. +# a letter)')
_SENTENCE = re.compile(r" .* .*[.?]$")


@dataclass
class Slide:
    kind: str
    heading: str
    content: list[Tag]


@dataclass
class Deck:
    title: str
    slides: list[Slide]
    advice: list[Tag]  # the instructor's notes


def cut(body: BeautifulSoup) -> Deck:
    for unwanted in body.select(".headerlink, .episode-facts, .solution > .admonition-title"):
        unwanted.decompose()
    advice = []
    for box in body.select(".instructor"):
        advice += _inside(box.extract())
    # The book writes a rule in bold, as a whole sentence.
    for bold in body.select("section:not(.admonition *) > p > strong"):
        if _SENTENCE.search(bold.get_text()):
            _mark(bold, "rule")
    top = body.section
    assert top and top.h1
    title = top.h1.extract().get_text()
    return Deck(title, [Slide("title", title, []), *_section(top, title)], advice)


def _section(section: Tag, heading: str) -> list[Slide]:
    slides: list[Slide] = []
    prose: list[Tag] = []  # the paragraphs since the last thing that was shown
    for tag in section.find_all(recursive=False):
        if tag.name in ("h2", "h3"):
            heading = tag.get_text()
        elif tag.name == "p":
            prose.append(tag)
        elif tag.name == "section":
            _place(prose, heading, slides, [])
            slides += _section(tag, heading)
            prose = []
        elif shown := _shown(tag, heading, slides[-1] if slides else None):
            _place(prose, heading, slides, shown)
            slides += shown
            prose = []
        elif tag.name == "details":
            _place(prose, heading, slides, [])
            _explain(tag, heading, slides)
            prose = []
    _place(prose, heading, slides, [])
    return slides


def _place(prose: list[Tag], heading: str, slides: list[Slide], following: list[Slide]) -> None:
    """Give paragraphs to the slide before them, to slides of their own, or to those after."""
    if not prose:
        return
    first, last = prose[0], prose[-1]
    before = slides[-1].kind if slides else ""
    after = following[0].kind if following else ""
    stands_alone = _has_rule(last) and not last.get_text().endswith(":")
    introduces = after in ("shown", "result") and not stands_alone
    only_introduces = introduces and first is last
    comments = before == "result" or (before == "shown" and not only_introduces)
    comments = comments and not _is_only_a_rule(first)

    if comments:
        slides[-1].content.append(_mark(copy(first), "comment"))
    if introduces:
        is_said = comments and first is last
        for slide in following:
            slide.content.insert(0, _mark(copy(last), "reminder" if is_said else "lead"))
            is_said = True
    for paragraph in prose:
        if (comments and paragraph is first) or (introduces and paragraph is last):
            continue
        if slides and slides[-1].kind == "text" and not _has_rule(paragraph):
            slides[-1].content.append(paragraph)
        else:
            slides.append(Slide("ruling" if _has_rule(paragraph) else "text", heading, [paragraph]))


def _explain(dropdown: Tag, heading: str, slides: list[Slide]) -> None:
    """Put each paragraph of "What it shows" beside the result that it speaks of."""
    parts = dropdown.select(".sd-summary-content > *")
    if not (slides and slides[-1].kind == "result" and all(part.name == "p" for part in parts)):
        slides.append(Slide("box", f"{heading}: {_title(dropdown)}", parts))
        return
    result = [tag for tag in slides[-1].content if not tag.css.match("p, .cell_input")]
    for part in parts:
        if _has_class(slides[-1].content[-1], "comment"):
            slides.append(Slide("result", heading, [*result]))
        slides[-1].content.append(_mark(part, "comment"))


def _shown(tag: Tag, heading: str, previous: Slide | None) -> list[Slide]:
    """Return the slides of anything but prose. A dropdown and an empty tag have none."""
    if tag.name == "details" or not (tag.get_text().strip() or tag.img):
        return []
    if _has_class(tag, "cell"):
        return _cell(tag, heading)
    if _has_class(tag, "solution"):
        return [_solution(tag, previous)]
    if _has_class(tag, "exercise"):
        _drop_bare_letter(tag)
    if _has_class(tag, "admonition"):
        kind = next(
            (name for name in tag.get_attribute_list("class") if name != "admonition"), "box"
        )
        return [Slide(kind, _title(tag), _inside(tag))]
    if tag.name == "figure":
        return [Slide("figure", heading, [tag])]
    is_log = tag.css.match(".highlight-text, div:has(> .highlight-text)")
    return [Slide("result" if is_log else "shown", heading, [tag])]


def _cell(cell: Tag, heading: str) -> list[Slide]:
    code = [] if _has_class(cell, "tag_hide-input") else list(cell.select(".cell_input"))
    output = list(cell.select(".cell_output"))
    if not output:
        return [Slide("shown", heading, code)] if code else []
    # A folded result answers a prediction, and a picture needs the room.
    if code and (_has_class(cell, "tag_hide-output") or cell.img):
        return [Slide("shown", heading, code), Slide("result", heading, output)]
    return [Slide("result", heading, [*code, *output])]


def _solution(box: Tag, exercise: Slide | None) -> Slide:
    """Where the answer is a letter or a number, repeat the question that it answers."""
    for output in box.select(".cell_output"):
        output.decompose()  # which says "Correct."
    task = exercise.content if exercise else []
    code = " ".join(cell.get_text().strip() for cell in box.select(".cell_input"))
    question = []
    if code.startswith("answer = "):
        parts = [part for tag in task for part in tag.find_all(recursive=False)]
        question = [_mark(copy(part), "asked") for part in parts if _is_short(part)]
    for part in question:
        for option in part.select("li"):
            letter = re.match(r"([a-z])\. ", option.get_text().strip())
            if not letter:
                continue
            if f'"{letter[1]}"' in code:
                _mark(option, "right")
            else:
                option.decompose()
    _drop_bare_letter(box)
    heading = f"Solution: {exercise.heading if exercise else ''}"
    return Slide("solution", heading, [*question, *_inside(box)])


def _is_short(part: Tag) -> bool:
    """Whether a part of a task is worth repeating. Its starter and a long listing are not."""
    listing = part.pre.get_text() if part.pre else ""
    return "check(" not in listing and len(listing.splitlines()) <= 6


def _drop_bare_letter(box: Tag) -> None:
    """Remove the code that only chooses one option, which says nothing without the options."""
    for block in box.select(".cell, .highlight-python"):
        if _ONE_LETTER.match(block.get_text().strip()):
            block.extract()


def _has_rule(paragraph: Tag) -> bool:
    return bool(paragraph.select(".rule"))


def _is_only_a_rule(paragraph: Tag) -> bool:
    return any(rule.get_text() == paragraph.get_text() for rule in paragraph.select(".rule"))


def _has_class(tag: Tag, name: str) -> bool:
    return name in tag.get_attribute_list("class")


def _mark(tag: Tag, name: str) -> Tag:
    tag["class"] = AttributeValueList([*tag.get_attribute_list("class"), name])
    return tag


def _title(box: Tag) -> str:
    return " ".join(box.select(".admonition-title, summary")[0].get_text().split())


def _inside(box: Tag) -> list[Tag]:
    return box.select(":scope > :not(.admonition-title, summary)")
