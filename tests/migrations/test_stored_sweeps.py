"""Sweeps as 2b3a6da stored them, with no sweep.json, and as 0131ffb did, with its format 1."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tfhpc.paths import ROOT

HERE = Path(__file__).parent


def python(folder, *words):
    env = os.environ | {"PYTHONPATH": str(ROOT / "slurm")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run([sys.executable, *words], cwd=folder, env=env, text=True, **pipes).stdout


def summary(out):
    return list(csv.DictReader((out / "summary.csv").read_text().splitlines()))


def test_a_sweep_with_no_sweep_json_opens(tmp_path):
    def said(program, *options):
        return python(tmp_path, ROOT / "slurm" / program, "--table=runs/sweep/table.csv", *options)

    out = shutil.copytree(HERE / "2b3a6da/sweep", tmp_path / "runs/sweep")
    assert "Rows still to run: 2\n" in said("sweep.py", "--check", "--epochs=1")
    assert "trained with epochs 1, not 4" in said("sweep.py", "--check")
    ranking = said("sweep_collect.py")
    assert "val_accuracy: good. Its test accuracy: 0." in ranking
    assert "Missing wide: failed with ResourceExhaustedError" in ranking
    good, _ = summary(out)
    assert (good["width"], good["seed"]) == ("8", "0")


def test_format_1_is_ranked_and_resumed_but_not_mixed_with_new_runs(tmp_path):
    def said(*words):
        return python(tmp_path, "-m", "slurmfit.sweep", *words, "--out=out")

    shutil.copytree(HERE / "0131ffb/sweep", tmp_path, dirs_exist_ok=True)
    (tmp_path / "train.py.txt").rename(tmp_path / "train.py")
    stored = {path: path.read_bytes() for path in tmp_path.glob("out/[sl]*/*.json")}
    assert "small  0.001000\nlarge  0.3000\n" in said("collect", "--lowest=val_mae")
    assert "Rows still to run: 3,4\n" in said("run", "--check", "--epochs=3")
    assert "trained with epochs 3, not 4" in said("run", "--epochs=4")

    table = tmp_path / "sweep.csv"
    table.write_text(table.read_text().replace("failed,-1", "failed,0.5"))
    assert "2 trained, 2 already finished" in said("run", "--epochs=3")  # `stopped` resumes
    assert stored == {path: path.read_bytes() for path in stored} and len(stored) == 5
    said("collect", "--lowest=val_mae")
    unrecorded = [row["name"] for row in summary(tmp_path / "out") if "not rec" in row["status"]]
    assert unrecorded == ["small", "large", "stopped"]
