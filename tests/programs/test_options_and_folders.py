"""The plumbing in slurm/training/job.py, and the exercise check that imitates sbatch."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from slurm_fixtures import submit
from tfhpc import hardware, lesson
from tfhpc.checks.first_job import Request, read_request
from tfhpc.errors import UserError
from training import job


@pytest.mark.parametrize(
    ("value", "count"),
    [("", 0), ("-1", 0), ("NoDevFiles", 0), ("0", 1), ("2,3", 2), ("GPU-8f6c,MIG-11d2", 2)],
)
def test_granted_gpus(monkeypatch, value, count):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    monkeypatch.delenv("TFHPC_PRETEND_GPUS", raising=False)
    assert (len(hardware.granted_gpus()), hardware.pretend_gpus()) == (count, 0)
    monkeypatch.setenv("TFHPC_PRETEND_GPUS", "1")
    assert hardware.pretend_gpus() == count


def test_runs_in_one_job_get_folders_of_their_own(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: job.output_folder(None, "fit").name, range(8)))
    assert folders == {"fit-7", *(f"fit-7-{number}" for number in range(2, 9))}


def test_a_requeued_job_finds_its_unfinished_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.delenv("SLURM_RESTART_COUNT", raising=False)
    (job.new_folder("fit", resumes=True) / "result.json").touch()  # an older job of that number
    unfinished = job.new_folder("fit", resumes=True)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert job.new_folder("fit", resumes=True) == unfinished != job.new_folder("fit")


def test_a_folder_is_refused_while_in_use_but_not_after_a_kill(tmp_path):
    hold = f"job.output_folder(pathlib.Path({str(tmp_path)!r}), ''); input('>')"
    command = [sys.executable, "-B", "-c", f"import pathlib; from training import job; {hold}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=lesson.ROOT / "slurm", **pipes) as other:
        assert other.stdout.read(1) == b">"
        with pytest.raises(UserError, match="Another job"):
            job.output_folder(tmp_path, "fit")
        other.kill()
    assert job.output_folder(tmp_path, "fit") == tmp_path


@pytest.mark.parametrize("name", ["result.json", "model.keras"])
def test_a_finished_run_is_never_overwritten(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(UserError, match="already holds a run"):
        job.output_folder(tmp_path, "fit")


@pytest.mark.parametrize("option", ["--epochs=0", "--epochs=2.5", "--seed=-1", "--seed=9999999999"])
def test_bad_numbers_are_refused(option, capsys):
    with pytest.raises(SystemExit):
        job.parser("").parse_args([option])
    assert "needs a whole number" in capsys.readouterr().err


@pytest.mark.slurm
@pytest.mark.parametrize(
    "lines",
    [
        "#SBATCH --mem=16\n#SBATCH --time=6:00\nexport A=1\n#SBATCH --gres=gpu:1",
        "#SBATCH --mem=16gb -t 0-6 --gres=gpu\n\n# a comment\n#SBATCH --time=0-0:07",
        "#SBATCH --mem 16000 # MB\n#SBATCH -t 06:00:30 --gres=gpu:a100:2",
        "#SBATCH --mem=2G --time=90\n # SBATCH --gres=gpu:1\n  #SBATCH --gres=gpu:1",
    ],
)
def test_the_exercise_reads_a_script_as_sbatch_does(cluster, tmp_path, lines):
    script = f"#!/bin/bash\n{lines}\ntrue\n"
    (tmp_path / "mine.sbatch").write_text(script)
    number = submit(cluster, tmp_path, "--hold", "mine.sbatch")
    shown = cluster.run("squeue", "-h", "-j", number, "-o", "%m %l %b").stdout.split()
    cluster.run("scancel", number)
    memory, time, gres = shown[0], shown[1].split(":"), shown[2]
    gpus = 0 if "gpu" not in gres else int(gres[-1]) if gres[-1].isdigit() else 1
    megabytes = int(memory[:-1]) * {"M": 1, "G": 1024}[memory[-1]]
    minutes = int(time[-2]) + 60 * int(time[0]) * (len(time) == 3)
    assert read_request(script) == Request(gpus, megabytes, minutes)
