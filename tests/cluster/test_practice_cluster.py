"""The practice cluster, and what a script's two blocks do under a real Slurm."""

import ipaddress
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from distributed_support import private_network
from slurm_fixtures import finish, require_slurm, submit, wait_until
from tfhpc import sites
from tfhpc.cli import main
from tfhpc.cluster import Cluster, host

TFHPC = [sys.executable, "-m", "tfhpc"]
SCRIPT = """#!/bin/bash -l
#SBATCH --output=probe-%j.out
# --- resources ---
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=1G
#SBATCH --gres=gpu:1
# --- end of resources ---
set -euo pipefail
# --- set-up ---
# --- end of set-up ---
srun bash -c 'command -v python; echo "pretend=$TFHPC_PRETEND_GPUS gpus=$CUDA_VISIBLE_DEVICES"'
"""
# Imports first, since an ordinary user may not be able to read root's Python.
AS_ORDINARY_USER = """
import encodings.unicode_escape  # Jinja loads it late, when this user may not read it.
import encodings.idna, os, pathlib, tempfile
from tfhpc import sites
from tfhpc.cluster import Cluster
site = sites.load()
if os.getuid() == 0:
    os.setgroups([]); os.setgid(65534); os.setuid(65534)
cluster = Cluster(pathlib.Path(tempfile.mkdtemp(dir="/tmp")))
cluster.start(site, accounting=True)
try:
    print(cluster.run("srun", "--nodes=2", "--gres=gpu:2", "id", "-u", cwd=cluster.folder).stdout)
    print(cluster.run("sacctmgr", "-nP", "show", "cluster", "format=cluster").stdout)
finally:
    cluster.stop()
"""


