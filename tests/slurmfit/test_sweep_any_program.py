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

    def run(*words, table=None, status=0, command=RUN, env=None):
        if table:
            (tmp_path / "sweep.csv").write_text(table)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run([*command, *words], cwd=tmp_path, env=ENV | (env or {}), **pipes)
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
    assert "Choose from: val_mae, test_mae" in sweep("collect", "--lowest", "mae", status=1)


OPTIONS = {
    "argparse": """
import argparse, json, pathlib

parser = argparse.ArgumentParser(description="Unlike --old, this one is new.")
parser.add_argument("--out", type=pathlib.Path)
parser.add_argument("--rate", "-r", type=float, metavar="")
parser.add_argument("--size", type=int)
parser.add_argument("--tag")
parser.add_argument("--kind", choices=["cat", "dog"])
parser.add_argument("--shuffle", action=argparse.BooleanOptionalAction, default=True)
parser.add_argument("-v", "--verbose", action="store_true", help="say more")
parser.add_argument("--cache", type=lambda text: text.lower() == "true")
parser.add_argument("--scales", type=float, nargs="+")
either = parser.add_mutually_exclusive_group()
either.add_argument("--steps", type=int)
either.add_argument("--minutes", type=int)
args = parser.parse_args()
(args.out / "result.json").write_text(json.dumps(vars(args), default=str))
""",
    "click": """
import click, json, pathlib

@click.command()
@click.option("--out")
@click.option("--rate", "-r", type=float)
@click.option("--size", type=int)
@click.option("--tag")
@click.option("--shuffle/--in-order", default=True)
@click.option("-v", "--verbose", is_flag=True, help="say more")
def main(**args):
    pathlib.Path(args["out"], "result.json").write_text(json.dumps(args))

main()
""",
}


@pytest.mark.parametrize("library", OPTIONS)
def test_numbers_are_respelt_switches_are_set_and_text_stays_text(sweep, tmp_path, library):
    (tmp_path / "train.py").write_text(OPTIONS[library])
    rows = {
        "a;1,00E-03;64,0;2.50;FALSCH;VRAI": [0.001, 64, "2.50", False, True],
        "b;25 %;1e3;48,20;yes;0": [0.25, 1000, "48,20", True, False],
        "c;0.5;007;+44;;": [0.5, 7, "+44", True, True],
        "d;2;8;7e2;no;false": [2, 8, "7e2", False, False],
        "e;2;8;128,256;;": [2, 8, "128,256", True, True],
    }
    columns = ["rate", "size", "tag", "shuffle", "verbose"]
    table = "\n".join([";".join(["name", *columns]), *rows])
    sweep("run", "-v", table=table)
    for row, expected in rows.items():
        assert [result(tmp_path, row[0])[column] for column in columns] == expected

    assert "5 already finished" in sweep("run", "-v", table=table.replace("25 %", "0,250"))
    assert "tag 2.50, not 2.5." in sweep("run", "-v", table=table.replace("2.50", "2.5"), status=1)


def test_other_kinds_of_option(sweep, tmp_path):
    (tmp_path / "train.py").write_text(OPTIONS["argparse"])
    sweep("run", table="name,cache,steps,minutes\na,WAHR,5.0,\nb,FALSCH,,6")
    assert [result(tmp_path, "a")[key] for key in ("cache", "steps")] == [True, 5]
    assert [result(tmp_path, "b")[key] for key in ("cache", "minutes")] == [False, 6]


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("name,size\na,8\nb,6.4", "line 3: the program rejects size '6.4'"),
        ("name,kind\na,cat\nb,cow", "line 3: the program rejects kind 'cow'"),
        ("name,verbose\na,true\nb,maybe", "line 3: verbose is a switch"),
        ("name;size\na;8\nb;2,000", "line 3: '2,000' is ambiguous"),
        ("name;rate\na;8\nb;2.000", "line 3: '2.000' is ambiguous"),
        ("name;scales\na;8\nb;4,20", "line 3: '4,20' is ambiguous"),
        ("name,old\na,1", "no setting called 'old'"),
    ],
)
def test_a_cell_that_the_program_cannot_take_is_refused_beforehand(sweep, tmp_path, table, says):
    (tmp_path / "train.py").write_text(OPTIONS["argparse"])
    said = sweep("run", table=table, status=1)
    assert says in said and "line 2" not in said and not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    "history",
    [
        lambda first, last: {"val_loss": [first, last], "empty": []},
        lambda first, last: [{"val_loss": first}, {"val_loss": last}],
        lambda first, last: [{"val_loss": [first]}, {"val_loss": [last]}],
        lambda first, last: {"head": {"val_loss": [first]}, "fine_tune": {"val_loss": [last]}},
    ],
    ids=["as Keras has it", "by epoch", "by fit", "as transfer.py has it"],
)
def test_a_history_of_any_shape_is_ranked(sweep, tmp_path, history):
    results = {"a": history(1, 3), "b": history(4, 2), "c": [0.5, 0.4], "d": None}
    for name, curve in results.items():
        (tmp_path / "runs/sweep" / name).mkdir(parents=True)
        stored = {"history": curve, "arguments": {"x": 1}, "settings": None, "seconds": ord(name)}
        (tmp_path / "runs/sweep" / name / "result.json").write_text(json.dumps(stored))
    said = sweep("collect", "--lowest", "val_loss", table="name,x\na,1\nb,1")
    assert "b     2.000\na     3.000\n" in said
    assert "seconds: d." in sweep("collect", "--highest=seconds", table="name,x\nc,1\nd,1")


