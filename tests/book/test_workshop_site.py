"""A workshop's own site and episode, made as the instructors' pages say."""

import re

import nbformat
import pytest

from site_fixtures import serious_faults
from tfhpc.book import kernel
from tfhpc.cli import main
from workshop_fixtures import write_own_episode, write_workshop

pytestmark = pytest.mark.tensorflow
TITLE = "<script>alert(1)</script> *ours* {{ site.title }} & `co`"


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


@pytest.mark.full
def test_the_site_is_the_workshops(ours, tab):
    assert main(["build", f"--workshop={ours}/workshop.toml", f"--out={ours}/site"]) == 0
    tab.goto((ours / "site/index.html").as_uri())
    assert tab.locator("article h1").inner_text().strip("#\n") == TITLE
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
    tab.goto((ours / "site/episodes/02-keras.html").as_uri())
    assert tab.locator("article h1").inner_text().startswith("2. ")
