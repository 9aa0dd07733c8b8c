"""A workshop's own site and episode, made as the instructors' pages say."""

import re

import nbformat
import pytest
from bs4 import BeautifulSoup

from site_fixtures import build_as_make_book_does, serious_faults
from tfhpc import sites
from tfhpc.book import blocks, kernel
from tfhpc.book.site import run_jupyter_book
from tfhpc.cli import main
from tfhpc.lesson import copies, welcome, workshop_file
from tfhpc.lesson.notebooks import assemble
from tfhpc.paths import ROOT
from workshop_fixtures import write_own_episode, write_workshop

pytestmark = pytest.mark.tensorflow
TITLE = '<script>alert(1)</script> *ours* {{ site.title }} & `co` --fast "$2" or $3... ~~x~~ #'


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("our workshop")
    write_own_episode(folder)
    facts = f"title = '{TITLE}'\nplace = 'A | B'\ndates = [2027-03-15]\nclass_folder = 'class'"
    facts += "\nreservation = 'tf-class'"
    path = write_workshop(folder, '["09", "break", "50", "<i>Tour</i>: 5", "05"]', facts)
    assert main(["sync", "--workshop", path]) == 0
    return folder


def test_a_learner_gets_the_instructors_episode_with_its_checks(ours, tmp_path):
    assert main(["start", str(tmp_path), "--workshop", str(ours / "workshop.toml")]) == 0
    notebook = nbformat.read(tmp_path / "notebooks/50-charges.ipynb", as_version=4)
    for code in ('check("idle-cards", "a")', 'check("bill", lambda n, t: 8 * n * t)'):
        notebook.cells.append(nbformat.v4.new_code_cell(code))
    notebook.metadata.kernelspec.name = "python3"
    kernel.execute(notebook, tmp_path / "notebooks")
    text = "".join(out.text for cell in notebook.cells for out in cell.get("outputs", []))
    assert text.count("Still to do") == 2 and text.count("tells your instructor") == 1
    assert "Not yet: nobody else" in text and "Not yet: the rate is for an hour" in text


def test_a_check_that_refuses_the_solution_stops_sync_at_the_instructors_file(tmp_path, capsys):
    write_own_episode(tmp_path)
    (tmp_path / "checks/charges.toml").write_text('[idle-cards]\nright = "a"\nwrong.b = "no."')
    assert main(["sync", "--workshop", write_workshop(tmp_path, '["50"]')]) == 1
    assert f"{tmp_path}/episodes/50-charges.md:" in capsys.readouterr().err


def assert_no_page_runs_the_title(site):
    pages = list(site.rglob("*.html"))
    assert pages and not [page.name for page in pages if "<script>alert" in page.read_text()]


def test_a_workshops_texts_stay_text_in_the_theme_and_the_surveys(ours, tmp_path):
    """A book of two pages goes through the same templates as the whole site."""
    workshop = workshop_file.load(ours / "workshop.toml")
    surveys = blocks.page_text(ROOT / "instructors/surveys.md", sites.load(), workshop)
    pages = {
        "_toc.yml": "format: jb-book\nroot: index\nchapters: [file: surveys]",
        "index.md": f"{welcome.heading(workshop)}\n\n{welcome.privacy(workshop)}",
        "surveys.md": surveys.replace("(quiz.md)", "(index.md)"),
    }
    copies.write(copies.read("_config.yml", "_static"), tmp_path)
    copies.write({name: text.encode() for name, text in pages.items()}, tmp_path)

    run_jupyter_book(tmp_path)

    site = tmp_path / "_build/html"
    assert_no_page_runs_the_title(site)
    front = BeautifulSoup((site / "index.html").read_text(), "html.parser")
    other = BeautifulSoup((site / "surveys.html").read_text(), "html.parser")
    for place in (front.title, *front.select("h1"), other.select_one(".bd-links a"), other.article):
        assert TITLE in place.get_text()
    assert any("--no-sharing" in code.get_text() for code in front.select("article :is(code, pre)"))


def test_the_handout_names_the_workshop(tmp_path):
    workshop = workshop_file.load(write_workshop(tmp_path, '["01"]', "title = 'Spring school'"))
    handout = blocks.page_text(ROOT / "instructors/handout.md", sites.load(), workshop)
    assert "Workshop: Spring school" in handout


def test_dollars_in_a_workshops_texts_make_no_formula_in_a_notebook(ours):
    heading = welcome.heading(workshop_file.load(ours / "workshop.toml"))
    [cell] = assemble([nbformat.v4.new_markdown_cell(heading)]).cells
    assert "$" not in cell.source and cell.source.count("<span>&#36;</span>") == 2


@pytest.mark.full
def test_the_site_is_the_workshops(ours, tab, tmp_path):
    build_as_make_book_does(tmp_path, f"--workshop={ours}/workshop.toml", f"--out={ours}/site")
    assert_no_page_runs_the_title(ours / "site")
    tab.goto((ours / "site/index.html").as_uri())
    assert tab.locator("article h1").inner_text().startswith(TITLE)
    text = tab.locator("article").inner_text()
    for words in ("Monday 15 March 2027, 09:00", "A | B", "<i>Tour</i>", "Episode 3", "classmates"):
        assert words in text
    assert not serious_faults(tab)
    contents = tab.locator(".bd-links ul:has(a[href*='50-charges']) a").all_inner_texts()
    assert [re.match(r"\d+", entry)[0] for entry in contents] == ["9", "50", "5"]

    tab.goto((ours / "site/episodes/50-charges.html").as_uri())
    assert "Exercise 50.1" in tab.locator("#ex-idle-cards").inner_text()
    tab.get_by_role("radio", name="a. 8 units").press("Space")
    tab.keyboard.press("Enter")
    assert "nobody else could use" in tab.locator("#ex-idle-cards").inner_text()
    tab.get_by_role("link", name="Slides").click()
    assert "What a job costs here" in tab.locator("h1").inner_text()
    assert tab.locator(".course").inner_text() == TITLE
    tab.goto((ours / "site/episodes/02-keras.html").as_uri())
    assert tab.locator("article h1").inner_text().startswith("2. ")
