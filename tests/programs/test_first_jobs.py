"""gpu_check, train, train_cpu, notebook and regression, run as learners run them."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import nbformat
import numpy as np
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from slurm_fixtures import finish, submit
from tfhpc import data, lesson

pytestmark = pytest.mark.tensorflow
# Given even under plain bash. No machine has a GPU 99, so a real card cannot answer for it.
UNUSABLE = {"CUDA_VISIBLE_DEVICES": "99", "TFHPC_PRETEND_GPUS": "0"}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def bash(workdir, script, *args, env=NO_GPU):
    outside = {name: value for name, value in os.environ.items() if not name.startswith("SLURM")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = ["bash", f"slurm/{script}.sbatch", *args]
    done = subprocess.run(command, cwd=workdir, env=outside | env, **pipes)
    return done.returncode, done.stdout


def assert_refused(status, log, words):
    assert status != 0 and words in log and "Traceback" not in log, log


def result(workdir):
    (path,) = workdir.glob("runs/*/result.json")
    return json.loads(path.read_text())


@pytest.fixture
def tiny(workdir):
    (x, y), _ = data.load()
    np.savez(workdir / "tiny.npz", x_train=x[:99], y_train=y[:99], x_test=x[:9], y_test=y[:9])
    return "--data", "tiny.npz", "--epochs", "1"


def test_train_reaches_85_percent_and_leaves_a_clean_log(run_job, workdir):
    job = run_job("train")
    assert job.returncode == 0, job.log
    assert result(workdir)["test_accuracy"] >= 0.85
    assert list(workdir.glob("runs/*/model.keras"))
    assert not re.search("[\b\x1b━]|UserWarning", job.log)
    summary = job.log.partition("\nSummary\n")[2]
    assert "test_accuracy: 0." in summary
    if job.id:
        assert "no real GPU was used" in summary and "no real GPU" in result(workdir)["device"]


def test_train_counts_a_class_that_only_the_test_set_has(workdir):
    (x, y), _ = data.load()
    seen = np.flatnonzero(y < 9)[:99]
    np.savez(workdir / "a.npz", x_train=x[seen], y_train=y[seen], x_test=x[:99], y_test=y[:99])
    status, log = bash(workdir, "train_cpu", "--data", "a.npz", "--epochs", "1")
    assert status == 0, log
    assert log.index("classes [9] occur only in y_test") < log.index("val_loss")


@pytest.mark.slurm
def test_train_cpu_submitted_from_inside_a_gpu_job(cluster, workdir, tiny):
    inner = f"sbatch --parsable slurm/train_cpu.sbatch {' '.join(tiny)}"
    like_ondemand = ["--export=NONE", "--gres=gpu:1", "--mem-per-cpu=1G", "--output=outer-%j.out"]
    wrap = f"--wrap=SLURM_CONF='{cluster.env['SLURM_CONF']}' {inner}"
    outer = finish(cluster, workdir, submit(cluster, workdir, *like_ondemand, wrap))
    job = finish(cluster, workdir, outer.log.split()[-1])
    assert job.returncode == 0, job.log
    assert result(workdir)["device"] == "CPU"
    assert (workdir / f"runs/train-{job.id}/result.json").exists()


@pytest.mark.slurm
def test_without_the_variable_a_pretend_gpu_stops_the_job(cluster, run_job, workdir):
    if shutil.which("nvidia-smi"):  # Slurm's GPU 0 would be a real card
        script = workdir / "slurm/train.sbatch"
        script.write_text(script.read_text().replace("\npython", "\nCUDA_VISIBLE_DEVICES=9 python"))
    job = run_job("train", env={"TFHPC_PRETEND_GPUS": "0"})
    assert_refused(job.returncode, job.log, "but TensorFlow cannot use it")
    assert "Epoch" not in job.log and not (workdir / "runs").exists()


@pytest.mark.full
def test_train_cpu_under_bash_keeps_an_earlier_run(workdir, tiny):
    status, log = bash(workdir, "train_cpu", *tiny, "--out", "runs/my run")
    assert status == 0, log
    first = result(workdir)
    assert_refused(*bash(workdir, "train_cpu", *tiny, "--out", "runs/my run"), "already holds")
    assert result(workdir) == first


@pytest.mark.full
@pytest.mark.parametrize(
    ("option", "words"), [("--epochs=0", "1 or more"), ("--data=cifar10", "tfhpc fetch cifar10")]
)
def test_train_explains_a_mistake(workdir, option, words):
    assert_refused(*bash(workdir, "train", option, env=NO_GPU | {"TFHPC_DATA": "empty"}), words)
    assert not (workdir / "runs").exists()


WITH_A_STAND_IN_CARD = """
import glob, runpy, sys, types, keras, tensorflow as tf
sys.path.insert(0, "slurm")
sys.exit = lambda status: None
real, card = tf.config.list_physical_devices, types.SimpleNamespace(device_type="GPU", name="card")
tf.config.list_physical_devices = lambda kind=None: [card] if kind != "CPU" else real(kind)
tf.config.get_visible_devices = tf.config.list_physical_devices
tf.config.set_visible_devices = lambda *_: None
tf.config.experimental.set_memory_growth = lambda card, on: print("growth", on)
tf.config.experimental.get_device_details = lambda card: {"compute_capability": (7, 0)}
runpy.run_path("slurm/train.py", run_name="__main__")
model = keras.saving.load_model(*glob.glob("runs/*/model.keras"))
print(model.layers[1].compute_dtype, model.layers[-1].compute_dtype, model.jit_compile)
"""


@pytest.mark.full
def test_train_takes_the_gpu_path_when_told_of_a_card(workdir, tiny):
    """Float16 and XLA, run on the CPU."""
    command = [sys.executable, "-c", WITH_A_STAND_IN_CARD, *tiny]
    done = subprocess.run(command, cwd=workdir, env=os.environ | NO_GPU, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(b"growth True") and b"nan" not in done.stdout
    assert done.stdout.endswith(b"float16 float32 True\n")


def test_gpu_check(run_job):
    job = run_job("gpu_check")
    assert job.returncode == 0, job.log
    assert re.search(r"ok +CPU:0 +trained a convolution", job.log)
    assert job.log.splitlines()[-1].startswith("Summary: fit to train")
    assert ("no real GPU was used" in job.log) == bool(job.id)


@pytest.mark.full
def test_gpu_check_under_bash_accepts_a_cpu_but_not_an_unusable_gpu(workdir):
    assert bash(workdir, "gpu_check")[0] == 0
    assert_refused(*bash(workdir, "gpu_check", env=UNUSABLE), "one was granted, but")


def write_notebook(path, *sources):
    path.parent.mkdir(exist_ok=True)
    stored = {"execution_count": 1, "outputs": [new_output("stream", text="stored\n")]}
    notebook = new_notebook(cells=[new_code_cell(source, **stored) for source in sources])
    notebook.metadata.kernelspec = {"name": "elsewhere", "display_name": "Elsewhere"}
    nbformat.write(notebook, path)


def outputs(workdir):
    (copy,) = workdir.glob("runs/*/*.ipynb")
    cells = nbformat.read(copy, as_version=4).cells
    return ["".join(o.get("text", o.get("ename")) for o in cell.outputs) for cell in cells]


def test_notebook_runs_in_its_own_folder(run_job, workdir):
    write_notebook(workdir / "my notes/a b.ipynb", "import os; print(os.listdir())", " ")
    original = (workdir / "my notes/a b.ipynb").read_bytes()
    job = run_job("notebook", "my notes/a b.ipynb")
    assert job.returncode == 0, job.log
    assert outputs(workdir) == ["['a b.ipynb']\n", ""]
    assert job.log.splitlines()[-2].startswith("Summary: 1 of 1 cells")
    assert (workdir / "my notes/a b.ipynb").read_bytes() == original


@pytest.mark.parametrize(
    ("source", "words", "output"),
    [
        ("1 / 0", "Cell 2 failed with ZeroDivisionError", "ZeroDivisionError"),
        pytest.param("import os; os._exit(1)", "died in cell 2", "", marks=pytest.mark.full),
    ],
)
def test_a_failed_notebook_keeps_what_ran(workdir, source, words, output):
    write_notebook(workdir / "a.ipynb", "print('kept')", source, "print('never')")
    assert_refused(*bash(workdir, "notebook", "a.ipynb"), words)
    assert outputs(workdir) == ["kept\n", output, ""]


def test_notebook_refuses_other_files_and_keeps_the_original(workdir):
    assert_refused(*bash(workdir, "notebook", "slurm/train.py"), "is not a Jupyter notebook")
    write_notebook(workdir / "a.ipynb", "1")
    assert_refused(*bash(workdir, "notebook", "a.ipynb", "--out", "."), "exists already")


def report(workdir):
    (path,) = workdir.glob("runs/*/junit.xml")
    suite = ElementTree.parse(path).getroot()[0]
    return suite.attrib, {item.get("name"): item.get("value") for item in suite.find("properties")}


def test_regression_passes_an_episode_and_names_the_hardware(run_job, workdir):
    job = run_job("regression", "1", "--allow-cpu")
    assert job.returncode == 0, job.log
    counts, machine = report(workdir)
    assert int(counts["tests"]) > 5 and counts["failures"] == counts["skipped"] == "0"
    assert machine["cpu"] and machine["tensorflow"] == result(workdir)["versions"]["tensorflow"]
    assert ("no real GPU was used" in machine["device"]) == bool(job.id)
    assert "verdict: passed" in job.log
    assert set(packed(workdir)) == {"summary.txt", "junit.xml"}


def packed(workdir):
    (path,) = workdir.glob("runs/*/report.zip")
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.full
def test_regression_runs_the_gpu_tests_and_packs_transcripts_that_name_nobody(run_job, workdir):
    job = run_job("regression", "gpu", "--allow-cpu")
    assert job.returncode == 0, job.log
    counts, _ = report(workdir)
    assert int(counts["tests"]) == result(workdir)["gpu_tests"] > 5 and counts["skipped"] == "0"
    texts = packed(workdir)
    assert texts["summary.txt"].endswith("verdict: passed\n")
    assert "ok      all-reduce" in texts["transcripts/doctor.txt"]
    assert "ok      16 bits" in texts["transcripts/doctor.txt"]
    assert "tfhpc measure: the command ended with status 0" in texts["transcripts/train.txt"]
    for name, text in texts.items():
        assert str(workdir) not in text and str(lesson.ROOT) not in text
        assert name == "junit.xml" or "no real GPU was used" in text.partition("\n")[0]


@pytest.mark.full
def test_regression_fails_on_a_changed_output_and_leaves_the_lesson_alone(workdir):
    write_notebook(workdir / "solved/01-a.ipynb", "print('stored')", "print('changed')")
    shutil.copy(lesson.ROOT / "solutions/conftest.py", workdir / "solved")
    status, log = bash(workdir, "regression", "--solutions", "solved", "--allow-cpu")
    assert status == 1 and "verdict: failed" in log, log
    assert report(workdir)[0]["failures"] == "1"
    assert sorted(os.listdir(workdir / "solved")) == ["01-a.ipynb", "conftest.py"]


@pytest.mark.full
@pytest.mark.parametrize(
    ("script", "argument", "env", "words"),
    [
        ("regression", "01", NO_GPU, "TensorFlow has no GPU here"),
        ("regression", "--allow-cpu", UNUSABLE, "cannot use it.\nIf nvidia-smi"),
        ("regression", "99", NO_GPU, "Choose from: 01-setup"),
        ("notebook", lesson.ROOT / "notebooks/01-setup.ipynb", UNUSABLE, "cannot use it"),
    ],
    ids=["no GPU", "unusable GPU", "unknown episode", "notebook with an unusable GPU"],
)
def test_stops_before_running_any_notebook(workdir, script, argument, env, words):
    assert_refused(*bash(workdir, script, argument, env=env), words)
    assert not (workdir / "runs").exists()
