"""resumable.sbatch when a job with a better claim takes its node, under PreemptMode=REQUEUE."""

import json
import re

import pytest

from slurm_fixtures import finish, require_slurm, submit, wait_until
from small_data import write_small_data
from tfhpc.cluster import running
from tfhpc.cluster.host import slurm_version

pytestmark = pytest.mark.slurm

# Ends well in its second run.
STAND_IN = """
import os, signal, time
warned = []
for number in (signal.SIGTERM, signal.SIGUSR1):
    signal.signal(number, lambda *_: warned.append(1))
print("ready")
while "SLURM_RESTART_COUNT" not in os.environ:
    time.sleep(0.1)
    if warned:
        print("saved", flush=True)
        os._exit(75)
"""


@pytest.fixture
def grace():
    return 0


@pytest.fixture
def preempting(grace):
    """With no grace time a job gets SIGTERM. With one, its own --signal comes first."""
    require_slurm()
    settings = [
        "PreemptType=preempt/partition_prio",
        "PreemptMode=REQUEUE",
        "KillWait=30",  # Slurm's default
        f"PartitionName=spare Nodes=ALL GraceTime={grace}",
        "PartitionName=urgent Nodes=ALL PriorityTier=9",
    ]
    if grace:
        key = "SlurmctldParameters=preempt_" if slurm_version() < (23, 2) else "PreemptParameters="
        settings.append(f"{key}send_user_signal")
    with running(settings=settings) as cluster:
        yield cluster


def preempt(cluster, workdir, job_id):
    """Takes every GPU for a moment, and returns the job once it has run again to its end."""
    urgent = submit(cluster, workdir, "--partition=urgent", "-N2", "--gres=gpu:2", "--wrap=true")
    assert finish(cluster, workdir, urgent).returncode == 0
    job = finish(cluster, workdir, job_id)
    assert job.returncode == 0, job.log
    return job


def wait_for(pattern, workdir, job_id):
    log = workdir / f"resumable-{job_id}.out"
    wait_until(lambda: log.exists() and re.search(pattern, log.read_text()), pattern)


@pytest.mark.parametrize("grace", [0, pytest.param(300, marks=pytest.mark.full)])
def test_the_program_is_warned_and_the_job_comes_back(preempting, workdir, grace):
    (workdir / "slurm/resumable.py").write_text(STAND_IN)
    job_id = submit(preempting, workdir, "--partition=spare", "slurm/resumable.sbatch")
    wait_for("ready", workdir, job_id)
    log = preempt(preempting, workdir, job_id).log
    runs = re.findall("^(ready|saved)$", log, re.MULTILINE)
    # Slurm 24.11 remembers the grace time, and requeues the job once more after its good end.
    assert runs == ["ready", "saved", "ready"] or (grace and runs[1:] == ["saved", *["ready"] * 2])
    assert ("DUE TO PREEMPTION" in log) == (not grace), log


@pytest.mark.full
@pytest.mark.tensorflow
def test_preempted_training_ends_with_the_weights_of_an_unbroken_run(preempting, workdir):
    settings = ["--data", write_small_data(workdir / "small.npz", 1500), "--batch-size", "4"]
    command = ["slurm/resumable.sbatch", *settings, "--epochs", "8", "--patience", "8", "--out"]
    job_id = submit(preempting, workdir, *command, "preempted")
    wait_for("val_loss", workdir, job_id)
    log = preempt(preempting, workdir, job_id).log
    assert "DUE TO PREEMPTION" in log and re.search("Saved after.*Resuming after", log, re.DOTALL)

    unbroken = finish(preempting, workdir, submit(preempting, workdir, *command, "unbroken"))
    assert unbroken.returncode == 0, unbroken.log
    ours, theirs = (
        json.loads((workdir / out / "result.json").read_text()) for out in ("preempted", "unbroken")
    )
    for key in ("last_weights", "test_accuracy", "epochs"):
        assert ours[key] == theirs[key]
