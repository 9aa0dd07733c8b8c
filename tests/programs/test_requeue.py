"""When resumable.sbatch goes back into the queue. A few lines stand in for the program."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from slurm_fixtures import finish, submit, wait_until

pytestmark = pytest.mark.slurm

WAITS = """
import signal, sys, time
for number in (signal.SIGUSR1, signal.SIGTERM):
    signal.signal(number, lambda *_: sys.exit(75))
print("ready")
while True:
    time.sleep(0.1)
"""


def start(cluster, workdir, program, **env):
    (workdir / "slurm/resumable.py").write_text(program)
    return submit(cluster, workdir, "slurm/resumable.sbatch", env=env)


def wait_for_ready(workdir, job_id):
    log = workdir / f"resumable-{job_id}.out"
    wait_until(lambda: log.exists() and "ready" in log.read_text(), "the program")


def test_restarts_are_bounded(cluster, workdir):
    job_id = start(cluster, workdir, "print('ran'); raise SystemExit(75)", MAX_RESTARTS="1")
    job = finish(cluster, workdir, job_id)
    assert job.returncode == 75
    assert job.log.count("ran\n") == 2 and "which is the limit" in job.log


def test_a_crash_is_not_requeued(cluster, workdir):
    job = finish(cluster, workdir, start(cluster, workdir, "raise SystemExit(3)"))
    assert job.returncode == 3 and "Requeueing" not in job.log


def test_success_survives_a_failing_logout_script(cluster, workdir):
    (workdir / ".bash_logout").write_text("false\n")  # as Debian's does, with no console
    assert finish(cluster, workdir, start(cluster, workdir, "", HOME=str(workdir))).returncode == 0


def test_a_cancelled_job_stays_cancelled(cluster, workdir):
    job_id = start(cluster, workdir, WAITS)
    wait_for_ready(workdir, job_id)
    cluster.run("scancel", job_id)
    assert "does not requeue itself" in finish(cluster, workdir, job_id).log


def test_sigterm_to_a_running_job_requeues_it(cluster, workdir):
    job_id = start(cluster, workdir, WAITS)
    wait_for_ready(workdir, job_id)
    cluster.run("scancel", "--batch", "--signal=TERM", job_id)
    wait_until(lambda: "Restarts=1" in cluster.run("scontrol", "show", "job", job_id).stdout, "it")
    cluster.run("scancel", job_id)


def test_plain_bash_leaves_the_surrounding_job_alone(cluster, workdir):
    (workdir / "slurm/resumable.py").write_text(WAITS)
    session = submit(cluster, workdir, "--requeue", "--wrap", "sleep 300")
    env = cluster.env | {"SLURM_JOB_ID": session}
    command = ["bash", "slurm/resumable.sbatch"]
    with subprocess.Popen(command, cwd=workdir, env=env, stdout=subprocess.PIPE) as script:
        assert script.stdout.readline() == b"ready\n"
        script.send_signal(signal.SIGTERM)
        assert b"equeue" not in script.stdout.read()
    assert script.returncode == 75
    assert "Restarts=0" in cluster.run("scontrol", "show", "job", session).stdout
    cluster.run("scancel", session)


@pytest.mark.parametrize(("ending", "status"), [("exit 0", 0), ("kill -TERM $$", 75)])
def test_a_signal_that_comes_as_the_program_ends_does_not_hide_how_it_ended(
    workdir, ending, status
):
    """The program ignores the warning, as one that has finished does."""
    (workdir / "ends.sh").write_text(f"trap '' USR1; sleep 0.1; kill -USR1 $PPID; {ending}")
    command = ["bash", "-c", "source slurm/slurmfit/launch.sh sh ends.sh"]
    with ThreadPoolExecutor(10) as pool:
        trials = list(
            pool.map(lambda _: subprocess.run(command, cwd=workdir, capture_output=True), range(50))
        )
    assert {trial.returncode for trial in trials if b"Signal received" in trial.stdout} == {status}


FINISHES = """
import slurmfit, time
out = slurmfit.claim(None, "plain")
print("training")
(out / "result.json").touch()
print("ready")
time.sleep(300)
"""


def test_a_finished_program_that_the_warning_kills_is_not_trained_again(cluster, workdir):
    job_id = start(cluster, workdir, FINISHES)
    wait_for_ready(workdir, job_id)
    cluster.run("scancel", "--batch", "--signal=USR1", job_id)
    job = finish(cluster, workdir, job_id)
    assert job.returncode == 0 and job.log.count("training") == 1 and "already finished" in job.log
    assert os.listdir(workdir / "runs") == [f"plain-{job_id}"]
