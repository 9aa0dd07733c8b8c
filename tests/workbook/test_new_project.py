"""`tfhpc new`: a project that stands alone."""

import csv
import json
import os
import shutil
import subprocess
import sys
import venv
from datetime import datetime
from pathlib import Path

import h5py
import numpy as np
import pytest

from distributed_support import assert_requeued_once, private_network, result, weights
from programs import program
from slurm_fixtures import finish, require_slurm, submit, wait_until
from tfhpc import lint, sites
from tfhpc.cli import main
from tfhpc.paths import ROOT


def new(top, *options):
    assert main(["new", str(top), *options]) == 0
    return top


def without_tfhpc(environment):
    """The installed libraries and nothing of ours: .pth files are not read beyond the first."""
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/python*/site-packages")
    (packages / "libraries.pth").write_text(str(Path(np.__file__).parents[1]))
    ours = subprocess.run([environment / "bin/python", "-Ic", "import tfhpc"], capture_output=True)
    assert b"ModuleNotFoundError" in ours.stderr
    return environment


def in_project(top, line, **env):
    command = ["bash", "-euc", f"source environment.sh; {line}"]
    env = {"PATH": "/usr/bin:/bin", "CUDA_VISIBLE_DEVICES": ""} | env
    return subprocess.run(command, cwd=top, env=env, capture_output=True, text=True)


@pytest.fixture
def top(tmp_path):
    return new(tmp_path / "my project")


@pytest.mark.parametrize("name", sites.shipped())
def test_every_sites_scripts_are_clean(tmp_path, name):
    new(tmp_path, "--site", name, "--account", "lab")
    scripts = sorted(tmp_path.glob("*.sbatch"))
    names = [path.stem for path in scripts]
    assert names == ["multi_gpu", "multi_node", "predict", "search", "sweep", "train"]
    for script in scripts:
        assert "--account=lab" in script.read_text()
        faults = lint.lint(script.read_text(), sites.load(name), tmp_path)
        assert {fault.rule for fault in faults} <= {"untrusted-network"}
        assert not faults or script.stem == "multi_node"
    command = [program("shellcheck"), "-x", "environment.sh", *scripts]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert all(line in (tmp_path / "environment.sh").read_text() for line in sites.load(name).setup)


def test_nothing_is_overwritten_and_a_second_try_finishes_the_first(top, capsys):
    (top / "sweep.csv").unlink()
    new(top)
    (top / "sweep.csv").unlink()
    (top / "train.py").write_text("mine")
    assert main(["new", str(top)]) == 1 and "its own train.py" in capsys.readouterr().err
    assert (top / "train.py").read_text() == "mine" and not (top / "sweep.csv").exists()


def test_the_copys_site_and_account_are_taken_but_not_its_reservation(tmp_path, monkeypatch):
    record = {"format": 1, "site": "della", "account": "lab", "reservation": "class"}
    (tmp_path / ".tfhpc.json").write_text(json.dumps(record))
    monkeypatch.chdir(tmp_path)
    script = (new(tmp_path / "project") / "train.sbatch").read_text()
    assert "--account=lab" in script and "gpu80" in script and "reservation" not in script


def test_a_missing_account_is_asked_for(tmp_path, capsys):
    (tmp_path / "site.toml").write_text("format = 1\nneeds_account = true")
    assert main(["new", str(tmp_path / "project"), "--site", str(tmp_path / "site.toml")]) == 1
    assert "--account" in capsys.readouterr().err and not (tmp_path / "project").exists()


def test_requirements_are_the_locks_without_the_lessons_tools(top):
    pins = (top / "requirements.txt").read_text().splitlines()
    assert set(pins) < set((ROOT / "requirements/lock.txt").read_text().splitlines())
    names = {pin.partition("==")[0] for pin in pins}
    assert {"tensorflow", "keras", "numpy", "h5py"} <= names and "jupyter-book" not in names


