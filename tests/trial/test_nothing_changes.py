"""A trial must never damage real work. `project.run` compares all the files before and after."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from slurm_fixtures import submit, wait_until
from tfhpc import scheduler
from trial_support import TRY, snapshot


def test_the_job_sees_its_own_writes_everywhere_and_none_is_kept(project):
    scratch = project.top / "scratch"
    (scratch / "old").mkdir(parents=True)
    (scratch / "old/model.keras").write_text("last week")
    project.write("real.log", "the real log")
    project.write("result", "old\n")
    (project.folder / "link").symlink_to(scratch)
    in_memory = Path(f"/dev/shm/trial-{os.getpid()}")
    project.script(
        "#SBATCH --output=real.log --error=real.log",
        "set -e",
        "echo new >>result",
        "echo linked >link/old/model.keras",
        f"cat {scratch}/old/model.keras result",
        f"rm -r {scratch}/old",
        f"mkdir {scratch}/old ~/.keras",
        f"echo cached >~/.keras/cache; echo staged >{in_memory}",
        f'cat ~/.keras/cache {in_memory}; echo "$@"',
    )
    verdict = project.verdict("--", "--epochs", "two words")
    assert (verdict["verdict"], verdict["status"]) == ("ready", 0)
    assert verdict["output"] == "linked\nold\nnew\ncached\nstaged\n--epochs two words\n"
    assert not in_memory.exists()
    assert [one["option"] for one in verdict["request"]][1] == "--time=00:05:00"


def test_steps_on_other_nodes_are_confined_and_share_their_files(project):
    project.write("task.sh", 'cat setting; echo "$SLURMD_NODENAME" >"from-$SLURM_PROCID"')
    project.script(
        "#SBATCH --nodes=2 --ntasks-per-node=1",
        "set -e",
        "echo shared >setting",
        f"{shutil.which('srun')} -l -n 2 -o 'step-%t.log' bash task.sh",
        "cat from-0 from-1 step-1.log",
        "rm setting",
        "srun test ! -e setting",
    )
    verdict = project.verdict()
    assert verdict["verdict"] == "ready"
    assert verdict["output"].split() == ["gpu01", "gpu02", "shared"]


def test_real_jobs_and_processes_are_left_alone(project, cluster):
    real = submit(cluster, project.top.parent, "--hold", "--wrap=true")
    before = {job.id for job in scheduler.listed(env=cluster.env)}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        project.script(
            f"scancel {real}",
            f"{shutil.which('scontrol')} release {real}",
            'scontrol requeue "$SLURM_JOB_ID"',
            "sbatch job.sbatch",
            f"kill {bystander.pid}",
            f"squeue --noheader --jobs={real} --format=%T",
        )
        verdict = project.verdict()
        assert bystander.poll() is None
    jobs = {job.id: job for job in scheduler.listed(env=cluster.env)}
    cluster.run("scancel", real)
    assert jobs.keys() - before == {verdict["job"]}
    assert jobs[real].reason == "JobHeldUser"
    assert verdict["output"].endswith("PENDING\n")
    skipped = "The trial did not run: scancel, scontrol release, scontrol requeue, sbatch."
    assert skipped in verdict["notes"]


def test_a_client_of_slurm_that_has_no_stand_in_cannot_submit(project):
    shutil.copy(shutil.which("sbatch"), project.folder / "submit")
    project.script("./submit --wrap='touch escaped'")
    verdict = project.verdict()
    assert verdict["verdict"] == "failed"
    assert "Submitted" not in verdict["output"]


@pytest.mark.parametrize("command", ["srun --task-prolog=./prolog true", "sbcast prolog copy"])
def test_what_cannot_be_confined_is_not_run(project, command):
    project.write("prolog", "#!/bin/sh\ntouch escaped").chmod(0o755)
    project.script(command)
    verdict = project.verdict()
    assert (verdict["verdict"], verdict["status"]) == ("undecided", 2)
    assert verdict["summary"].startswith("A trial cannot")


def test_ctrl_c_cancels_the_trial(project, cluster, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    project.script("touch begun", "echo begun", "sleep 200")
    before = snapshot(project.top)
    environment = project.environment | {"TMPDIR": str(temporary)}
    with subprocess.Popen(
        [*TRY, "job.sbatch"], cwd=project.folder, env=environment, stderr=subprocess.PIPE, text=True
    ) as command:
        job = command.stderr.readline().split("as job ")[1].split(",")[0]
        log = next(tmp_path.glob("cache/tfhpc/trials/*/trial.log"))
        wait_until(lambda: "begun" in log.read_text(), "the script")
        assert list(temporary.iterdir())
        command.send_signal(signal.SIGINT)
        assert command.wait() == 130
    wait_until(lambda: scheduler.look_up(job, cluster.env)[0].state == "CANCELLED", "the end")
    wait_until(lambda: not list(temporary.iterdir()), "the layers to be deleted", seconds=30)
    assert snapshot(project.top) == before
