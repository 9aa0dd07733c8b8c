"""What checks leave in a class folder, who can read it, and what the instructor sees."""

import grp
import json
import os
import pwd
import resource
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import other_user
from tfhpc import check
from tfhpc.checks import NotYet, sharing
from tfhpc.checks.diagnosis import diagnosis
from tfhpc.cli import main
from tfhpc.lesson import workshop_file
from tfhpc.paths import ROOT
from tfhpc.workshop import class_folder
from workshop_fixtures import write_workshop

SECRET = "my_private_idea"
OUR_GROUP = f'group = "{grp.getgrgid(os.getgid()).gr_name}"'


def join(copy, folder, shares=True):
    (copy / "notebooks").mkdir(parents=True, exist_ok=True)
    (copy / ".tfhpc.json").write_text(json.dumps({"class_folder": str(folder), "shares": shares}))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    path = write_workshop(tmp_path, more=f'class_folder = "class"\n{OUR_GROUP}')
    assert main(["workshop", "open", "--workshop", path]) == 0
    join(tmp_path / "copy", tmp_path / "class")
    monkeypatch.chdir(tmp_path / "copy/notebooks")
    sharing.tell_once.cache_clear()
    return tmp_path / "class"


def test_verdicts_are_left_and_the_learners_code_is_not(folder, capsys):
    def raises(*_):
        raise type(SECRET, (KeyError,), {})(SECRET)

    check("killed-job", ...)
    check("killed-job", "b")
    check("killed-job", "c")
    check("gpu-gain", raises)
    check("mend-script", f"#!/bin/bash\n#SBATCH --{SECRET}=1\n#SBATCH --time={SECRET}\npython x")
    shown = capsys.readouterr().out
    assert shown.count(sharing.NOTICE) == 1 and shown.count(SECRET) >= 2
    entries = class_folder.read(folder)
    assert [e.verdict for e in entries] == ["to do", "not yet", "correct", "not yet", "not yet"]
    assert entries[1].diagnosis.startswith("Slurm would have written DUE TO TIME LIMIT.")
    assert entries[3].diagnosis == "trying the answer raised KeyError"
    assert all(SECRET not in path.read_text() for path in folder.iterdir())


def test_a_hint_is_recorded_with_gaps_where_it_quoted_the_learner():
    hint = f"in a new Python process, your function stopped with {SECRET}"
    assert diagnosis(NotYet(hint)) == "in a new Python process, your function stopped with …"
    assert diagnosis(NotYet(SECRET)) == "another hint"


@pytest.mark.parametrize("state", ["missing", "a file", "listable", "full", "hanging", "declined"])
def test_a_folder_in_any_state_leaves_the_check_alone(state, folder, capsys, monkeypatch):
    limit, released = resource.getrlimit(resource.RLIMIT_FSIZE), threading.Event()
    if state in ("missing", "a file"):
        folder.rmdir()
    if state == "a file":
        folder.touch()
    if state == "listable":
        folder.chmod(0o1777)
    if state == "declined":
        join(Path(".."), folder, shares=False)
    if state == "hanging":
        monkeypatch.setattr(sharing, "_append", lambda *_: released.wait())
    try:
        if state == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limit[1]))
        check("killed-job", "c")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        released.set()
    output = capsys.readouterr()
    assert "Correct.\n" in output.out and not output.err
    assert class_folder.read(folder) == []
    trouble = class_folder.trouble(workshop_file.load(folder.with_name("workshop.toml")))
    assert bool(trouble) == (state in ("missing", "a file", "listable"))


def test_whatever_else_lies_in_the_folder_is_passed_over(folder):
    good = {"format": 1, "time": 5, "exercise": "\033[2Jx", "verdict": "correct", "diagnosis": ""}
    lines = ["{", "[]", "[" * 10**5, json.dumps(good | {"time": "now"}), json.dumps(good)]
    (folder / "a.jsonl").write_text("\n".join([*lines, json.dumps(good | {"format": 3})]))
    (folder / "b.jsonl").symlink_to(folder / "a.jsonl")
    os.mkfifo(folder / "c.jsonl")
    (folder / "d.jsonl").mkdir()
    assert [entry.exercise for entry in class_folder.read(folder)] == ["?[2Jx"]


def test_a_folder_with_other_files_is_not_opened_to_the_class(tmp_path, capsys):
    path = write_workshop(tmp_path, more=f'class_folder = "."\n{OUR_GROUP}')
    before = tmp_path.stat().st_mode
    assert main(["workshop", "open", "--workshop", path]) == 1
    assert "holds other files" in capsys.readouterr().err and tmp_path.stat().st_mode == before


def test_a_folder_is_not_opened_until_the_class_is_named(tmp_path, capsys):
    path = write_workshop(tmp_path, more='class_folder = "class"')
    assert main(["workshop", "open", "--workshop", path]) == 1
    assert "learners = " in capsys.readouterr().err and not (tmp_path / "class").exists()


