"""callbacks.sbatch writes a run, and tensorboard.sbatch serves it."""

import csv
import getpass
import json
import re
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

import psutil
import pytest

import board
import other_user
from slurm_fixtures import finish, submit, wait_until
from small_data import write_small_data
from tfhpc.cluster import obstacle


def get(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url) as reply:
            return reply.read().decode()
    except urllib.error.HTTPError as error:
        assert error.code in (400, 404)
        return None


@contextmanager
def serving(request, workdir, folder):
    """Yields the log of tensorboard.sbatch: under Slurm where there is one, else in bash."""
    command = ["slurm/tensorboard.sbatch", folder, "--login", "login.example.edu"]
    if obstacle():
        log = workdir / "board.out"
        with log.open("w") as file:
            process = subprocess.Popen(["bash", *command], cwd=workdir, stdout=file)
        try:
            yield log
        finally:
            process.terminate()
            process.wait()
    else:
        cluster = request.getfixturevalue("cluster")
        job_id = submit(cluster, workdir, *command)
        log = workdir / f"tensorboard-{job_id}.out"
        try:
            yield log
        finally:
            cluster.run("scancel", job_id)
            finish(cluster, workdir, job_id)


@pytest.mark.tensorflow
def test_a_run_stops_early_and_tensorboard_serves_it(request, run_job, workdir):
    small, out = write_small_data(workdir / "small.npz"), workdir / "runs/a"
    job = run_job("callbacks", "--data", small, "--out", out, "--patience", "2")
    assert job.returncode == 0 and "early stopping" in job.log, job.log
    result = json.loads((out / "result.json").read_text())
    rows = list(csv.DictReader((out / "history.csv").read_text().splitlines()))
    losses = [float(row["val_loss"]) for row in rows]
    assert len(losses) == result["epochs"] == result["best_epoch"] + 2
    assert losses[result["best_epoch"] - 1] == min(losses) and (out / "best.keras").exists()

    with serving(request, workdir, str(out)) as log:
        opened = r"Open (http://localhost:(\d+))(\S+)\n"
        found = wait_until(
            lambda: log.exists() and re.search(opened, log.read_text()), "the address"
        )
        host, port, secret = found.groups()
        scalars = "data/plugin/scalars/scalars?run=tensorboard/validation&tag=epoch_loss"

        def served():
            return [value for _, _, value in json.loads(get(host + secret + scalars) or "[]")]

        wait_until(lambda: len(served()) == len(losses), "the scalars", 120)
        assert served() == pytest.approx(losses)
        assert "Conv2D" in get(
            host
            + secret
            + "data/plugin/graphs/graph?run=tensorboard/train&tag=keras&conceptual=true"
        )
        assert get(f"{host}/") is None and get(f"{host}/{scalars}") is None
        assert "profile" in json.loads(get(f"{host}{secret}data/plugins_listing"))
        with other_user.account() as stranger:  # who has read the address in the log
            assert other_user.answers([host + secret], stranger) == [None]

        (server,) = [
            process
            for process in psutil.process_iter(["cmdline"])
            if {"slurm/board.py", str(out)} <= set(process.info["cmdline"] or [])
        ]
        listening = [tuple(c.laddr) for c in server.net_connections() if c.status == "LISTEN"]
        assert listening == [("127.0.0.1", int(port))]
        assert secret.strip("/") not in " ".join(server.cmdline())
        if not obstacle():
            tunnel = rf"ssh -N -J \S+@login.example.edu -L {port}:127.0.0.1:{port} \S+@gpu0\d\n"
            assert re.search(tunnel, log.read_text())


def test_the_tunnel_ends_on_the_compute_node(monkeypatch):
    monkeypatch.setenv("TFHPC_LOGIN", "login.example.edu")
    monkeypatch.setenv("SLURM_SUBMIT_HOST", "the-jupyter-node")
    monkeypatch.setenv("SLURMD_NODENAME", "node7")
    me = getpass.getuser()
    expected = f"ssh -N -J {me}@login.example.edu -L 6123:127.0.0.1:6123 {me}@node7"
    assert board.tunnel_command(6123, None) == expected


@pytest.mark.tensorflow
def test_a_missing_folder_is_refused(run_job):
    job = run_job("tensorboard", "runs/typo")
    assert job.returncode == 1 and "There is no folder runs/typo" in job.log
