"""Each episode's slides, in Chromium."""

import re

import pytest
from bs4 import BeautifulSoup

from site_fixtures import serious_faults
from tfhpc import lesson
from tfhpc.lesson.exercises import exercises

pytestmark = pytest.mark.tensorflow
each_episode = pytest.mark.parametrize("episode", lesson.episodes(), ids=lambda e: e.name)


@each_episode
def test_slides_hold_the_core_and_nothing_else(site, episode):
    path = site / f"slides/{episode.name}.html"
    deck = BeautifulSoup(path.read_text(), "html.parser")
    core = episode.path.read_text().partition("\n## Going further\n")[0]
    on_screen = " ".join(screen.get_text() for screen in deck.select(".screen"))
    for kind in ("questions", "objectives", "keypoints"):
        assert len(deck.select(f".slide.{kind} li")) >= 2
    titles = [slide.h2.get_text() for slide in deck.select(".slide.exercise")]
    tasks = [task for task in exercises(episode.path) if f":label: {task.label}\n" in core]
    assert len(titles) == len(tasks) == len(deck.select(".slide.solution"))
    for figure in re.findall(r"\{figure\} \.\./figures/(\S+)", core):
        assert deck.select(f".screen img[src$='{figure}']")
    assert "Going further" not in [heading.get_text() for heading in deck.select("h2")]
    first_note = " ".join(deck.select(".advice li")[0].get_text().split())
    assert first_note not in " ".join(on_screen.split())
    for link in deck.select("a[href], img[src]"):
        address = (link.get("href") or link["src"]).partition("#")[0]
        assert "://" in address or (path.parent / address).is_file(), address


@each_episode
def test_every_slide_fits_and_can_be_read(site, tab, episode):
    tab.goto((site / f"slides/{episode.name}.html").as_uri())
    tab.emulate_media(media="print")
    faults = tab.locator(".frame").evaluate_all("""frames => frames.filter(f =>
        f.scrollHeight > f.clientHeight + 1 || f.scrollWidth > f.clientWidth + 1
        || (f.firstElementChild.style.zoom || 1) < 0.55
    ).map(f => [f.closest('.slide').id, f.firstElementChild.style.zoom])""")
    assert not faults


def test_keys_notes_speakers_window_and_pdf(site, tab):
    tab.goto((site / "episodes/03-first-job.html").as_uri())
    tab.get_by_role("link", name="Slides").click()
    tab.wait_for_url("**#slide-1")
    assert not serious_faults(tab)
    for key in ("ArrowRight", "Space", "PageDown", "ArrowLeft"):
        tab.keyboard.press(key)
    assert tab.locator(".slide:visible h2").all_inner_texts() == ["Objectives"]
    assert "Never cut the submission" not in tab.locator("body").inner_text()
    with tab.expect_popup() as opened:
        tab.keyboard.press("s")
    speaker = opened.value
    speaker.get_by_text("Never cut the submission").wait_for()
    assert "three in the morning" in speaker.locator(".notes:visible").inner_text()
    speaker.keyboard.press("ArrowRight")
    tab.wait_for_url("**#slide-4")
    tab.keyboard.press("Home")
    speaker.wait_for_url("**#slide-1")
    pdf = tab.pdf(prefer_css_page_size=True)
    assert len(re.findall(rb"/Type /Page\b", pdf)) == tab.locator(".slide").count()


def test_without_javascript_the_slides_stand_in_a_column(site, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((site / "slides/01-setup.html").as_uri())
        assert page.locator(".slide:visible").count() == page.locator(".slide").count() > 10
