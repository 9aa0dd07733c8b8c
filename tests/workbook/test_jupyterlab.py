"""A learner's copy in real JupyterLab, with every extension but JupyterLab's own switched off."""

import json
import os
import re
import secrets
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest

from slurm_fixtures import wait_until
from tfhpc import lesson
from tfhpc.cli import main
from tfhpc.lesson import notebook_path
from tfhpc.lesson.exercises import exercises

pytestmark = [pytest.mark.tensorflow, pytest.mark.full]
PAGES = lesson.notebook_pages()
SHOWN = ".jp-NotebookPanel:not(.lm-mod-hidden)"


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home") / "my workbook"
    assert main(["start", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def address(copy, tmp_path_factory):
    private, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    # JupyterLab draws only the cells in view, unless told otherwise.
    settings = private / "settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"windowingMode": "none"}')
    options = {
        "LabApp.labextensions_path": private,
        "LabApp.user_settings_dir": private / "settings",
        "LabApp.workspaces_dir": private / "workspaces",
        "LabApp.extension_manager": "readonly",
        "LabApp.news_url": None,
        "LabApp.expose_app_in_browser": True,
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "ServerApp.ip": "127.0.0.1",
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += [f"--{name}={value}" for name, value in options.items()]
    variables = {"JUPYTER_RUNTIME_DIR": str(private), "JUPYTER_TOKEN": token}
    with subprocess.Popen(command, cwd=copy, env=os.environ | variables) as server:
        try:
            wait_until(lambda: list(private.glob("jpserver-*-open.html")), "JupyterLab")
            port = json.loads(next(private.glob("jpserver-*.json")).read_text())["port"]
            yield lambda path: f"http://127.0.0.1:{port}/lab/tree/{path}?token={token}&reset"
        finally:
            server.terminate()


@pytest.fixture
def lab(browser):
    with browser.new_context(viewport={"width": 1300, "height": 900}) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()


def choose(lab, menu, item):
    lab.get_by_role("menuitem", name=menu, exact=True).click()
    lab.locator(".lm-Menu").get_by_text(item, exact=True).click()


def wait_for_prose(lab, notebook):
    cells = nbformat.read(notebook, as_version=4).cells
    lab.locator(f"{SHOWN} h1").wait_for()
    drawn = lab.locator(f"{SHOWN} .jp-MarkdownCell .jp-RenderedMarkdown:not(:empty)")

    def unfolded():  # a notebook folds its topics some time after it opens
        lab.evaluate("jupyterapp.commands.execute('notebook:expand-all-headings')")
        return drawn.nth(sum(cell.cell_type == "markdown" for cell in cells) - 1).is_visible()

    wait_until(unfolded, "every cell", 60)


def headings(notebook):
    """The anchors that JupyterLab gives a notebook."""
    text = "\n".join(cell.source for cell in nbformat.read(notebook, as_version=4).cells)
    found = re.findall(r"(?m)^#+ (.*)", text) + re.findall(r'<a id="(.*?)"', text)
    return {re.sub("[`*]", "", heading).replace(" ", "-") for heading in found}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_boxes_figures_and_links_are_shown(copy, address, lab, page):
    notebook = copy / notebook_path(page)
    lab.goto(address(notebook_path(page)))
    wait_for_prose(lab, notebook)
    prose = lab.locator(f"{SHOWN} .jp-RenderedMarkdown")

    assert prose.locator(".box-exercise").count() == len(exercises(page))
    assert prose.locator("summary b:text-is('Solution')").count() == (len(exercises(page)))
    assert not prose.locator("details[open]").count()
    assert prose.locator("img").count() == page.read_text().count("{figure}")
    lab.wait_for_function("[...document.images].every(image => image.naturalWidth)")
    # Markup that was not understood, or two dollar signs that were taken for a formula.
    outside_code = """cells => cells.map(cell => {
        const copy = cell.cloneNode(true);
        copy.querySelectorAll('code, pre').forEach(code => code.remove());
        return copy.textContent;
    }).join()"""
    assert not re.findall(r"\{\w+\}|\{\{|:::|\*\*|\]\(|\| ?---", prose.evaluate_all(outside_code))
    assert not prose.locator("mjx-container").count()

    text = "\n".join(cell.source for cell in nbformat.read(notebook, as_version=4).cells)
    for path, anchor in re.findall(r"\]\(([^:)#]*\.ipynb)(?:#([^)]+))?\)", text):
        target = Path(notebook.parent, path)
        assert target.exists() and (not anchor or unquote(anchor) in headings(target)), anchor


def test_check_answers_twice_and_a_term_opens_the_glossary(copy, address, lab):
    lab.goto(address("notebooks/02-keras.ipynb"))
    lab.get_by_text("TensorFlow on HPC | Idle").wait_for()
    wait_for_prose(lab, copy / "notebooks/02-keras.ipynb")
    cells = lab.locator(f"{SHOWN} .jp-CodeCell")

    def run(text):
        cell = cells.filter(has_text=text).first
        cell.locator(".jp-InputPrompt").click()
        before = cell.locator(".jp-InputPrompt").inner_text()
        lab.keyboard.press("Control+Enter")
        number = cell.locator(".jp-InputPrompt")
        wait_until(lambda: number.inner_text() not in (before, "[*]:"), "the cell")
        return cell.locator(".jp-OutputArea").inner_text()

    run("from tfhpc import check")
    assert "Still to do" in run('check("class-recall"')
    lab.keyboard.press("Enter")
    lab.keyboard.press("Control+a")
    lab.keyboard.insert_text('check("class-recall", lambda m: m.diagonal() / m.sum(axis=1))')
    assert "Correct." in run('check("class-recall"')
    assert "Correct." in run('check("class-recall"')

    lab.evaluate("document.querySelectorAll('details').forEach(box => box.open = true)")
    lab.locator(f"{SHOWN} a", has_text="overfitting").first.click()
    entry = lab.locator(f"{SHOWN} h3", has_text="overfitting")
    wait_until(lambda: entry.count() and 0 < entry.bounding_box()["y"] < 900, "the entry", 60)


def test_further_topics_start_folded_and_run_all_reaches_them(copy, address, lab):
    path = copy / "notebooks/01-setup.ipynb"
    cells = nbformat.read(path, as_version=4).cells
    topics = [cell for cell in cells if cell.metadata.get("jp-MarkdownHeadingCollapsed")]
    lab.goto(address(path.relative_to(copy)))
    lab.get_by_text("TensorFlow on HPC | Idle").wait_for()
    lab.locator(f"{SHOWN} .jp-showHiddenCellsButton").first.wait_for()
    last = lab.locator(f"{SHOWN} .jp-CodeCell").last
    assert topics and not last.is_visible()

    choose(lab, "Run", "Run All Cells")

    count = sum(cell.cell_type == "code" for cell in cells)
    wait_until(lambda: last.locator(".jp-InputPrompt").text_content() == f"[{count}]:", "Run All")