def test_only_the_class_can_write_in_its_folder():
    """Three accounts that every Debian and Ubuntu has stand in for the users."""
    if os.geteuid():
        pytest.skip("acting as other Unix users needs root")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        top = Path(name)
        top.chmod(0o755)

        def with_class(lines):
            return workshop_file.load(write_workshop(top, more=f'class_folder = "class"\n{lines}'))

        def can(user, *command):
            who = {"user": user, "group": pwd.getpwnam(user).pw_gid, "extra_groups": []}
            return subprocess.run(command, capture_output=True, **who).returncode == 0

        for lines, admitted in [
            ('learners = ["daemon", "no-such-user"]', ["daemon"]),
            ('group = "bin"\nlearners = ["daemon"]', ["daemon", "bin"]),
            ('group = "bin"\nlearners = ["nobody"]', ["bin", "nobody"]),
            ('group = "daemon"', ["daemon"]),
        ]:
            workshop = with_class(lines)
            assert "tfhpc workshop open" in class_folder.trouble(workshop)
            class_folder.open_up(workshop)
            assert class_folder.trouble(workshop) == ""
            for user in ("daemon", "bin", "nobody"):
                file = top / "class" / f"{secrets.token_hex(4)}.jsonl"
                assert can(user, "touch", file) == (user in admitted), (lines, user)
                assert not can(user, "ls", file.parent)


@pytest.mark.tensorflow
def test_a_learner_is_told_on_joining_and_can_decline(folder, tmp_path, capsys):
    start = ["start", str(tmp_path / "new")]
    assert main([*start, "--workshop", str(tmp_path / "workshop.toml")]) == 0
    assert sharing.NOTICE in capsys.readouterr().out
    assert main([*start, "--no-sharing"]) == main(start) == 0
    assert [entry.verdict for entry in class_folder.read(folder)] == ["joined"]


LEARNER = """
import os, sys
from tfhpc import check
os.umask(0o077)
if sys.argv[1] == "no lists":
    del os.setxattr
for answer in sys.argv[2]:
    check("killed-job", answer)
"""
CLASSMATE = """
import os, sys
folder, other, lists = sys.argv[1:]
tries = [lambda: os.listdir(folder), lambda: os.remove(other), lambda: open(other, "a"),
         lambda: os.rename(other, other + "x"), lambda: os.chmod(other, 0o666)]
for attempt in tries + [lambda: open(other)] * (lists == "lists"):
    try:
        attempt()
    except PermissionError:
        continue
    sys.exit("allowed")
"""
# This machine's Python may be closed to others, so it is loaded before we change user.
INSTRUCTOR = """
import os, pwd, sys, yaml, encodings.utf_8_sig, tfhpc.commands.workshop
from tfhpc.cli import main
user = pwd.getpwnam(sys.argv[1])
os.setgroups([]), os.setgid(user.pw_gid), os.setuid(user.pw_uid)
os.environ["LOGNAME"] = user.pw_name
sys.exit(main(["workshop", *sys.argv[2:]]))
"""


@pytest.mark.full
@pytest.mark.parametrize("lists", ["lists", "no lists"])
def test_thirty_real_users(lists):
    with other_user.accounts(31) as (group, names), tempfile.TemporaryDirectory() as name:
        instructor, *learners = names
        top = Path(name)
        top.chmod(0o755)
        shutil.chown(top, instructor)
        shutil.copytree(ROOT / "src", top / "src")
        (top / "episodes").mkdir()  # by which tfhpc knows that it is not the light install
        join(top, top / "class")
        path = write_workshop(top, '["03"]', f'class_folder = "class"\ngroup = "{group}"')

        def as_instructor(action):
            command = [sys.executable, "-c", INSTRUCTOR, instructor, action, "--workshop", path]
            bare = {"PATH": "/nowhere"}  # so that it asks no Slurm
            done = subprocess.run(command, capture_output=True, text=True, env=bare, cwd=top)
            assert done.returncode == 0, done.stderr
            return " ".join(done.stdout.split())

        def as_learner(user, *arguments):
            who = {"user": user, "group": pwd.getpwnam(user).pw_gid, "extra_groups": []}
            where = {"cwd": top / "notebooks", "env": {"PYTHONPATH": str(top / "src")}}
            subprocess.run(["/usr/bin/python3", "-c", *arguments], **who, **where, check=True)

        as_instructor("open")
        answers = ["c"] * 15 + ["bc"] * 5 + ["b"] * 6 + ["abd"] * 2
        with ThreadPoolExecutor(30) as pool:
            list(pool.map(lambda u, a: as_learner(u, LEARNER, lists, a), learners, answers))
        records = {file.owner(): file for file in (top / "class").iterdir()}
        for user, other in zip(learners[1:29], learners, strict=False):
            as_learner(user, CLASSMATE, top / "class", records[other], lists)
        view = as_instructor("status")
    assert "Class: 30. Have tried an exercise: 28." in view
    assert "| 03 killed-job | 20 | 8 | 2 | 6 × Slurm would have written" in view
    assert "Stuck: 2" in view and f"{learners[26]} killed-job, 3 tries" in view
    assert f"no sign of their copy: 2 {learners[28]}, {learners[29]}" in view
