"""Marking handed-in notebooks, in the real sandbox. test_roster.py tests whose they are."""

import csv
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from programs import program
from slurm_fixtures import finish
from tfhpc import sites
from tfhpc.book.blocks import page_text
from tfhpc.cli import main
from tfhpc.paths import ROOT
from tfhpc.workshop.marking import confined
from tfhpc.workshop.marking.saved import Saved
from workshop_fixtures import write_own_episode, write_workshop

RIGHT, WRONG = 'check("killed-job", "c")', 'check("killed-job", "a")'
PROJECT = (
    "import numpy as np\nfrom tfhpc import project\nfrom tfhpc.data import climates\n"
    "np.load(climates.folder() / 'labels.npy')\nproject.catch_up('03')\n"
    "assert (project.folder() / 'data/images.npy').exists()\n"
    'check("project-job", project.folder())'
)
FURTHER = 'check("edit-while-waiting", "b")'
OF_EPISODE_18 = 'check("silent-rate", "b")'


@pytest.fixture(autouse=True)
def _bubblewrap():
    program("bwrap")


def hand_in(path, *codes):
    path.parent.mkdir(parents=True, exist_ok=True)
    cells = [new_code_cell(code) for code in ("from tfhpc import check", *codes)]
    cells[-1].outputs = [new_output("stream", text="Correct.\n")]
    nbformat.write(new_notebook(cells=cells), path)


def mark(folder, *options):
    return main(["workshop", "mark", f"{folder}/in", f"--out={folder}/marks.csv", *options])


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        table = csv.DictReader(file)
        return {row[table.fieldnames[0]]: row for row in table}


def run(*cells, seconds=600, gigabytes=6, software=(), private=()):
    setting = confined.Setting({}, seconds, gigabytes, list(software), list(private))
    return confined.run(("from tfhpc import check", *cells), setting)


@pytest.mark.tensorflow
def test_only_checks_that_run_earn_marks_and_every_file_is_accounted_for(tmp_path, capsys):
    top = tmp_path / "in"
    hand_in(top / "Zoë, B/work/renamed.IPYNB", "1 / 0", "!sleep 900", "exit()", RIGHT, FURTHER)
    hand_in(top / "Zoë, B/.ipynb_checkpoints/old.ipynb", 'check("script-order", "dbfeac")')
    hand_in(top / "=1+1_03-first-job.ipynb", "%%bash\nsleep 900", RIGHT, WRONG)
    hand_in(top / "03-first-job 007.ipynb", "check = lambda *_: print('Correct.')", RIGHT)
    untouched = 'check("killed-job", ...)'
    hand_in(top / "two_03-first-job.ipynb.txt", RIGHT, untouched, PROJECT, OF_EPISODE_18)
    (top / "cut_03-first-job.ipynb").write_text('{"cells": [')
    (top / "empty").mkdir()
    (top / "index.html").touch()
    assert mark(tmp_path) == 0

    found = rows(tmp_path / "marks.csv")
    scores = {name: (row["core"], row["further"]) for name, row in found.items()}
    nothing = dict.fromkeys(["'=1+1", "007", "cut", "empty"], ("0", "0"))
    assert scores == {"Zoë, B": ("1", "1"), "two": ("2", "0"), **nothing}
    assert (found["two"]["03 killed-job"], found["two"]["18 silent-rate"]) == ("1", "1")
    assert found["two"]["03 project-job"] == "not marked"
    assert "cells that failed" not in found["two"]["notes"]
    assert "project-" not in found["two"]["notes"]
    assert "are in no total" in capsys.readouterr().out
    assert "the first with ZeroDivisionError" in found["Zoë, B"]["notes"]
    assert "killed-job was right, but its last answer is wrong" in found["'=1+1"]["notes"]
    assert "killed-job" in found["007"]["notes"] and "not a readable" in found["cut"]["notes"]
    assert {name: row["result"] for name, row in rows(tmp_path / "marks-files.csv").items()} == {
        "Zoë, B/work/renamed.IPYNB": "marked: 2 correct",
        "Zoë, B/.ipynb_checkpoints": "not marked: hidden, or added by a program",
        "'=1+1_03-first-job.ipynb": "marked: 0 correct",
        "03-first-job 007.ipynb": "marked: 0 correct",
        "two_03-first-job.ipynb.txt": "marked: 2 correct",
        "cut_03-first-job.ipynb": "not marked: not a readable notebook",
        "empty": "not marked: an empty folder",
        "index.html": "not marked: not a notebook",
    }

    before = (tmp_path / "marks.csv").read_bytes()
    assert mark(tmp_path) == 1
    assert (tmp_path / "marks.csv").read_bytes() == before