@pytest.mark.tensorflow
def test_which_python_a_job_gets(top, tmp_path):
    def prefix(**env):
        done = in_project(top, "python -c 'import sys; print(sys.prefix)'", **env)
        return done.stdout.splitlines()[-1] if done.returncode == 0 else done.stderr

    other = without_tfhpc(tmp_path / "other")
    venv.create(bare := tmp_path / "bare", symlinks=True)
    assert prefix() == prefix(VIRTUAL_ENV=bare) == os.path.realpath(sys.prefix)
    assert prefix(VIRTUAL_ENV=other) == prefix(PATH=f"{other}/bin:/usr/bin:/bin") == str(other)
    venv.create(top / ".venv", symlinks=True)
    assert "Your own environment" in prefix(VIRTUAL_ENV=other)
    assert str(without_tfhpc(top / ".venv")) == prefix(VIRTUAL_ENV=other)


def test_a_container_site_runs_python_in_its_image(tmp_path):
    (tmp_path / "site.toml").write_text(f'format = 1\nimage = "{tmp_path}/site.toml"')
    top = new(tmp_path / "project", "--site", str(tmp_path / "site.toml"))
    (tmp_path / "apptainer").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "apptainer").chmod(0o755)
    done = in_project(top, "python train.py", PATH=f"{tmp_path}:/usr/bin:/bin")
    assert done.stdout.endswith(f"--pwd {top} {tmp_path}/site.toml python train.py\n"), done.stderr


# The first job waits in its first epoch for Slurm's warning, so it is requeued on any machine.
WAITS_FOR_THE_WARNING = """
import os, time


class Wait(keras.callbacks.Callback):
    def __init__(self, run):
        super().__init__()
        self.is_warned = lambda: run.warned

    def on_epoch_end(self, epoch, logs=None):
        if "WAITS" in os.environ and "SLURM_RESTART_COUNT" not in os.environ:
            print("waiting")
            while not self.is_warned():
                time.sleep(0.1)


def load_data"""


@pytest.mark.slurm
def test_submit_edit_the_loss_and_submit_again_gives_two_honest_runs(top, cluster):
    without_tfhpc(top / ".venv")
    program = top / "train.py"
    code = program.read_text().replace("\ndef load_data", WAITS_FOR_THE_WARNING, 1)
    code = code.replace("[keep_best]", "[keep_best, Wait(run)]")
    code = code.replace("default=10)", "default=3)")
    program.write_text(code)

    # The file is edited, and is even broken, when the first job comes back from the queue.
    first_id = submit(cluster, top, "train.sbatch", env={"WAITS": "1"})
    log = top / f"train-{first_id}.out"
    wait_until(lambda: log.exists() and "waiting" in log.read_text(), "the first epoch")
    program.write_text(code.replace('loss="mse"', 'loss="mae'))
    cluster.run("scancel", "--batch", "--signal=USR1", first_id)
    job = finish(cluster, top, first_id)
    assert job.returncode == 0 and f"Python: {top}/.venv/" in job.log, job.log
    assert_requeued_once(job.log)
    first = top / f"runs/train-{first_id}"
    squared = result(first)
    assert squared["val_mae"] < 0.7  # guessing the mean is out by about 0.9
    assert (first / "code/train.py").read_text() == code
    jobs = [(entry["job"], entry["restart"], entry["gpus"]) for entry in squared["jobs"]]
    assert jobs == [(first_id, 0, 1), (first_id, 1, 1)]
    assert squared["gpu_hours"] * 3600 == pytest.approx(squared["job_seconds"], abs=0.1)
    assert squared["job_seconds"] > squared["seconds"], "it counts the imports too"
    best = np.argmin(squared["history"]["val_loss"])
    assert squared["val_mae"] == pytest.approx(squared["history"]["val_mae"][best])

    program.write_text(code.replace('loss="mse"', 'loss="mae"'))
    job = finish(cluster, top, submit(cluster, top, "train.sbatch"))
    assert job.returncode == 0 and "loss was mse and is now mae" in job.log, job.log
    second = top / f"runs/train-{job.id}"
    absolute = result(second)
    assert absolute["history"]["loss"] == pytest.approx(absolute["history"]["mae"], rel=1e-4)
    assert not np.isclose(squared["history"]["loss"], squared["history"]["mae"], rtol=1e-4).any()
    assert result(first) == squared and absolute["program"] != squared["program"]

    # Back to the first loss, with a comment and one more epoch: that extends the first run.
    program.write_text(code.replace("int, default=3)", "int, default=4)  # it was still learning"))
    job = finish(cluster, top, submit(cluster, top, "train.sbatch"))
    assert "Resuming after 3 epochs" in job.log and result(first / "earlier-1") == squared, job.log
    assert result(first)["history"]["loss"][:-1] == squared["history"]["loss"]
    assert sorted((top / "runs").iterdir()) == [first, second] and not list(top.glob(".slurmfit*"))