@pytest.fixture(autouse=True)
def own_count_of_starts(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def start_sleeper(cluster, folder):
    submit(cluster, folder, "--wrap=echo $$ > pid; exec sleep 600")
    file = folder / "pid"
    return psutil.Process(int(wait_until(lambda: file.exists() and file.read_text(), "the job")))


@pytest.mark.slurm
def test_up_and_down_leave_nothing_behind(tmp_path, monkeypatch, capsys):
    require_slurm()
    with tempfile.TemporaryDirectory() as short:  # sockets need a short path
        monkeypatch.setattr(tempfile, "tempdir", short)
        assert main(["cluster", "up"]) == 0
        try:
            line = capsys.readouterr().out
            cluster = Cluster(Path(line.removeprefix("export SLURM_CONF=")).parent)
            assert main(["cluster", "up"]) == 0
            assert capsys.readouterr().out == line
            assert main(["cluster", "up", "--site", "della"]) == 1
            processes = [*cluster.daemons(), start_sleeper(cluster, tmp_path)]
            orphaning = submit(cluster, tmp_path, "--wrap=setsid sleep 600 & echo $! > stray")
            finish(cluster, tmp_path, orphaning)
            processes.append(psutil.Process(int((tmp_path / "stray").read_text())))
        finally:
            assert main(["cluster", "down"]) == 0
        assert len(processes) == 6
        wait_until(lambda: not any(map(alive, processes)), "the processes to end", 10)
        assert os.listdir(short) == []
        assert main(["cluster", "down"]) == 0


@pytest.mark.slurm
def test_run_passes_on_the_status_and_ignores_another_clusters_settings():
    require_slurm()
    foreign = {"SLURM_CONF": "/no/such.conf", "SBATCH_PARTITION": "theirs", "SLURM_JOB_ID": "9"}
    command = "sbatch --test-only --wrap=true && srun true && exit 7"
    done = subprocess.run(
        [*TFHPC, "cluster", "run", "--", "sh", "-c", command], env=os.environ | foreign
    )
    assert done.returncode == 7


@pytest.mark.slurm
def test_a_killed_run_still_stops_its_cluster(tmp_path):
    require_slurm()
    command = [*TFHPC, "cluster", "run", "--", "sh", "-c", "echo $SLURM_CONF; read _"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        cluster = Cluster(Path(run.stdout.readline()).parent)
        processes = [*cluster.daemons(), start_sleeper(cluster, tmp_path)]
        run.kill()
    wait_until(lambda: not cluster.folder.exists(), "the folder to go")
    wait_until(lambda: not any(map(alive, processes)), "the processes to end", 10)


def with_cgroup_v2():
    """The words that show a command cgroup v2, as current Debian and Ubuntu have it."""
    if Path("/sys/fs/cgroup/cgroup.controllers").exists():
        return []
    as_user = ["--map-current-user", "--keep-caps"] if os.getuid() else []
    mount = 'mount -t cgroup2 -o ro none /sys/fs/cgroup && exec "$@"'
    prefix = ["unshare", *as_user, "--mount", "--cgroup", "sh", "-c", mount, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    return prefix


@pytest.mark.slurm
@pytest.mark.parametrize("prefix", [list, with_cgroup_v2], ids=["this machine", "cgroup v2"])
def test_an_ordinary_user_can_run_one(prefix):
    require_slurm(accounting=True)
    command = [*prefix(), sys.executable, "-c", AS_ORDINARY_USER]
    done = subprocess.run(command, capture_output=True, text=True)
    user = str(os.getuid() or 65534)
    assert done.stdout.split() == [user, user, "practice"], done.stderr


@pytest.mark.slurm
@pytest.mark.parametrize(("kind", "ports"), [("cluster", 3), ("accounting_cluster", 4)])
def test_it_listens_on_loopback_only(request, kind, ports):
    daemons = request.getfixturevalue(kind).daemons()
    sockets = [c for daemon in daemons for c in daemon.net_connections()]
    listening = [c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN]
    assert len(listening) == ports
    assert all(ipaddress.ip_address(address).is_loopback for address in listening)


@pytest.mark.slurm
def test_it_refuses_to_listen_on_a_network(monkeypatch, capsys):
    require_slurm()
    monkeypatch.setattr(socket, "gethostbyname", lambda name: "192.0.2.1")
    monkeypatch.setattr("tfhpc.cluster.config.write", lambda *_: pytest.fail("it went on"))
    assert main(["cluster", "run", "--", "true"]) == 1
    assert "/etc/hosts" in capsys.readouterr().err


@pytest.mark.slurm
@pytest.mark.slurm
def test_a_restart_does_not_repeat_job_numbers():
    require_slurm()
    command = [*TFHPC, "cluster", "run", "--", "srun", "printenv", "SLURM_JOB_ID"]
    assert [int(subprocess.check_output(command)) for _ in range(2)] == [10001, 20001]


@pytest.mark.full
def test_it_runs_on_a_machine_with_no_network(tmp_path):
    require_slurm()
    if not (unshare := private_network()[:-4]):
        pytest.skip("this user may not make a network namespace")
    offline = [*unshare, "sh", "-c", 'PATH=$PATH:/sbin; ip link set lo up && exec "$@"', "sh"]
    job = ["srun", "--nodes=2", "printenv", "SLURMD_NODENAME"]
    command = [*offline, *TFHPC, "cluster", "run", "--", *job]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert sorted(done.stdout.split()) == ["gpu01", "gpu02"], done.stderr


def test_without_slurm_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    assert main(["cluster", "run", "--", "true"]) == 1
    assert "apt-get install slurmctld" in capsys.readouterr().err


@pytest.mark.slurm
def test_only_accounting_needs_the_database_programs(monkeypatch, capsys):
    require_slurm()
    real = host.program
    monkeypatch.setattr(host, "program", lambda name: None if "maria" in name else real(name))
    assert main(["cluster", "run", "--accounting", "--", "true"]) == 1
    assert "apt-get install slurmdbd" in capsys.readouterr().err
    assert main(["cluster", "run", "--", "true"]) == 0


def test_down_removes_no_other_folder(tmp_path):
    assert main(["cluster", "down", "--folder", str(tmp_path)]) == 1
    assert tmp_path.is_dir()


@pytest.mark.slurm
@pytest.mark.parametrize("switch", ["1", "0"])
def test_pretending_can_be_switched_off(cluster, workdir, switch):
    (workdir / "probe").write_text(sites.fill(SCRIPT, sites.load()))
    env = {"TFHPC_PRETEND_GPUS": "0"} if switch == "0" else None
    job = finish(cluster, workdir, submit(cluster, workdir, "probe", env=env))
    assert f"pretend={switch} gpus=0" in job.log


@pytest.mark.slurm
@pytest.mark.parametrize("protected", [True, False])
def test_srun_works_in_a_job_submitted_from_inside_another(cluster, workdir, protected):
    text = sites.fill(SCRIPT, sites.load())
    if not protected:
        text = text.replace("\nunset ", "\n# ").replace("\nexport SLURM_EXPORT_ENV", "\n#")
    (workdir / "probe").write_text(text)
    # As Open OnDemand starts Jupyter.
    jupyter = ["--export=NONE", "--mem-per-cpu=1G", "--gpus=2", "--output=jupyter-%j.out"]
    parent = submit(cluster, workdir, *jupyter, "--wrap=/usr/bin/sbatch --parsable probe")
    job = finish(cluster, workdir, finish(cluster, workdir, parent).log.split()[-1])
    assert (job.returncode == 0) == protected, job.log
    assert (f"{workdir}/.venv/bin/python\npretend=1" in job.log) == protected


@pytest.mark.slurm
def test_an_account_reaches_slurm_as_typed(cluster, workdir):
    account = "a b'c\"d\\e #$(f); --hold"
    (workdir / "probe").write_text(sites.fill(SCRIPT, sites.load(account=account)))
    job = finish(cluster, workdir, submit(cluster, workdir, "probe"))
    recorded = cluster.run("squeue", "-h", "--states=all", "--jobs", job.id, "--format=%a")
    assert recorded.stdout == f"{account}\n"
    assert "COMPLETED" in cluster.run("sacct", "-c", "--jobs", job.id).stdout
