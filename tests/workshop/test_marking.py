"""Marking handed-in notebooks."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from slurm_fixtures import finish
from tfhpc import lesson, sites
from tfhpc.cli import main
from tfhpc.lesson import source
from workshop_fixtures import write_own_episode, write_workshop

pytestmark = pytest.mark.tensorflow
RIGHT, LATER = 'check("killed-job", "c")', 'check("edit-while-waiting", "b")'


def hand_in(path, *codes):
    path.parent.mkdir(parents=True, exist_ok=True)
    cells = [new_code_cell(code) for code in ("from tfhpc import check", *codes)]
    cells[-1].outputs = [new_output("stream", text="Correct.\n")]
    nbformat.write(new_notebook(cells=cells), path)


def marks(folder, *options):
    assert main(["workshop", "mark", f"{folder}/in", f"--out={folder}/marks.csv", *options]) == 0
    return rows(folder)


def rows(folder):
    with (folder / "marks.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def test_only_checks_that_run_earn_marks_and_names_stay_text(tmp_path, capsys):
    top, made = tmp_path / "in", tmp_path / "made"
    hand_in(top / "Zoë, B/work/renamed.IPYNB", "1 / 0", f"!touch {made}", "exit()", RIGHT, LATER)
    hand_in(top / "Zoë, B/.ipynb_checkpoints/old.ipynb", 'check("script-order", "dbfeac")')
    hand_in(top / "=1+1_03-first-job.ipynb", f"%%bash\ntouch {made}", 'check("killed-job", "a")')
    hand_in(top / "03-first-job 007.ipynb", "check = lambda *_: print('Correct.')", RIGHT)
    (top / "cut_03-first-job.ipynb").write_text('{"cells": [')
    (top / "empty").mkdir()
    found = marks(tmp_path)
    assert "runs the students' code" in capsys.readouterr().out and not made.exists()
    scores = {name: (row["core"], row["further"]) for name, row in found.items()}
    nothing = dict.fromkeys(["'=1+1", "007", "cut", "empty"], ("0", "0"))
    assert scores == {"Zoë, B": ("1", "1"), **nothing}
    assert found["Zoë, B"]["03 killed-job"] == "1" and found["007"]["core out of"] == "3"
    assert "killed-job" in found["007"]["notes"] and "not a readable" in found["cut"]["notes"]

    before = (tmp_path / "marks.csv").read_bytes()
    assert main(["workshop", "mark", str(top), f"--out={tmp_path}/marks.csv"]) == 1
    assert (tmp_path / "marks.csv").read_bytes() == before


def test_a_limit_ends_one_notebook_and_its_children_and_keeps_its_marks(tmp_path):
    child = f"""import subprocess
open({str(tmp_path / "pid")!r}, "w").write(str(
    subprocess.Popen(["sleep", "600"], start_new_session=True).pid))"""
    hand_in(tmp_path / "in/endless/a.ipynb", RIGHT, child, "import time; time.sleep(600)", LATER)
    hand_in(tmp_path / "in/crash/a.ipynb", RIGHT, "import os; os._exit(0)", LATER)
    found = marks(tmp_path, "--seconds=8")
    assert "time limit of 8 s" in found["endless"]["notes"]
    assert "ended early" in found["crash"]["notes"]
    assert {(row["core"], row["further"]) for row in found.values()} == {("1", "0")}
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"

    greedy = "import time; held = [b'x' * 10**8 for _ in range(15)]; time.sleep(600)"
    hand_in(tmp_path / "more/in/greedy/a.ipynb", RIGHT, greedy, LATER)
    assert "memory limit of 1 GB" in marks(tmp_path / "more", "--memory=1")["greedy"]["notes"]


def test_an_instructors_own_exercises_are_marked(tmp_path):
    write_own_episode(tmp_path)
    hand_in(tmp_path / "in/a/a.ipynb", 'check("bill", lambda gpus, minutes: gpus * minutes / 7.5)')
    row = marks(tmp_path, "--workshop", write_workshop(tmp_path, '["50"]'))["a"]
    assert (row["50 bill"], row["50 idle-cards"]) == ("1", "0")


@pytest.mark.full
def test_the_pages_job_gives_a_solution_full_marks_and_a_starter_none(cluster, tmp_path):
    for folder in ("solutions", "notebooks"):
        (tmp_path / "handed-in" / folder).mkdir(parents=True)
        shutil.copy(lesson.ROOT / folder / "03-first-job.ipynb", tmp_path / "handed-in" / folder)
    page = source.read_text(lesson.ROOT / "instructors/marking.md", sites.load())
    command = page.partition("```bash\n")[2].partition("```")[0]
    path = f"{Path(sys.executable).parent}{os.pathsep}{cluster.env['PATH']}"
    env = cluster.env | {"PATH": path}
    submitted = subprocess.check_output(["bash", "-c", command], cwd=tmp_path, env=env, text=True)
    job = finish(cluster, tmp_path, submitted.split()[-1])
    assert job.returncode == 0, job.log
    scores = {name: (r["core"], r["further"], r["notes"]) for name, r in rows(tmp_path).items()}
    assert scores == {"solutions": ("3", "2", ""), "notebooks": ("0", "0", "")}
