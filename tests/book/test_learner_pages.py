"""The learners' pages have no code cells, so nbval cannot vouch for them."""

import re
import subprocess
import sys

import pytest
import yaml

from tfhpc import lesson
from tfhpc.paths import ROOT

PAGES = {path.stem: path.read_text(encoding="utf-8") for path in lesson.pages("learners")}


@pytest.mark.parametrize("name", PAGES)
def test_the_files_that_a_page_names_exist(name):
    named = re.findall(r"\b(?:slurm|requirements|containers)/[\w/]+\.\w+", PAGES[name])
    assert [path for path in named if not (ROOT / path).is_file()] == []


def test_the_primers_table_is_gradient_descent():
    rows = re.findall(r"^\| \d \|(.*)\|$", PAGES["primer"].replace("−", "-"), re.MULTILINE)
    assert len(rows) == 4
    w = 1
    for row in rows:
        gradient = 4 * (2 * w - 6)
        expected = [w, 2 * w, (2 * w - 6) ** 2, gradient]
        assert list(map(float, row.split("|"))) == pytest.approx(expected, abs=0.005)
        w -= 0.05 * gradient


def test_the_issue_form_requires_the_doctors_report():
    form = yaml.safe_load((ROOT / ".github/ISSUE_TEMPLATE/problem.yml").read_text())
    required = [field["attributes"]["label"] for field in form["body"] if "validations" in field]
    assert any("tfhpc doctor --json" in label for label in required)


@pytest.mark.full
def test_the_python_on_the_pages_runs(tmp_path):
    def code(name):
        return re.findall(r"^```python\n(.*?)^```", PAGES[name], re.MULTILINE | re.DOTALL)

    eager, look, memorise, hang = code("debugging")
    program = [
        *code("cheat-sheet"),
        "assert history.history['val_accuracy'][-1] > 0.6",
        "import numpy as np; model = build_model(); x_valid, y_valid = x_test, y_test",
        *code("primer"),
        "model = build_model(); model.compile('adam', loss)",
        look,
        memorise,
        "assert model.evaluate(images, labels, verbose=0) < 0.1",
        hang,
        eager,
    ]
    (tmp_path / "pages.py").write_text("\n".join(program))
    done = subprocess.run(
        [sys.executable, "pages.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_the_map_of_the_job_folder_names_every_file_and_no_other():
    folder = ROOT / "slurm"
    named = re.findall(r"`(\w+\.(?:py|sbatch|csv))`", (folder / "README.md").read_text())
    at_the_top = {path.name for path in folder.iterdir() if path.is_file()}
    assert at_the_top <= {*named, "README.md"} <= {path.name for path in folder.rglob("*")}
