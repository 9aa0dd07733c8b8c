"""`runs`, `collect --over` and `search`, with a plain program that starts no TensorFlow."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from statistics import fmean, stdev

import pytest

from slurm_fixtures import finish, submit, wait_until
from slurmfit import histories, listing, locks
from tfhpc.paths import ROOT

# Its error is lowest at a rate of 0.01, and fold 2 is the easiest. It resumes, as slurmfit does.
PROGRAM = """
import argparse, json, math, os, pathlib, signal, sys, time

parser = argparse.ArgumentParser()
parser.add_argument("--out", type=pathlib.Path)
parser.add_argument("--rate", type=float, default=0.01)
parser.add_argument("--width", type=int, default=8)
parser.add_argument("--label", default="")
parser.add_argument("--fold", type=int, default=0)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
if args.label == "broken":
    raise ValueError("no such data")

error = abs(math.log10(args.rate) + 2) + [1, 2, 0.5][args.fold] + args.seed / 10
if (args.label, args.fold) == ("lucky", 2):
    error -= 0.4
elif args.label == "lucky":
    error += 1
if "POOR" in os.environ:
    error += 100

history = args.out / "history.csv"
resumed = history.exists()
for number in (signal.SIGUSR1, signal.SIGTERM):
    signal.signal(number, lambda *_: sys.exit(75))
curve = [error + 3, error + 2, error + 1, error]
lines = [f"{epoch},{value}\\n" for epoch, value in enumerate(curve)]
history.write_text("epoch,val_mae\\n" + "".join(lines[:3]))
if "WAITS" in os.environ and not resumed and "SLURM_RESTART_COUNT" not in os.environ:
    (args.out / "waiting").write_text(str(os.getpid()))
    time.sleep(600)
