"""The rule that names a run's folder, the rule that says whether it is taken, and the lock."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import slurmfit
from slurmfit import Refused, locks
from tfhpc.paths import ROOT

# On another node, no process of the holder's can be seen. No flock works between the two either.
HOLDER = """
import fcntl, pathlib, sys
from slurmfit import locks
del fcntl.flock, fcntl.lockf
locks.HEARTBEAT_SECONDS = 0.05
if sys.argv[2] == "far":
    locks._machine = lambda: "another node"
lock = locks.hold(pathlib.Path(sys.argv[1]))
input(">")
lock.check()
"""


@pytest.fixture(autouse=True)
def in_job_7(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.delenv("SLURM_RESTART_COUNT", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "slurm"))


@contextmanager
def held_by_another_process(folder, where):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, folder, where], **pipes) as holder:
        try:
            assert holder.stdout.read(1) == b">"
            yield holder
        finally:
            holder.kill()


def job(code, *arguments, restarts=0):
    command = [sys.executable, "-c", f"import slurmfit; {code}", *arguments]
    env = os.environ | {"SLURM_RESTART_COUNT": str(restarts)}
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_runs_in_one_job_get_folders_of_their_own():
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: slurmfit.claim(None, "fit").as_posix(), range(8)))
    assert folders == {"runs/fit-7", *(f"runs/fit-7-{number}" for number in range(2, 9))}


def test_a_jobs_name_cannot_lead_out_of_runs(monkeypatch):
    monkeypatch.setenv("SLURMFIT_JOB_NAME", "../my job/x")
    assert slurmfit.claim() == Path("runs/my_job_x-7")


@pytest.mark.parametrize(
    "name", ["result.json", "model.keras", "best.keras", "history.csv", "best.weights.h5"]
)
def test_a_folder_with_a_runs_files_is_taken_for_every_program(tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(Refused, match="already holds a run"):
        slurmfit.claim(tmp_path)
    with pytest.raises(Refused, match="already holds a run"), slurmfit.Run(tmp_path):
        pass


def test_an_interrupted_run_is_taken_but_a_folder_with_only_a_log_is_not(tmp_path):
    for name in ("a/checkpoint-000001.npz", "b/train-7.out", "b/sweep.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(Refused, match=r"checkpoint-000001\.npz"):
        slurmfit.claim("a")
    assert slurmfit.claim("b") == Path("b")
    with pytest.raises(Refused, match="not a folder"):
        slurmfit.claim("b/sweep.json")


@pytest.mark.parametrize("out", [None, "mine"])
def test_a_requeued_job_gets_its_folder_back_and_is_not_trained_twice(out):
    def attempt(restarts, leaves, *arguments):
        code = f"import os; out = slurmfit.claim({out!r}, 'fit'); print('training in', out)"
        code += "; (out / os.environ['LEAVES']).touch()"
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LEAVES", leaves)
            return job(code, *arguments, restarts=restarts)

    folder = out or "runs/fit-7"
    assert attempt(0, "best.keras").stdout == f"training in {folder}\n"
    assert attempt(1, "result.json").stdout == f"training in {folder}\n"
    again = attempt(2, "model.keras")
    assert again.returncode == 0 and again.stdout.startswith("This job has already finished")
    other = attempt(2, "model.keras", "--another-command")
    assert other.stdout == ("" if out else "training in runs/fit-7-2\n")


@pytest.mark.parametrize("where", ["near", "far"])
def test_a_second_job_is_refused_until_the_first_is_killed(tmp_path, monkeypatch, where):
    with held_by_another_process(tmp_path, where) as holder:
        with pytest.raises(Refused, match="Another job is using"):
            locks.hold(tmp_path)
        holder.kill()
        holder.wait()
        monkeypatch.setattr(locks, "SILENCE_SECONDS", 0.2)
        with locks.hold(tmp_path):
            assert len(list(tmp_path.glob(".lock*"))) == 1


def test_a_requeue_and_a_much_later_job_do_not_wait(tmp_path, monkeypatch):
    for name in "ab":
        with held_by_another_process(tmp_path / name, "far"):
            pass
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("waited"))
    an_hour_ago = time.time() - 3600
    os.utime(tmp_path / "a/.lock-1", (an_hour_ago, an_hour_ago))
    locks.hold(tmp_path / "a").release()
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    locks.hold(tmp_path / "b").release()


def test_a_holder_that_was_taken_for_dead_stops_before_it_writes(tmp_path, monkeypatch):
    with held_by_another_process(tmp_path, "far") as holder:
        monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
        with locks.hold(tmp_path):
            assert b"taken over" in holder.communicate(b"\n")[1]


def test_of_many_jobs_that_find_a_free_folder_only_one_gets_it(tmp_path):
    def attempt(_):
        try:
            return locks.hold(tmp_path)
        except Refused:
            return None

    for _ in range(3):
        with ThreadPoolExecutor(8) as pool:
            (winner,) = filter(None, pool.map(attempt, range(8)))
        winner.release()


def test_the_warning_does_not_kill_a_program_that_has_finished_training():
    code = """from slurmfit import jobs; import os, signal
with jobs.catching_signals():
    pass
os.kill(os.getpid(), signal.SIGUSR1)
with jobs.catching_signals():
    print("a later run is warned:", jobs.is_warned())

class WhilePythonExits:
    def __del__(self, kill=os.kill, pid=os.getpid(), warning=signal.SIGUSR1):
        kill(pid, warning)
last = WhilePythonExits()
"""
    done = job(code)
    assert (done.returncode, done.stdout) == (0, "a later run is warned: True\n")
