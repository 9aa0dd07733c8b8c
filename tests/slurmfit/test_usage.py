"""jobs.json and the commit, without TensorFlow."""

import os
import subprocess
import sys
import time

import pytest

from programs import program
from slurmfit import locks, sources, usage


def test_a_killed_job_counts_until_its_last_sign_of_life(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "2")
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "4")
    began = time.time() - 7200
    with locks.hold(tmp_path) as lock, monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: began + 600)  # its last checkpoint
        usage.Usage(tmp_path, lock, began, has_checkpoint=False).save()
    lock.path.write_text("")  # It no longer names this process, which is alive.
    os.utime(lock.path, (began + 1800, began + 1800))

    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "1")
    with locks.hold(tmp_path) as lock:
        second = usage.Usage(tmp_path, lock, time.time() - 3600, has_checkpoint=True)
        second.save()
    assert [job["gpus"] for job in usage.read(tmp_path)] == [8, 2]
    assert second.summary()["gpu_hours"] == pytest.approx(8 * 0.5 + 2 * 1, abs=0.01)


def test_the_commit_says_whether_it_is_the_code_that_ran(tmp_path, monkeypatch):
    def git(*arguments):
        author = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        command = [program("git"), *author, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    def commit():
        return usage.commit(sources.read(tmp_path / "train.py"))

    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "train.py")])
    (tmp_path / "train.py").write_text("import network")
    assert commit() is None

    git("init")
    git("add", "train.py")
    git("commit", "-m", "Begin")
    (tmp_path / "train-1.out").write_text("a log")
    assert commit() == {"id": git("rev-parse", "HEAD"), "modified": False}
    (tmp_path / "network.py").write_text("WIDTH = 3")
    assert commit()["modified"], "a module of the program was never added"
    (tmp_path / "network.py").unlink()
    (tmp_path / "train.py").write_text("import network  # edited")
    assert commit()["modified"]
    monkeypatch.setenv("PATH", "")
    assert commit() is None
