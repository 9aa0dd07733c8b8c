"""nbval must be able to fail, and must pass on an imitated GPU with other CPU settings."""

import json
import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from tfhpc import lesson, sites
from tfhpc.book import kernel, outputs
from tfhpc.lesson.exercises import exercises
from tfhpc.lesson.notebooks import assemble, learner_notebook
from tfhpc.paths import ROOT

pytestmark = pytest.mark.tensorflow
IMITATION = ROOT / "tests/support/imitated_gpu"


def nbval(folder, *options, path=".", **variables):
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", *options, path]
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


@pytest.fixture
def suite(tmp_path):
    shutil.copy(ROOT / "solutions/conftest.py", tmp_path)
    return tmp_path


def test_only_what_is_tagged_may_differ(suite):
    cases = [  # printed now, stored, tags, execution count, outcome
        ("loss 0.5", "loss 0.5", [], 1, "PASSED"),
        ("loss 0.5", "loss 0.6", [], 1, "FAILED"),
        ("loss 10.5 2ms/step", "loss  -1e-07 9us/step", ["numbers-vary"], 1, "PASSED"),
        ("loss nan", "loss 0.6", ["numbers-vary"], 1, "FAILED"),
        ("gain 0.5", "loss 0.5", ["numbers-vary"], 1, "FAILED"),
        ("GPU", "CPU", ["output-varies"], 1, "PASSED"),
        ("loss 0.5", "loss 0.6", [], 1, "FAILED"),
        ("loss 0.5", "loss 0.5", [], None, "FAILED"),
    ]
    cells = [
        new_code_cell(
            f"print({now!r})",
            outputs=[new_output("stream", text=stored + "\n")],
            metadata={"tags": tags},
            execution_count=count,
        )
        for now, stored, tags, count, _ in cases
    ]
    nbformat.write(new_notebook(cells=cells), suite / "cases.ipynb")
    report = nbval(suite, "-v").stdout
    for number, case in enumerate(cases):
        assert f"Cell {number} {case[-1]}" in report


def test_model_that_does_not_learn_fails_although_its_numbers_are_masked(suite):
    solution = (ROOT / "solutions/02-keras.ipynb").read_text()
    broken = solution.replace("Adam(learning_rate=0.003)", "Adam(learning_rate=0.0)")
    assert broken != solution
    (suite / "broken.ipynb").write_text(broken)
    result = nbval(suite, "-x")
    assert result.returncode == 1
    assert "AssertionError" in result.stdout and "val_accuracy" in result.stdout


@pytest.fixture
def refused(tmp_path, monkeypatch):
    """Gives new processes an imitated GPU. Returns the file that names those which it refused."""
    gpu = tmp_path / "gpu"
    gpu.touch()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("IMITATED_GPU", str(gpu))
    monkeypatch.setenv("PYTHONPATH", str(IMITATION), prepend=os.pathsep)
    return gpu


@pytest.mark.full
def test_the_imitated_gpu_takes_effect(refused):
    printed = subprocess.check_output([sys.executable, IMITATION / "probe.py"], text=True)
    assert json.loads(printed) == {
        "xla": True,
        "compiled": True,
        "dense": [True] * 3,
        "convolution": [True] * 3,
        "on the cpu": [False] * 3,
        "exported": False,
        "second process": False,
        "second process on the cpu": True,
    }
    assert refused.read_text().count("tf.constant") == 1


@pytest.mark.full
def test_a_cell_that_starts_a_gpu_program_is_caught_although_it_passes(suite, refused):
    start = "import tensorflow as tf; tf.constant(1);"
    run = f"done = subprocess.run([sys.executable, '-c', {start!r}], capture_output=True)"
    cells = [new_code_cell(f"import subprocess, sys\n{start}\n{run}", execution_count=1)]
    nbformat.write(new_notebook(cells=cells), suite / "greedy.ipynb")
    result = nbval(suite)
    assert result.returncode == 0, result.stdout
    assert start in refused.read_text()


@pytest.mark.full
def test_the_regression_job_leaves_the_gpu_to_each_kernel_in_turn(suite, refused):
    cells = [new_code_cell("import tensorflow as tf\none = tf.constant(1)", execution_count=1)]
    for name in ("01-a.ipynb", "02-b.ipynb"):
        nbformat.write(new_notebook(cells=cells), suite / name)
    command = [sys.executable, ROOT / "slurm/regression.py", "--solutions", suite]
    subprocess.run([*command, "--allow-cpu"], cwd=suite, check=True)
    assert not refused.read_text()


@pytest.mark.full
@pytest.mark.parametrize("page", lesson.pages("episodes"), ids=lambda page: page.stem)
def test_solution_passes_on_an_imitated_gpu_with_one_thread_and_onednn_off(page, refused):
    threads = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1", "OMP_NUM_THREADS": "1"}
    folder, name = ROOT / "solutions", f"{page.stem}.ipynb"
    result = nbval(folder, "-q", path=name, TF_ENABLE_ONEDNN_OPTS="0", **threads)
    assert not refused.read_text(), "start these with CUDA_VISIBLE_DEVICES empty"
    assert result.returncode == 0, result.stdout


@pytest.mark.full
@pytest.mark.parametrize("page", lesson.pages("episodes"), ids=lambda page: page.stem)
def test_untouched_notebook_runs_each_cell_twice_and_says_what_is_left_to_do(page):
    cells = outputs.code_cells(learner_notebook(page, sites.load()))
    notebook = assemble([new_code_cell(cell.source) for cell in cells for _ in range(2)])
    kernel.execute(notebook, ROOT / lesson.notebook_path(page).parent)
    printed = [out.get("text", "") for cell in notebook.cells for out in cell.outputs]
    lines = "\n".join(printed).splitlines()
    left = [line for line in lines if line.startswith(("Still to do: ", "Not yet: "))]
    assert len(left) == 2 * sum(bool(exercise.starter) for exercise in exercises(page))
    assert "Correct." not in lines
