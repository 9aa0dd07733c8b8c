"""Which processes count as workers, and that none listens until the network is called trusted."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from slurm_fixtures import finish, submit
from slurmfit import Refused, tasks
from tfhpc.paths import ROOT

PLACE = f"""
import sys
sys.path.insert(0, {str(ROOT / "slurm")!r})
from slurmfit import tasks
print(sys.argv[1], "is", tasks.place(), flush=True)
"""
ENTERS_A_RUN = f"""
import sys
sys.path.insert(0, {str(ROOT / "slurm")!r})
import slurmfit

def forbid_sockets(event, arguments):
    assert event != "socket.bind", "a port was reserved"
    assert not (event == "import" and arguments[0] == "tensorflow"), "TensorFlow was started"

sys.addaudithook(forbid_sockets)
with slurmfit.Run("run"):
    pass
"""
TF_CONFIG = '{"cluster": {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}, "task": {"index": 1}}'


@pytest.fixture(autouse=True)
def outside_any_job(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SLURM_", "SLURMFIT_", "TF_CONFIG")):
            monkeypatch.delenv(name)


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "0", "SLURM_JOB_NUM_NODES": "2"},
        {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "1", "SLURM_JOB_NUM_NODES": "1"},
        {"TF_CONFIG": TF_CONFIG},
        {"TF_CONFIG": TF_CONFIG, "SLURMFIT_TRUSTED_NETWORK": "0"},
    ],
    ids=["two nodes", "two tasks on one node", "TF_CONFIG", "said to be untrusted"],
)
def test_workers_stop_before_they_listen(tmp_path, variables):
    done = subprocess.run(
        [sys.executable, "-c", ENTERS_A_RUN],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    assert done.stderr.splitlines()[-1].strip() == "export SLURMFIT_TRUSTED_NETWORK=1"
    assert not list(tmp_path.iterdir())


def test_an_untrusted_job_fails_and_is_not_requeued(cluster, tmp_path):
    (tmp_path / "train.py").write_text(ENTERS_A_RUN)
    launch = f"source '{ROOT}/slurm/slurmfit/launch.sh' '{sys.executable}' train.py"
    (tmp_path / "job.sbatch").write_text(f"#!/bin/bash\n{launch}\n")
    options = ["--nodes=2", "--ntasks-per-node=1", "--gres=gpu:1", "--mem=200M", "--requeue"]
    job = finish(cluster, tmp_path, submit(cluster, tmp_path, *options, "job.sbatch"))
    assert job.returncode != 0
    assert "export SLURMFIT_TRUSTED_NETWORK=1" in job.log and "Requeueing" not in job.log


@pytest.mark.parametrize(
    "config",
    ["worker 0", '{"cluster": {}}', TF_CONFIG.replace('{"worker"', '{"chief": [], "worker"')],
)
def test_a_tf_config_of_another_kind_is_refused(monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(Refused, match="TF_CONFIG must be"):
        tasks.place()


def test_what_is_typed_in_an_interactive_shell_runs_alone_unless_srun_starts_it(cluster, tmp_path):
    (tmp_path / "place.py").write_text(PLACE)
    place = f"'{sys.executable}' place.py"
    (tmp_path / "job.sbatch").write_text(f"#!/bin/bash\n{place} batch\nsrun {place} batch-step\n")
    typed = [
        f"{place} typed",
        f"setsid --wait {place} detached </dev/null | cat",
        f"srun --overlap -n 2 {place} step </dev/null",
        "sbatch --parsable -n 2 --mem=200M job.sbatch >job-id",
        "exit\n",
    ]

    keyboard, terminal = pty.openpty()
    shell = ["srun", "-n", "4", "--mem=400M", "--pty", "bash", "--norc"]
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(shell, cwd=tmp_path, env=cluster.env, **streams):
        os.close(terminal)
        os.write(keyboard, "; ".join(typed).encode() + b"\n")
        screen = b""
        with suppress(OSError):  # which is how a terminal says that it has closed
            while text := os.read(keyboard, 4096):
                screen += text
    os.close(keyboard)

    job = finish(cluster, tmp_path, (tmp_path / "job-id").read_text().strip())
    said = re.findall(r"([a-z-]+) is \((\d), (\d)\)", screen.decode() + job.log)
    assert sorted((name, int(rank), int(count)) for name, rank, count in said) == [
        ("batch", 0, 1),
        ("batch-step", 0, 2),
        ("batch-step", 1, 2),
        ("detached", 0, 1),
        ("step", 0, 2),
        ("step", 1, 2),
        ("typed", 0, 1),
    ], screen.decode() + job.log
