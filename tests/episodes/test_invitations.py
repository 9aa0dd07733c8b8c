"""What episodes ask a learner to do outside their cells works as it is written."""

import re
import subprocess
import sys

import pytest
from nbformat.v4 import new_code_cell

from slurm_fixtures import finish, submit, wait_until
from tfhpc import sites
from tfhpc.book import kernel
from tfhpc.checks._trial import write_little_data
from tfhpc.lesson import source
from tfhpc.lesson.copies import trial_copy
from tfhpc.lesson.exercises import exercises, has_answer
from tfhpc.lesson.notebooks import assemble
from tfhpc.paths import ROOT

EPISODES = ROOT / "episodes"
SAVES_WHEN_WARNED = """
import os, signal, sys, time
if os.getenv("SLURM_RESTART_COUNT"):
    sys.exit(0)
signal.signal(signal.SIGUSR1, lambda *_: (time.sleep(1), sys.exit(75)))
print("ready")
time.sleep(60)
sys.exit(1)
"""


def block(episode, holding):
    text = source.read_text(EPISODES / f"{episode}.md", sites.load())
    [code] = [code for code in re.findall(r"(?ms)^```.*?\n(.*?)^```", text) if holding in code]
    return code


@pytest.mark.parametrize("episode", ["11-sweeps", "15-your-own-images"])
def test_a_new_terminal_gets_the_environment(episode, tmp_path):
    trial_copy(tmp_path / "workbook", sites.load())
    typed = block(episode, "cd ~/workbook") + "python slurm/sweep.py --check"
    bare = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(["bash", "-ec", typed], env=bare, capture_output=True, text=True)
    assert "is sound" in done.stdout, done.stderr


@pytest.mark.full
@pytest.mark.parametrize("order", ["debac", "dbeac"])
def test_the_ordered_lines_requeue_a_warned_job(order, cluster, workdir):
    [task] = [e.task for e in exercises(EPISODES / "08-resuming.md") if "relay" in e.label]
    lines = dict(re.findall(r"\*\*(\w)\.\*\* `(.*)`", task))
    (workdir / "relay.sbatch").write_text("\n".join(["#!/bin/bash", *map(lines.get, order), ""]))
    (workdir / "train.py").write_text(SAVES_WHEN_WARNED + "\n")
    options = ["--output=relay-%j.out", "--open-mode=append", "--time=10"]
    path = {"PATH": f"{workdir}/.venv/bin:{cluster.env['PATH']}"}
    job_id = submit(cluster, workdir, *options, "relay.sbatch", env=path)
    log = workdir / f"relay-{job_id}.out"
    wait_until(lambda: log.exists() and "ready" in log.read_text(), "the program")
    cluster.run("scancel", "--batch", "--signal=USR1", job_id)
    assert finish(cluster, workdir, job_id).returncode == 0
    assert "Restarts=1" in cluster.run("scontrol", "show", "job", job_id).stdout


@pytest.mark.full
@pytest.mark.tensorflow
def test_the_lines_for_your_own_model_train_it(tmp_path):
    around = f"""
import sys; sys.path.insert(0, {str(ROOT / "slurm")!r})
import keras, numpy as np, slurmfit
x, y = np.ones((64, 2)), np.ones(64)
def build_and_compile():
    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile("adam", "mse")
    return model
"""
    program = around + block("08-resuming", "build_and_compile")
    (tmp_path / "train.py").write_text(program)
    subprocess.run([sys.executable, "train.py"], cwd=tmp_path, check=True)
    assert list(tmp_path.glob("runs/train-*/model.keras"))


@pytest.mark.full
@pytest.mark.tensorflow
def test_every_export_works_with_the_projects_model(tmp_path):
    """That model's input has Keras's default name, and on a GPU it computes in mixed precision."""
    write_little_data(tmp_path / "data")
    options = ["--epochs=5", "--precision=mixed_float16", "--out=run"]
    program = ROOT / "solutions/project/11/train.py"
    subprocess.run([sys.executable, program, *options], cwd=tmp_path, check=True)
    cells = source.read_cells(EPISODES / "13-export.md", sites.load())
    shown = [c for c in cells if c.cell_type == "code" and "remove-cell" not in source.tags(c)]
    code = "\n".join(cell.source for cell in shown if not has_answer(cell.source))
    own_model = tmp_path / "run/fold-0/model.keras"
    code = re.sub(r"path = .*# or your own.*", f"path = Path('{own_model}')", code)
    code += """
assert trained.layers[1].compute_dtype == "float16" and input_name != "image"
assert np.allclose(served, reference, rtol=0.01, atol=0.05)
assert agreement["float32"] > 0.995 and agreement["int8"] > 0.8, agreement
"""
    kernel.execute(assemble([new_code_cell(code)]), ROOT / "notebooks")