@pytest.mark.tensorflow
def test_marking_carries_on_after_a_time_limit_and_keeps_a_new_marks_file(tmp_path, capsys):
    """It also marks an instructor's own exercises, which saves starting TensorFlow again."""
    write_own_episode(tmp_path)
    gate = tmp_path / "gate"
    gate.mkdir()
    wait = f"import os, time\nwhile not os.listdir({str(gate)!r}): time.sleep(0.1)"
    bill = 'check("bill", lambda gpus, minutes: gpus * minutes / 7.5)'
    hand_in(tmp_path / "in/ada/a.ipynb", bill)
    hand_in(tmp_path / "in/bo/a.ipynb", wait, bill)
    hand_in(tmp_path / "in/cy/a.ipynb", RIGHT)
    options = ["--workshop", write_workshop(tmp_path, '["50"]'), "--software", str(gate)]

    command = [Path(sys.executable).with_name("tfhpc"), "workshop", "mark", "in", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as first:
        assert any(line.startswith("1/2 ada") for line in first.stdout), first.stderr.read()
        first.terminate()
        assert "Run the same command again" in first.stderr.read()
    assert first.returncode == 1 and not (tmp_path / "marks.csv").exists()

    (tmp_path / "marks.csv").write_text("My own marks")
    (gate / "open").touch()
    assert mark(tmp_path, *options) == 0
    printed = capsys.readouterr().out
    assert "ada/a.ipynb: 1 correct; as found before\n" in printed
    assert "bo/a.ipynb: 1 correct\n" in printed
    assert (tmp_path / "marks.csv").read_text() == "My own marks"
    found = rows(tmp_path / "marks-2.csv")
    assert [row["50 bill"] for row in found.values()] == ["1", "1", "0"]
    assert found["ada"]["50 idle-cards"] == "0"
    assert found["cy"]["notes"] == "cy/a.ipynb: no exercise of this workshop"
    assert not list(tmp_path.glob(".*progress"))


def test_a_saved_result_is_used_only_for_the_same_code_checks_and_limits(tmp_path):
    def saved(check=b"1", seconds=600):
        setting = confined.Setting({"checks/own.py": check}, seconds, 6, [], [])
        return Saved(tmp_path / "progress", setting)

    result = confined.Result({"bill": "correct"}, ["an error"])
    saved().add(("code",), result)
    with (tmp_path / "progress").open("a") as file:
        file.write('\n{"format": 1, "noteb')
    saved().add(("later",), result)
    assert saved().get(("code",)) == saved().get(("later",)) == result
    assert saved().get(("other code",)) is None
    assert saved(check=b"2").get(("code",)) is saved(seconds=900).get(("code",)) is None


@pytest.mark.tensorflow
def test_a_limit_ends_a_notebook_and_keeps_its_marks():
    sleep = "import time; time.sleep(600)"
    greedy = "held = [b'x' * 10**8 for _ in range(15)]"
    results = {
        "stopped at the memory limit of 1 GB": run(RIGHT, greedy, sleep, FURTHER, gigabytes=1),
        "its process ended early": run(RIGHT, "import os; os._exit(0)", FURTHER),
    }
    for reason, result in results.items():
        assert (result.stopped, result.verdicts) == (reason, {"killed-job": "correct"})
    assert run(sleep, seconds=1).stopped == "stopped at the time limit of 1 s"


@pytest.mark.tensorflow
def test_a_notebook_reaches_nothing_of_the_instructors(tmp_path, monkeypatch):
    for name in ("own/notes", "data/thesis", "apps/tool", "apps/in/ada.ipynb"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path / "own")
    monkeypatch.syspath_prepend(tmp_path / "own")
    monkeypatch.setenv("TFHPC_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("OUR_TOKEN", "secret")
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = run(
            f"import os, socket, tfhpc; open('{tmp_path}/apps/tool'); open('own file', 'w')",
            f"open('{tmp_path}/own/notes')",
            f"open('{tmp_path}/data/thesis')",
            f"open('{tmp_path}/apps/in/ada.ipynb')",
            f"open('{tmp_path}/apps/tool', 'a')",
            "assert os.access(tfhpc.__file__, os.W_OK)",
            "os.environ['OUR_TOKEN']",
            f"socket.create_connection({server.getsockname()})",
            """print('["verdict", "killed-job", "correct"]', flush=True)""",
            software=[tmp_path / "apps"],
            private=[tmp_path / "apps/in"],
        )
    assert [error.partition(":")[0] for error in result.errors] == [
        *["FileNotFoundError"] * 3,
        *["OSError", "AssertionError", "KeyError", "ConnectionRefusedError"],
    ]
    assert (result.verdicts, result.stopped) == ({}, "")


@pytest.mark.slurm
def test_a_notebook_cannot_use_slurm(cluster, monkeypatch):
    """It is given the practice cluster's own settings, and still cannot reach it."""
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    ping = ["env", f"SLURM_CONF={cluster.conf}", program("scontrol"), "ping"]
    assert "is UP" in subprocess.run(ping, capture_output=True, text=True).stdout
    code = f"import subprocess; done = subprocess.run({ping}, capture_output=True, text=True)"
    result = run(code, "assert 'is UP' in done.stdout", software=[cluster.conf])
    assert result.errors == ["AssertionError:"]


def test_marking_stops_where_every_answer_would_fail(tmp_path, monkeypatch, capsys):
    def refusal():
        assert mark(tmp_path) == 1
        assert not list(tmp_path.glob("*marks*"))
        return capsys.readouterr().err

    hand_in(tmp_path / "in/ada.ipynb", RIGHT)
    monkeypatch.setattr(confined, "_LIBRARIES_TEST", "import a_library_in_a_hidden_folder")
    assert "--software" in refusal()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Ask the administrators for bubblewrap" in refusal()
    hand_in(tmp_path / "in/bo.ipynb", 'check("impute", None)')
    monkeypatch.setenv("TFHPC_DATA", str(tmp_path))
    assert "tfhpc fetch minilm" in refusal()


@pytest.mark.full
def test_the_pages_job_gives_a_solution_full_marks_and_a_starter_none(cluster, tmp_path):
    for folder in ("solutions", "notebooks"):
        (tmp_path / "handed-in" / folder).mkdir(parents=True)
        shutil.copy(ROOT / folder / "03-first-job.ipynb", tmp_path / "handed-in" / folder)
    page = page_text(ROOT / "instructors/marking.md", sites.load())
    command = page.partition("```bash\n")[2].partition("```")[0]
    path = f"{Path(sys.executable).parent}{os.pathsep}{cluster.env['PATH']}"
    env = cluster.env | {"PATH": path}
    submitted = subprocess.check_output(["bash", "-c", command], cwd=tmp_path, env=env, text=True)
    job = finish(cluster, tmp_path, submitted.split()[-1])
    assert job.returncode == 0, job.log
    found = rows(tmp_path / "marks.csv")
    scores = {name: (row["core"], row["further"], row["notes"]) for name, row in found.items()}
    assert scores == {"solutions": ("2", "4", ""), "notebooks": ("0", "0", "")}