def test_two_versions_of_a_program_are_never_ranked_as_one(sweep, tmp_path):
    (tmp_path / "model.py").write_text("BEST = 2\n")
    program = "from model import BEST\n" + PROGRAM.replace("step_size - 2", "step_size - BEST")
    (tmp_path / "train.py").write_text(program)
    sweep("run", table="name,step_size\nold,2")
    (tmp_path / "train.py").write_text(f"# A comment changes nothing.\n{program}")
    assert "changed" not in sweep("run", table="name,step_size\nold,2\nsame,3")

    (tmp_path / "model.py").write_text("BEST = 9\n")
    named = "model.py changed after these rows finished: old, same."
    assert named in sweep("run", status=1)
    assert named in sweep("run", table="name,step_size\nold,2\nsame,3\nnew,5")
    said = sweep("collect", "--lowest", "val_mae", status=1)
    newer, older = said.split("Ranking 2, from another version of model.py")
    assert "val_mae: new." in newer and "old" not in newer and "val_mae: old." in older
    summary = csv.DictReader((tmp_path / "runs/sweep/summary.csv").read_text().splitlines())
    rankings = [(row["name"], row["status"].split(", ")[1]) for row in summary]
    assert rankings == [("new", "in ranking 1"), ("old", "in ranking 2"), ("same", "in ranking 2")]

    assert "2 trained, 1 already" in sweep("run", "--retrain-outdated")
    assert "new   4.000\nsame  6.000\nold   7.000" in sweep("collect", "--lowest", "val_mae")
    (kept,) = tmp_path.glob("runs/sweep/.replaced/old-*")
    assert json.loads((kept / "result.json").read_text())["val_mae"] == 0
    copy = json.loads((kept / "sweep.json").read_text())["copy"]
    assert (tmp_path / "runs/sweep" / copy / "model.py").read_text() == "BEST = 2\n"


def test_rows_that_ran_with_other_shared_options_are_ranked_apart(sweep):
    sweep("run", "--epochs=1", table="name,step_size\na,1")
    sweep("run", "--epochs=9", table="name,step_size\nb,2")
    said = sweep("collect", "--lowest=val_mae", table="name,step_size\na,1\nb,2", status=1)
    assert "Ranking 2, with another epochs" in said


def test_an_edit_reaches_neither_a_running_task_nor_the_work_of_a_stopped_row(sweep, tmp_path):
    stop = (
        "if args.label_text == 'stop' and not resumed: (args.out / 'saved').touch(); sys.exit(75)"
    )
    program = PROGRAM.replace("if args.step_size < 0:", f"{stop}\nif args.step_size < 0:")
    spoil = "pathlib.Path('train.py').write_text('raise SystemExit(3)')\n"
    (tmp_path / "train.py").write_text(program + spoil)
    sweep("run", table="name,label_text\na,x\nb,x\nc,stop", status=75)
    assert result(tmp_path, "b")["resumed"] is False

    (tmp_path / "train.py").write_text(PROGRAM)
    assert "c starts afresh, as the program has changed" in sweep("run")
    assert result(tmp_path, "c")["resumed"] is False


def test_a_program_that_cannot_resume_runs_again_after_a_failure(sweep, tmp_path):
    claim = """
import os, slurmfit
slurmfit.claim(args.out)
(args.out / "history.csv").touch()
assert not os.getenv("DISK_IS_FULL")
resumed ="""
    (tmp_path / "train.py").write_text(PROGRAM.replace("\nresumed =", claim))
    sweep("run", table="name,step_size\na,1", env={"DISK_IS_FULL": "1"}, status=1)
    assert "1 trained" in sweep("run")


def test_a_column_that_only_begins_like_an_option_is_refused(sweep, tmp_path):
    assert "Did you mean step_size" in sweep("run", table="name,step\na,1", status=1)
    assert "Cannot read absent.py" in sweep("run", "--program", "absent.py", status=1)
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
def test_only_the_warned_task_is_requeued_and_with_the_code_that_it_began_with(cluster, workdir):
    (workdir / "mine.py").write_text(PROGRAM)
    (workdir / "slurm/sweep.csv").write_text("name,label_text\nquick,x\nslow,long")
    array = submit(cluster, workdir, "--array=1-2", "slurm/sweep.sbatch", "--program", "mine.py")
    wait_until((workdir / "runs/sweep/slow/saved").exists, "the slow row")
    wait_until((workdir / "runs/sweep/quick/result.json").exists, "the quick row")
    (workdir / "mine.py").write_text("raise SystemExit('edited while the task waited')")
    cluster.run("scancel", "--batch", "--signal=USR1", f"{array}_2")
    job = finish(cluster, workdir, array)
    assert job.returncode == 0 and result(workdir, "slow")["resumed"], job.log
    assert (job.log.count("Task 1 of 2"), job.log.count("Task 2 of 2")) == (1, 2)
