"""Each episode's slides, in Chromium."""

import re

import pytest
from bs4 import BeautifulSoup

from site_fixtures import serious_faults
from tfhpc import lesson
from tfhpc.book import slides
from tfhpc.lesson.exercises import exercises

pytestmark = pytest.mark.tensorflow
each_episode = pytest.mark.parametrize("episode", lesson.episodes(), ids=lambda e: e.name)
MEASURE = """all => all.map(content => ({
    slide: content.closest('.slide').id,
    spills: content.offsetHeight > content.parentElement.clientHeight + 1
        || content.scrollWidth > content.clientWidth + 1,
    type: Math.min(99, ...[...content.querySelectorAll('*')].filter(part => part.textContent.trim())
        .map(part => parseFloat(getComputedStyle(part).fontSize))),
}))"""


@each_episode
def test_slides_hold_the_core_and_nothing_else(site, episode):
    path = site / f"slides/{episode.name}.html"
    deck = BeautifulSoup(path.read_text(), "html.parser")
    core = episode.path.read_text().partition("\n## Going further\n")[0]
    on_screen = " ".join(screen.get_text() for screen in deck.select(".slide"))
    for kind in ("questions", "objectives", "keypoints"):
        assert len(deck.select(f".slide.{kind} li")) >= 2
    titles = [slide.h2.get_text() for slide in deck.select(".slide.exercise")]
    tasks = [task for task in exercises(episode.path) if f":label: {task.label}\n" in core]
    assert len(titles) == len(tasks) == len(deck.select(".slide.solution"))
    for figure in re.findall(r"\{figure\} \.\./figures/(\S+)", core):
        assert deck.select(f".slide img[src$='{figure}']")
    assert "Going further" not in [heading.get_text() for heading in deck.select("h2")]
    first_note = " ".join(deck.select(".advice li")[0].get_text().split())
    assert first_note not in " ".join(on_screen.split())
    for link in deck.select("a[href], img[src]"):
        address = (link.get("href") or link["src"]).partition("#")[0]
        assert "://" in address or (path.parent / address).is_file(), address


@each_episode
def test_every_slide_fits_and_is_legible_on_a_small_projector(site, tab, episode):
    path = site / f"slides/{episode.name}.html"
    tab.set_viewport_size({"width": 1024, "height": 768})
    tab.goto(path.as_uri())
    scale = tab.locator(".slide:visible").bounding_box()["width"] / 1280
    tab.emulate_media(media="print")  # which shows every slide
    measured = tab.locator(".content").evaluate_all(MEASURE)
    assert not [slide for slide in measured if slide["spills"] or slide["type"] * scale < 18]
    written = BeautifulSoup(path.read_text(), "html.parser").select(".slide .line:not(.blank)")
    shown = tab.locator(".slide .line:not(.blank)").all_text_contents()
    assert shown == [line.get_text() for line in written]


def slides_of(*parts):
    """The text of each slide after the title, for a page made of these parts."""
    body = f"<section><h1>Title</h1>{''.join(parts)}</section>"
    page = BeautifulSoup(slides.render(body, "episodes/01-a", "Course"), "html.parser")
    return [" ".join(content.get_text(" ").split()) for content in page.select(".content")]


def cell(code, output="", tags=""):
    output = output and f'<div class="cell_output"><pre>{output}</pre></div>'
    return f'<div class="cell {tags}"><div class="cell_input"><pre>{code}</pre></div>{output}</div>'


def test_a_result_stays_beside_what_is_said_of_it():
    shows = '<details><summary>What it shows</summary><div class="sd-summary-content">'
    assert slides_of(
        "<p>Now measure it.</p>",
        cell("measure()", "42", "tag_hide-output"),
        f"{shows}<p>It is large.</p><p>It is even.</p></div></details>",
    ) == ["Now measure it. measure()", "Now measure it. 42 It is large.", "42 It is even."]


def test_a_rule_keeps_its_paragraph_and_comes_before_its_exercise():
    assert slides_of(
        "<p>Logical devices are not real. <strong>They show only correctness.</strong></p>",
        "<p>Read a log from the end.</p>",
        '<div class="exercise admonition"><p class="admonition-title">Try</p><p>Why?</p></div>',
    ) == [
        "Logical devices are not real. They show only correctness.",
        "Read a log from the end.",
        "Why?",
    ]


def test_a_solution_repeats_its_question_and_the_right_option(site):
    deck = BeautifulSoup((site / "slides/03-first-job.html").read_text(), "html.parser")
    [solution] = deck.select(".slide.solution:-soup-contains('What killed it?')")
    assert "What should its owner do?" in solution.get_text()
    assert [option.get_text() for option in solution.select("li")] == ["c. Raise --mem."]


def test_a_split_listing_keeps_its_caption_and_says_which_part_it_is(site, tab):
    tab.goto((site / "slides/03-first-job.html").as_uri())
    parts = tab.locator(".slide", has=tab.locator(".code-block-caption", has_text="train.sbatch"))
    labels = parts.locator(".part").all_text_contents()
    assert len(labels) >= 2 and labels[-1].strip() == f"({len(labels)} of {len(labels)})"


def open_speakers_window(tab):
    with tab.expect_popup() as opened:
        tab.keyboard.press("s")
    opened.value.locator(".with-notes .current").wait_for()
    return opened.value


def test_keys_notes_speakers_window_and_pdf(site, tab):
    tab.goto((site / "episodes/03-first-job.html").as_uri())
    tab.get_by_role("link", name="Slides").click()
    tab.wait_for_url("**#slide-1")
    assert not serious_faults(tab)
    for key in ("ArrowRight", "Space", "PageDown", "ArrowLeft"):
        tab.keyboard.press(key)
    assert tab.locator(".slide:visible h2").all_inner_texts() == ["Objectives"]
    assert "Never cut the submission" not in tab.locator("body").inner_text()
    speaker = open_speakers_window(tab)
    speaker.get_by_text("Never cut the submission").wait_for()
    this, following = speaker.locator(".slide:visible").all_inner_texts()
    assert "Objectives" in this and "three in the morning" in following
    speaker.keyboard.press("ArrowRight")
    tab.wait_for_url("**#slide-4")
    tab.keyboard.press("Home")
    speaker.wait_for_url("**#slide-1")
    pdf = tab.pdf(prefer_css_page_size=True)
    assert len(re.findall(rb"/Type /Page\b", pdf)) == tab.locator(".slide").count()


def test_the_speakers_window_follows_after_a_visit_to_a_playground(site, tab):
    deck = (site / "slides/10-multi-gpu.html").as_uri()
    tab.goto(deck)
    speaker = open_speakers_window(tab)
    playground = tab.locator(".slide.playground").get_attribute("id")
    tab.goto(f"{deck}#{playground}")
    tab.get_by_role("link", name="Open its sliders").click()
    tab.wait_for_url("**/episodes/**")
    tab.go_back()
    tab.locator(".presenting .current").wait_for()
    tab.keyboard.press("Home")
    speaker.wait_for_url("**#slide-1")
    speaker.keyboard.press("ArrowRight")
    tab.wait_for_url("**#slide-2")


def test_without_javascript_the_slides_stand_in_a_column(site, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((site / "slides/01-setup.html").as_uri())
        assert page.locator(".slide:visible").count() == page.locator(".slide").count() > 10
