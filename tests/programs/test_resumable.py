"""slurm/resumable.sbatch: warned in mid-run, it requeues and ends as an unbroken run does."""

import csv
import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from distributed_support import assert_requeued_once
from slurm_fixtures import finish, submit, wait_until
from slurmfit import checkpoints
from small_data import write_small_data
from tfhpc.paths import ROOT

pytestmark = pytest.mark.tensorflow

EPOCHS = 40
# Sums depend on the number of threads, and a job is given fewer than pytest may have.
THREADS = {"TF_NUM_INTRAOP_THREADS": "2", "TF_NUM_INTEROP_THREADS": "2"}
ENV = os.environ | THREADS | {"CUDA_VISIBLE_DEVICES": ""}
PROGRAM = [sys.executable, "-u", str(ROOT / "slurm/resumable.py")]


def run(arguments):
    return subprocess.run([*PROGRAM, *arguments], env=ENV, capture_output=True, text=True)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    small = write_small_data(folder / "small.npz", pixels=slice(4, 24, 2))
    settings = ["--data", str(small), "--epochs", str(EPOCHS)]
    settings += ["--batch-size", "32", "--learning-rate", "0.01"]
    done = run([*settings, "--out", folder / "run"])
    assert done.returncode == 0, done.stderr
    result = json.loads((folder / "run/result.json").read_text())
    return SimpleNamespace(
        out=folder / "run",
        result=result,
        into=lambda out: [*settings, "--checkpoint-seconds", "0", "--out", str(out)],
    )


def assert_same_run(out, unbroken):
    assert (out / "history.csv").read_text() == (unbroken.out / "history.csv").read_text()
    result = json.loads((out / "result.json").read_text())
    for key in ("last_weights", "test_accuracy", "best_epoch", "epochs"):
        assert result[key] == unbroken.result[key]


def newest(out):
    return max((int(path.stem[-6:]) for path in checkpoints.saved(out)), default=0)


def test_the_unbroken_run_uses_every_counter(unbroken):
    rows = list(csv.DictReader((unbroken.out / "history.csv").read_text().splitlines()))
    assert [int(row["epoch"]) for row in rows] == list(range(1, unbroken.result["epochs"] + 1))
    assert float(rows[-1]["learning_rate"]) < float(rows[0]["learning_rate"])
    assert unbroken.result["best_epoch"] + 4 == unbroken.result["epochs"] < EPOCHS
    assert unbroken.result["test_accuracy"] > 0.4


@pytest.mark.full
def test_a_finished_run_is_not_trained_again_and_other_data_is_refused(unbroken, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in unbroken.out.glob("[!.]*")}
    done = run(unbroken.into(unbroken.out))
    assert done.returncode == 0 and "already finished" in done.stdout
    done = run([*unbroken.into(unbroken.out), "--data", write_small_data(tmp_path / "b.npz", 320)])
    assert done.returncode == 1 and "data was" in done.stderr and "Traceback" not in done.stderr
    assert {path: path.stat().st_mtime_ns for path in unbroken.out.glob("[!.]*")} == before


def submit_and_freeze(cluster, workdir, unbroken, *options):
    """Submit, and hold Python still in mid-run, so that it cannot finish before Slurm acts."""
    out = workdir / "run"
    arguments = [*options, "slurm/resumable.sbatch", *unbroken.into(out)]
    job_id = submit(cluster, workdir, *arguments, env=THREADS)
    (python,) = wait_until(
        lambda: [
            process
            for process in psutil.process_iter(["cmdline"])
            if {"slurm/resumable.py", str(out)} <= set(process.info["cmdline"] or [])
        ],
        "Python",
    )
    while newest(out) < 25:
        assert python.is_running()
        time.sleep(0.005)
    python.suspend()
    return job_id, python


def assert_resumed(job, workdir, unbroken):
    assert job.returncode == 0, job.log
    assert_requeued_once(job.log)
    assert_same_run(workdir / "run", unbroken)


@pytest.mark.slurm
def test_the_warning_signal_saves_and_requeues(cluster, workdir, unbroken):
    job_id, python = submit_and_freeze(cluster, workdir, unbroken)
    cluster.run("scancel", "--batch", "--signal=USR1", job_id)
    log = workdir / f"resumable-{job_id}.out"
    wait_until(lambda: "Signal received" in log.read_text(), "the trap")
    python.resume()
    assert_resumed(finish(cluster, workdir, job_id), workdir, unbroken)


@pytest.mark.slurm
@pytest.mark.full
def test_a_real_time_limit(cluster, workdir, unbroken):
    """Python sleeps through Slurm's own warning. At the limit Slurm wakes it, with SIGTERM."""
    job_id, _ = submit_and_freeze(cluster, workdir, unbroken, "--time=1", "--signal=B:USR1@5")
    job = finish(cluster, workdir, job_id)
    assert job.log.index("Signal received") < job.log.index("DUE TO TIME LIMIT")
    assert_resumed(job, workdir, unbroken)