@pytest.mark.full
@pytest.mark.tensorflow
def test_the_images_example_learns_and_its_reader_names_what_it_skips(tmp_path):
    top = new(tmp_path / "project", "--template", "images")
    without_tfhpc(top / ".venv")
    (top / "example/circles/notes.txt").write_text("not an image")
    done = in_project(top, "python train.py")
    assert done.returncode == 0, done.stderr
    assert "circles/notes.txt: not an image" in done.stdout
    trained = result(top / "runs/train-local")
    assert trained["val_accuracy"] > 0.8 and trained["classes"][0] == "circles"
    losses = trained["history"]["val_loss"]
    assert trained["best_epoch"] == np.argmin(losses) + 1

    done = in_project(top, "python predict.py runs/train-local --batch-size 100")
    assert done.returncode == 0, done.stderr
    with (top / "runs/train-local/predictions-example/predictions.csv").open() as file:
        lines = {line["file"]: line for line in csv.DictReader(file)}
    notes = lines.pop("example/circles/notes.txt")
    assert "not an image" in notes["problem"] and notes["predicted"] == notes["p_circles"] == ""
    right = [line["predicted"] == path.split("/")[1] for path, line in lines.items()]
    assert len(right) == 240 and np.mean(right) > 0.8

    shutil.rmtree(top / "example")
    refused = in_project(top, "python train.py --out other").stderr
    assert "one folder of images for each class" in refused and "Traceback" not in refused


def write_large_file(path, megabytes):
    """Each row is 16 kB, and its target is the mean of its numbers, plus noise."""
    chance = np.random.default_rng(0)
    levels = chance.normal(size=64 * megabytes).astype("float32")
    with h5py.File(path, "w") as file:
        x = file.create_dataset("x", (len(levels), 4096), "float32", chunks=(32, 4096))
        for start in range(0, len(levels), 1024):
            x[start : start + 1024] = np.tile(levels[start : start + 1024, None], 4096)
        file["y"] = levels + chance.normal(0, 0.1, len(levels))
        file["groups"] = np.arange(len(levels)) // 10
    return levels


