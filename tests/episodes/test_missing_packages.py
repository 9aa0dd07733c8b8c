"""A cell that needs what is not installed says so, and the rest goes on."""

import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from tfhpc import optional
from tfhpc.book import kernel
from tfhpc.lesson.notebooks import assemble
from tfhpc.paths import ROOT

HIDE = """import sys
sys.modules.update(dict.fromkeys(["keras_hub", "ai_edge_litert", "line_profiler", "tensorboard"]))
"""


def printed(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return ["".join(output.get("text", "") for output in cell.outputs) for cell in cells]


def test_the_locked_versions_lack_nothing():
    assert optional.lacking() == {}


def test_an_older_keras_hub_is_named_for_the_cell_that_loads_bert(monkeypatch):
    versions = {"Keras": "3.13.0", "keras-hub": "0.25.1"}
    monkeypatch.setattr(optional.metadata, "version", versions.get)
    [(pattern, reason)] = optional.lacking().items()
    assert re.search(pattern, (ROOT / "episodes/17-beyond-images.md").read_text())
    assert reason == "keras-hub 0.30 or newer, and this is 0.25.1"


@pytest.mark.tensorflow
def test_a_skipped_cell_takes_only_its_dependants_with_it(tmp_path):
    codes = [HIDE + "import tfhpc", "import keras_hub\nnet = 1", "more = net + 1", "print(more)"]
    notebook = assemble([*map(new_code_cell, [*codes, "net = 5", "print(net)"])])
    kernel.execute(notebook, tmp_path)
    _, *skipped, _, last = printed(notebook)
    assert all(text.startswith(f"{optional.SKIPPED} the package keras-hub") for text in skipped)
    assert last == "5\n"


@pytest.mark.full
@pytest.mark.tensorflow
@pytest.mark.parametrize("number", ["06", "07", "09", "13", "17"])
def test_a_solution_runs_to_its_end_without_the_optional_packages(number):
    [path] = ROOT.glob(f"solutions/{number}-*.ipynb")
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, new_code_cell(HIDE))
    kernel.execute(notebook, path.parent)
    texts = printed(notebook)
    assert any(text.startswith(optional.SKIPPED) for text in texts)
    assert "Correct.\n" in texts and not any(text.startswith("Not yet") for text in texts)