history.write_text("epoch,val_mae\\n" + "".join(lines))
result = {"settings": vars(args), "val_mae": error, "test_mae": error + 0.25, "resumed": resumed}
(args.out / "result.json").write_text(json.dumps(result, default=str))
"""
SPACE = (
    "name,kind,low,high,choices\nrate,log-float,0.0001,1\nwidth,int,4,64\nlabel,choice,,,a 1.10\n"
)
SEARCH = ["slurmfit.sweep", "search", "--lowest", "val_mae"]
COLLECT = ["slurmfit.sweep", "collect", "--lowest", "val_mae"]
ENV = os.environ | {"PYTHONPATH": str(ROOT / "slurm")}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "train.py").write_text(PROGRAM)
    (tmp_path / "search.csv").write_text(SPACE)
    monkeypatch.chdir(tmp_path)


def start(*words, python=(), **env):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, *python, "-m", *words], env=ENV | env, **pipes)


def ended(process, status=0):
    printed, _ = process.communicate(timeout=300)
    assert process.returncode == status, printed
    assert printed.count("Traceback") == printed.count("raise ValueError"), "only the program's"
    return printed


def run(*words, status=0, **options):
    return ended(start(*words, **options), status)


def sweep(tmp_path, table, status=0):
    (tmp_path / "sweep.csv").write_text(table)
    run("slurmfit.sweep", "run", status=status, python=["-S"])


def table_in(printed):
    lines = [line.strip("|").split("|") for line in printed.splitlines() if line.startswith("|")]
    header, _, *rows = [[cell.strip() for cell in line] for line in lines]
    return [dict(zip(header, row, strict=True)) for row in rows]


def results(tmp_path):
    paths = sorted(tmp_path.glob("runs/search/trial-*/result.json"))
    return {path.parent.name: json.loads(path.read_text()) for path in paths}


def folds_of(*labels):
    rows = [f"r{n}-{fold},{label},{fold}\n" for n, label in enumerate(labels) for fold in range(3)]
    return "name,label,fold\n" + "".join(rows)


def test_settings_are_ranked_by_their_mean_and_the_easiest_fold_never_wins(tmp_path):
    sweep(tmp_path, folds_of("lucky", "=steady"))
    printed = run(*COLLECT, "--over", "Fold", python=["-S"])
    assert printed == run(*COLLECT), "folds are averaged even if nobody asks"
    assert [row["setting"] for row in table_in(printed)] == ["label =steady", "label lucky"]
    assert "it beat the next 2 times of 3" in printed
    assert "Its mean test_mae: 1.417 (standard deviation 0.7638)" in printed

    with (tmp_path / "runs/sweep/summary.means.csv").open() as file:
        steady, lucky = csv.DictReader(file)
    assert steady["label"] == "'=steady" and steady["runs"] == "3"
    assert float(lucky["val_mae_mean"]) == pytest.approx(fmean([2, 3, 0.1]))
    assert float(lucky["val_mae_sd"]) == pytest.approx(stdev([2, 3, 0.1]))
    highest = run("slurmfit.sweep", "collect", "--highest", "val_mae")
    assert "highest mean val_mae: label lucky." in highest


@pytest.mark.parametrize("is_in_the_table", [True, False])
def test_a_setting_that_lacks_its_hardest_fold_is_not_ranked(tmp_path, is_in_the_table):
    whole = folds_of("lucky", "steady")
    sweep(tmp_path, whole.replace("r0-1,lucky,1\n", ""))
    if is_in_the_table:
        (tmp_path / "sweep.csv").write_text(whole)
    printed = run(*COLLECT, status=1)
    assert "Not ranked: label lucky, which has no result for fold 1." in printed
    assert [row["setting"] for row in table_in(printed)] == ["label steady"]


def test_seeds_are_averaged_on_request_and_together_with_folds(tmp_path):
    sweep(tmp_path, "name,seed,fold\na,0,0\nb,1,0\nc,0,1\nd,1,1\n")
    assert "add --over seed" in run(*COLLECT)
    (row,) = table_in(run(*COLLECT, "--over", "seed"))
    assert (row["setting"], row["mean"]) == ("the defaults", "1.550")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("name,rate\na,1\nb,2\n", "each row needs one. a has none"),
        ("name,seed\na,1\nb,1\nc,2\n", "a and b are one run"),
        ("name,seed,rate\na,1,1\nb,1,2\n", "nothing to average"),
    ],
)
def test_a_table_that_cannot_be_averaged_is_refused(tmp_path, table, words):
    (tmp_path / "sweep.csv").write_text(table)
    assert words in run(*COLLECT, "--over", "seed", status=1)


def test_runs_lists_each_state_and_only_the_settings_that_differ(tmp_path):
    sweep(tmp_path, "name,rate,label\nslow,0.001,\nright,0.01,\nbad,0.1,broken\n", status=1)
    for name in ("stopped", "running", "damaged"):
        (tmp_path / "runs" / name).mkdir()
        (tmp_path / "runs" / name / "history.csv").write_text("epoch,val_mae\n1,0.5\n2,0.25\n3,0.")
    (tmp_path / "runs/damaged/result.json").write_text("{")
    (tmp_path / "runs/link").symlink_to("stopped")
    locks.hold(tmp_path / "runs/stopped").release()

    with locks.hold(tmp_path / "runs/running"):
        printed = run("slurmfit", "runs", "--lowest", "val_mae", python=["-S"])
    rows = table_in(printed)
    assert [(row["run"], row["state"], row["val_mae"]) for row in rows] == [
        ("sweep/right", "finished", "1.000"),
        ("sweep/slow", "finished", "2.000"),
        ("running", "running", "0.2500"),
        ("stopped", "stopped", "0.2500"),
        ("damaged", "unreadable", ""),
        ("sweep/bad", "failed", ""),
    ]
    columns = ["run", "state", "epochs done", "rate", "label", "val_mae", "val_mae by epoch"]
    assert list(rows[0]) == columns and rows[0]["val_mae by epoch"] == "█▆▃▁"
    assert "sweep/bad: failed with ValueError: no such data" in printed

    printed = run("slurmfit", "runs", "runs/sweep", "--test-scores", "--plot", "curves.svg")
    assert [row["test_mae"] for row in table_in(printed)] == ["", "1.250", "2.250"]
    assert "<!-- slow -->" in (tmp_path / "curves.svg").read_text()
    assert "There are: val_mae" in run("slurmfit", "runs", "--highest", "accuracy", status=1)
    assert "no runs in elsewhere" in run("slurmfit", "runs", "elsewhere", status=1)


def test_a_history_is_read_over_fits_and_repeated_epochs(tmp_path):
    (tmp_path / "history.csv").write_text("epoch,loss\n0,9\n1,8\n1,7\n")
    (tmp_path / "fit-2").mkdir()
    (tmp_path / "fit-2/history.csv").write_text("epoch,loss\n0,NA\n1,2\n")
    curve = histories.read(tmp_path)["loss"]
    assert str(curve) == "[9.0, 7.0, nan, 2.0]" and listing.bars(curve) == "█▆·▁"
    assert len(listing.bars(list(range(100)))) == listing.MOST_BARS


def test_tasks_share_a_search_and_each_trial_is_trained_once(tmp_path):
    tasks = [start(*SEARCH, "--trials", "12", "--task", str(task)) for task in (1, 2, 3)]
    printed = "".join(ended(task) for task in tasks)
    found = results(tmp_path)
    assert printed.count("Run trial-") == 12 == len(list(tmp_path.glob("runs/search/trial-*")))
    rates = {one["settings"]["rate"] for one in found.values()}
    assert len(rates) == len(found) and min(rates) >= 0.0001 and max(rates) <= 1
    assert {one["settings"]["label"] for one in found.values()} == {"a", "1.10"}

    again = run(*SEARCH, "--trials", "12")
    best = min(found, key=lambda name: found[name]["val_mae"])
    assert "Run trial" not in again and f"{found[best]['val_mae']:#.4g}: {best} (rate" in again
    assert run(*SEARCH, "--trials", "13").count("Run trial-") == 1


def test_a_poor_trial_is_pruned_while_it_trains(tmp_path):
    run(*SEARCH, "--trials", "5")
    printed = run(*SEARCH, "--trials", "6", POOR="1", WAITS="1")
    assert "trial-005 was pruned after 3 epochs" in printed and "5 finished, 1 pruned" in printed
    assert table_in(run("slurmfit", "runs", "runs/search"))[-1]["state"] == "pruned"


@pytest.mark.parametrize("how", ["warned", "killed"])
def test_an_interrupted_trial_carries_on_with_its_own_settings(tmp_path, how):
    task = start(*SEARCH, "--trials", "2", WAITS="1")
    waiting = tmp_path / "runs/search/trial-000/waiting"
    child = int(wait_until(lambda: waiting.exists() and waiting.read_text(), "the first trial"))
    row = json.loads(waiting.with_name("sweep.json").read_text())["row"]

    printed = run(*SEARCH, "--trials", "2", "--task", "2")
    assert "Run trial-000" not in printed and "Best so far" in printed
    if how == "warned":
        task.send_signal(signal.SIGUSR1)
        assert "stopped in trial-000" in ended(task, 75)
    else:
        task.kill()
        os.kill(child, signal.SIGKILL)
        task.communicate()

    # Any task will do, and its own seed must not change what was chosen.
    assert "2 finished" in run(*SEARCH, "--trials", "2", "--task", "3", "--search-seed", "9")
    first = results(tmp_path)["trial-000"]
    assert first["resumed"] and first["settings"]["rate"] == float(row["rate"])


def test_scores_that_cannot_be_compared_never_share_a_search(tmp_path):
    run(*SEARCH, "--trials", "1")
    assert "differ: options for the program" in run(*SEARCH, "--fold", "2", status=1)
    assert "differ: metric" in run("slurmfit.sweep", "search", "--highest", "val_mae", status=1)
    (tmp_path / "search.csv").write_text(SPACE.replace("64", "65"))
    (tmp_path / "train.py").write_text(PROGRAM.replace("0.25", "0.5"))
    assert "differ: search space, code of the program" in run(*SEARCH, status=1)
    assert list(results(tmp_path)) == ["trial-000"]


def test_a_broken_program_or_a_wrong_metric_does_not_use_up_the_trials(tmp_path):
    printed = run("slurmfit.sweep", "search", "--lowest", "mae", "--out", "other", status=1)
    assert "Choose from: val_mae" in printed and printed.count("Run trial-") == 1
    (tmp_path / "search.csv").write_text("name,kind,low,high\nrate,float,0.1,1\n")
    printed = run(*SEARCH, "--label", "broken", status=1)
    assert printed.count("failed with ValueError") == 3 and "this task stops" in printed


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("rat,float,1,2", "Did you mean rate?"),
        ("seed,int,1,9", "only the luckiest"),
        ("rate,uniform,1,2", "must be one of float"),
        ("rate,float,2,1", "a larger one under high"),
        ("rate,log-float,0,1", "above 0"),
        ("width,int,1.5,4", "whole numbers"),
        ("width,float,4,64", "rejects width '4.5'"),
        ("width,choice,,,4 wide", "rejects width 'wide'"),
        ("width,choice,,,4,8", "by spaces"),
    ],
)
def test_a_wrong_space_is_refused_before_anything_trains(tmp_path, row, words):
    (tmp_path / "search.csv").write_text(f"name,kind,low,high,choices\n{row}\n")
    printed = run(*SEARCH, status=1)
    assert "line 2" in printed and words in printed and not (tmp_path / "runs").exists()


def test_without_optuna_the_way_to_install_it_is_named():
    assert "pip install" in run(*SEARCH, status=1, python=["-S"])


def test_an_array_task_that_is_warned_requeues_and_finishes_its_trial(tmp_path, cluster):
    shutil.copytree(ROOT / "slurm/slurmfit", tmp_path / "slurmfit")
    (tmp_path / "search.sbatch").write_text(
        "#!/bin/bash\n#SBATCH --requeue --open-mode=append --output=search-%A_%a.out --mem=300M\n"
        f"source slurmfit/launch.sh '{sys.executable}' -u -m {' '.join(SEARCH)} --trials 3"
        ' --task "$SLURM_ARRAY_TASK_ID"\n'
    )
    job_id = submit(cluster, tmp_path, "--array=1", "search.sbatch", env={"WAITS": "1"})
    wait_until((tmp_path / "runs/search/trial-000/waiting").exists, "the first trial")
    cluster.run("scancel", "--batch", "--signal=USR1", f"{job_id}_1")
    job = finish(cluster, tmp_path, job_id)
    assert job.returncode == 0 and job.log.count("Requeueing") == 1, job.log
    assert [one["resumed"] for one in results(tmp_path).values()] == [True, False, False]
