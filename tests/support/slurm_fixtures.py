"""Fixtures that run job scripts: on a practice cluster where Slurm is installed, else in bash."""

import os
import subprocess
import time
from dataclasses import dataclass

import pytest

from tfhpc import scheduler, sites
from tfhpc.cluster import obstacle, running
from tfhpc.lesson.copies import trial_copy


@dataclass(frozen=True)
class Job:
    returncode: int
    log: str
    id: str | None  # None under plain bash


def pytest_itemcollected(item):
    """Whatever uses a cluster is also run on the newer Slurm, which goes by this mark."""
    if {"cluster", "accounting_cluster", "run_job"} & set(getattr(item, "fixturenames", ())):
        item.add_marker("slurm")


def require_slurm(accounting=False):
    if reason := obstacle(accounting):
        pytest.skip(f"no practice cluster: {reason}")


def wait_until(condition, what, seconds=300):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return value


def submit(cluster, folder, *arguments, env=None):
    """Runs sbatch in `folder` and returns the job's number."""
    submitted = cluster.run("sbatch", "--parsable", *arguments, cwd=folder, env=env)
    assert submitted.returncode == 0, submitted.stderr
    return submitted.stdout.strip()


def finish(cluster, folder, job_id, seconds=600):
    """Waits for a job, through requeues and for all of an array, and returns it with its logs."""
    assert job_id[:1].isdigit(), f"not a job's number: {job_id}"

    def tasks():
        jobs = scheduler.listed(f"--jobs={job_id}", env=cluster.env)
        return not any(job.state in scheduler.UNFINISHED for job in jobs) and jobs

    jobs = wait_until(tasks, f"job {job_id}", seconds)
    codes = [0 if job.state == "COMPLETED" else job.exit_code or 1 for job in jobs]
    logs = sorted([*folder.glob(f"*-{job_id}.out"), *folder.glob(f"*-{job_id}_*.out")])
    return Job(max(codes), "".join(log.read_text() for log in logs), job_id)


def in_database(cluster, job_id):
    """Waits until sacct says of a finished job what squeue does, which can take seconds."""
    ended = {(job.id, job.state) for job in scheduler.listed(f"--jobs={job_id}", env=cluster.env)}

    def tasks():
        jobs = scheduler.accounted(f"--jobs={job_id}", env=cluster.env)
        return {(job.id, job.state) for job in jobs if job.folder} == ended and jobs

    return wait_until(tasks, f"job {job_id} to reach the database")


@pytest.fixture(scope="session")
def accounting_cluster():
    """A second cluster, with the database that sacct reads."""
    require_slurm(accounting=True)
    with running(accounting=True) as practice:
        yield practice


@pytest.fixture(scope="session")
def cluster():
    require_slurm()
    with running() as practice:
        yield practice


@pytest.fixture
def workdir(tmp_path):
    """The top of a copy, with a space in its name."""
    return trial_copy(tmp_path / "my workbook", sites.load())


@pytest.fixture
def run_job(request, workdir):
    """run_job("train", "--epochs", "1", sbatch=["--gres=gpu:2"], env={"NAME": "value"})"""

    def run(script_name, *args, sbatch=(), env=None):
        command = [f"slurm/{script_name.removesuffix('.sbatch')}.sbatch", *map(str, args)]
        if obstacle() is None:
            practice = request.getfixturevalue("cluster")
            return finish(practice, workdir, submit(practice, workdir, *sbatch, *command, env=env))
        done = subprocess.run(
            ["bash", *command],
            cwd=workdir,
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return Job(done.returncode, done.stdout, None)

    return run