@pytest.mark.full
def test_five_folds_a_search_and_predictions_on_a_file_that_is_larger_than_the_job(top, cluster):
    without_tfhpc(top / ".venv")
    levels = write_large_file(top / "large.h5", 1600)
    options = ["--data", "large.h5", "--epochs", "1", "--width", "8", "--learning-rate", "0.0003"]
    sweep = ["sweep.sbatch", "--table", "folds.csv", "--out", "runs/folds", *options]
    job = finish(cluster, top, submit(cluster, top, "--mem=1400M", "--array=1", *sweep), 1200)
    assert job.returncode == 0, job.log
    folds = [result(top / f"runs/folds/fold-{fold}") for fold in range(5)]
    errors = {fold["val_mae"] for fold in folds}
    assert len(errors) == 5 and max(errors) < 0.3  # guessing the mean is out by 0.8

    # The folds shared one job, and each counts only its own part of that job's time.
    entries = [entry for fold in folds for entry in fold["jobs"]]
    starts = [datetime.fromisoformat(entry["started"]).timestamp() for entry in entries]
    for entry, start, next_start in zip(entries, starts, starts[1:], strict=False):
        assert start + entry["seconds"] <= next_start + 0.1

    collect = "python -m slurmfit.sweep collect --table folds.csv --out runs/folds --lowest val_mae"
    done = in_project(top, f"{collect} --over fold")
    assert done.returncode == 0 and f"{np.mean(list(errors)):#.4g}" in done.stdout, done.stderr

    (top / "search.csv").write_text("name,kind,low,high\nlearning_rate,log-float,0.0001,0.0005\n")
    search = ["search.sbatch", "--trials", "2", *options]
    job = finish(cluster, top, submit(cluster, top, "--mem=1400M", *search), 1200)
    assert job.returncode == 0 and job.log.count("Run trial-") == 2, job.log
    trials = {path.name: result(path)["val_mae"] for path in top.glob("runs/search/trial-*")}
    best = min(trials, key=trials.get)
    done = in_project(top, "python -m slurmfit runs runs/search --lowest val_mae")
    assert len(set(trials.values())) == 2 and f"--- |\n| {best} | finished" in done.stdout

    predict = ["predict.sbatch", f"runs/search/{best}", "--data", "large.h5"]
    job = finish(cluster, top, submit(cluster, top, "--mem=1400M", *predict))
    assert job.returncode == 0, job.log
    predicted = np.load(top / f"runs/search/{best}/predictions-large/predictions.npy")
    assert np.abs(predicted[:, 0] - levels).mean() < 0.3
    (top / "large.h5").unlink()


# Until the second restart, an epoch waits for the warning, so the limit is met on any machine.
UNTIL_WARNED = """
import os, time


class UntilWarned(keras.callbacks.Callback):
    def __init__(self, run):
        super().__init__()
        self.is_warned = lambda: run.warned

    def on_train_batch_end(self, batch, logs=None):
        while batch % 20 == 19 and os.getenv("SLURM_RESTART_COUNT", "0") < "2":
            if self.is_warned() or "WAITS" not in os.environ:
                break
            time.sleep(0.1)


def load_data"""
TAKE_IT_HOME = """
sbatch --wait multi_node.sbatch --epochs 3 --out runs/unbroken
WAITS=1 sbatch --time=3 --signal=B:USR1@60 multi_node.sbatch --epochs 3
sbatch --dependency=singleton --job-name=multi_node --output=/dev/null --wait --wrap true
sbatch --wait sweep.sbatch --epochs 2
source environment.sh
python -m slurmfit.sweep collect --lowest val_mae
"""


@pytest.mark.full
@pytest.mark.slurm
def test_two_nodes_meet_the_time_limit_twice_and_a_sweep_ranks_by_lowest_error(top):
    require_slurm()
    without_tfhpc(top / ".venv")
    code = (top / "train.py").read_text().replace("\ndef load_data", UNTIL_WARNED, 1)
    code = code.replace("[keep_best]", "[keep_best, UntilWarned(run)]")
    (top / "train.py").write_text(code)
    cluster = [*private_network(), sys.executable, "-m", "tfhpc", "cluster", "run", "--"]
    done = subprocess.run(
        [*cluster, "bash", "-ec", TAKE_IT_HOME], cwd=top, capture_output=True, text=True
    )
    logs = [path.read_text() for path in sorted(top.glob("multi_node-*.out"))]
    assert done.returncode == 0, "\n".join([done.stdout, done.stderr, *logs])

    assert max(log.count("Requeueing: restart") for log in logs) >= 2  # more, on a busy machine
    assert max(log.count("Resuming after") for log in logs) >= 2
    (broken,) = top.glob("runs/multi_node-*")
    unbroken = top / "runs/unbroken"
    assert result(broken)["replicas"] == 2  # with no real GPU, one on each node
    np.testing.assert_array_equal(weights(broken), weights(unbroken))
    assert result(broken)["history"] == result(unbroken)["history"]

    errors = {run.name: result(run)["val_mae"] for run in top.glob("runs/sweep/[!.]*/")}
    assert len(set(errors.values())) == 4
    assert f"lowest val_mae: {min(errors, key=errors.get)}." in done.stdout
