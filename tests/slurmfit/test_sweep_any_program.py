"""Sweeping a program that knows nothing of the lesson, and that starts no TensorFlow."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from slurm_fixtures import finish, submit, wait_until
from tfhpc.lesson import ROOT

PROGRAM = """
import argparse, json, pathlib, signal, sys, time

parser = argparse.ArgumentParser()
parser.add_argument("--out", type=pathlib.Path)
parser.add_argument("--step_size", type=float, default=1)
parser.add_argument("--label-text", default="")
parser.add_argument("--augment", action="store_true")
parser.add_argument("--epochs", type=int, default=1)
args = parser.parse_args()
resumed = (args.out / "saved").exists()
if args.label_text == "long" and not resumed:
    signal.signal(signal.SIGUSR1, lambda *_: sys.exit(75))
    (args.out / "saved").touch()
    time.sleep(600)
if args.step_size < 0:
    (args.out / "saved").touch()
    raise ValueError("a negative step\\nis no step")
if args.label_text != "silent":
    error = abs(args.step_size - 2) if args.step_size else float("nan")
    result = {"given": vars(args), "resumed": resumed, "val_mae": error, "test_mae": error + 0.5}
    (args.out / "result.json").write_text(json.dumps(result, default=str))
"""
RUN = [sys.executable, "-S", "-m", "slurmfit.sweep"]  # -S: with no installed package at all
ENV = os.environ | {"PYTHONPATH": str(ROOT / "slurm")}


@pytest.fixture
def sweep(tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)

    def run(*words, table=None, status=0, command=RUN):
        if table:
            (tmp_path / "sweep.csv").write_text(table)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run([*command, *words], cwd=tmp_path, env=ENV, **pipes)
        assert done.returncode == status, done.stdout
        return done.stdout

    return run


def result(top, name):
    return json.loads((top / "runs/sweep" / name / "result.json").read_text())


def test_columns_become_options_and_either_end_can_be_best(sweep, tmp_path):
    table = "Name;Step size;label_text;augment\nfar;9;=1+1 $HOME;TRUE\nnear;2,5;;no\n"
    sweep("run", "--epochs", "7", table=table)
    given = {"out": "runs/sweep/far", "step_size": 9, "label_text": "=1+1 $HOME", "augment": True}
    assert result(tmp_path, "far")["given"] == given | {"epochs": 7}
    assert result(tmp_path, "near")["given"]["augment"] is False

    assert "highest val_mae: far." in sweep("collect", "--highest", "val_mae")
    assert "lowest val_mae: near. Its test mae: 1.000" in sweep("collect", "--lowest", "val_mae")
    near, far = csv.DictReader((tmp_path / "runs/sweep/summary.csv").read_text().splitlines())
    assert (near["name"], near["val_mae"], far["label_text"]) == ("near", "0.5", "'=1+1 $HOME")
    assert "--lowest" in sweep("collect", status=1)
    assert "Choose from: resumed, val_mae" in sweep("collect", "--lowest", "mae", status=1)


def test_a_column_that_only_begins_like_an_option_is_refused(sweep, tmp_path):
    assert "Did you mean step_size" in sweep("run", table="name,step\na,1", status=1)
    assert "can't open file" in sweep("run", "--program", "absent.py", status=1)
    assert not (tmp_path / "runs").exists()


def test_nothing_changed_passes_for_done(sweep, tmp_path):
    sweep("run", "--epochs", "2", table="name,step_size,label_text\na,1,x")
    assert "1 already finished" in sweep("run", "--epochs=2")
    assert "epochs 2, not 3" in sweep("run", "--epochs=3", status=1)
    assert "epochs 2, not unset" in sweep("run", status=1)
    shutil.copy(tmp_path / "train.py", tmp_path / "other.py")
    assert "not other.py" in sweep("run", "--epochs=2", "--program=other.py", status=1)
    for table in ("name,step_size,label_text\na,3,x", "name,step_size\na,1"):
        assert "new name" in sweep("run", "--epochs=2", table=table, status=1)
        assert "new name" in sweep("collect", "--lowest", "val_mae", status=1)


def test_failures_are_counted_and_a_corrected_row_starts_afresh(sweep, tmp_path):
    table = "name,step_size,label_text\nbad,{}\nmute,1,silent\nnan,0\ngood,5\n"
    assert "2 failed: bad, mute" in sweep("run", table=table.format(-1), status=1)
    said = sweep("collect", "--lowest", "val_mae", status=1)
    assert "Missing bad: failed with ValueError: a negative step\n" in said
    assert "Missing mute: failed with no result.json" in said
    assert "Missing nan: its val_mae is not a number" in said
    assert "val_mae: good." in said and "1 of 4 runs" in said

    sweep("run", table=table.format(1), status=1)
    assert result(tmp_path, "bad")["resumed"] is False
    assert len(list(tmp_path.glob("runs/sweep/.replaced/bad-*/saved"))) == 1


def test_a_large_table_gets_a_summary(sweep):
    table = "name,step_size\n" + "".join(f"run{number},1\n" for number in range(10_000))
    said = sweep("run", "--check", table=table) + sweep("collect", "--lowest", "x", status=1)
    assert "10000 rows, 0 finished" in said and "0 of 10000" in said and len(said) < 1500


def test_the_warning_stops_the_task_and_its_row_resumes(sweep, tmp_path):
    (tmp_path / "sweep.csv").write_text("name,label_text\nfirst,long\nsecond,x")
    with subprocess.Popen([*RUN, "run"], cwd=tmp_path, env=ENV) as task:
        wait_until((tmp_path / "runs/sweep/first/saved").exists, "the first row")
        assert "Another job is using" in sweep("run", "--of", "2", status=1)
        task.send_signal(signal.SIGUSR1)
    assert task.returncode == 75 and not (tmp_path / "runs/sweep/second").exists()
    assert "new name" in sweep("run", "--epochs=9", status=1)
    assert "2 trained" in sweep("run") and result(tmp_path, "first")["resumed"]


@pytest.mark.tensorflow
def test_the_lessons_programs_take_another_program_and_metric(sweep, tmp_path):
    options = {"command": [sys.executable], "table": "name,step_size\na,9\nb,2\nc,-1", "status": 1}
    sweep(ROOT / "slurm/sweep.py", "--program", "train.py", "--table=sweep.csv", **options)
    said = sweep(
        ROOT / "slurm/sweep_collect.py", "--lowest=val_mae", "--table=sweep.csv", **options
    )
    assert "lowest val_mae: b." in said and (tmp_path / "runs/sweep/summary.png").exists()


@pytest.mark.slurm
def test_only_the_warned_task_of_an_array_is_requeued(cluster, workdir):
    (workdir / "mine.py").write_text(PROGRAM)
    (workdir / "slurm/sweep.csv").write_text("name,label_text\nquick,x\nslow,long")
    array = submit(cluster, workdir, "--array=1-2", "slurm/sweep.sbatch", "--program", "mine.py")
    wait_until((workdir / "runs/sweep/slow/saved").exists, "the slow row")
    wait_until((workdir / "runs/sweep/quick/result.json").exists, "the quick row")
    cluster.run("scancel", "--batch", "--signal=USR1", f"{array}_2")
    job = finish(cluster, workdir, array)
    assert job.returncode == 0 and result(workdir, "slow")["resumed"], job.log
    assert (job.log.count("Task 1 of 2"), job.log.count("Task 2 of 2")) == (1, 2)
