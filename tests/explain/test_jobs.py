"""`tfhpc explain JOBID`, on a real Slurm."""

import json
import re
import sys
from pathlib import Path

import pytest

from slurm_fixtures import finish, in_database, submit, wait_until
from tfhpc import cli, scheduler
from tfhpc.explain import cases

pytestmark = pytest.mark.slurm


@pytest.fixture
def start(accounting_cluster, tmp_path):
    def start(commands, *options, wait=True):
        script = tmp_path / "my job.sbatch"
        script.write_text(f"#!/bin/bash\n{commands}\n")
        job_id = submit(accounting_cluster, tmp_path, "--time=5", *options, str(script))
        if wait:
            finish(accounting_cluster, tmp_path, job_id)
        return job_id

    return start


@pytest.fixture
def explain(accounting_cluster, monkeypatch, capsys):
    for name, value in accounting_cluster.env.items():
        monkeypatch.setenv(name, value)

    def explain(*arguments):
        assert cli.main(["explain", *arguments]) == 0
        text = capsys.readouterr().out
        return json.loads(text)["results"] if "--json" in arguments else text

    return explain


def test_a_job_over_its_memory_gets_slurms_figures_and_its_own_script(
    start, explain, accounting_cluster, tmp_path
):
    program = "import time; x = b'x' * 300_000_000; time.sleep(200)"
    job_id = start(f'{sys.executable} -c "{program}"', "--mem=100M")
    in_database(accounting_cluster, job_id)
    wait_until(lambda: "at its peak" in explain(job_id), "the peak to reach the database")
    text = explain(job_id)
    assert text.startswith(f"Job {job_id} (my job.sbatch): FAILED, exit code ")
    assert "MB at its peak, of 100 MB asked for" in text
    assert f"Log:    {tmp_path}/slurm-{job_id}.out" in text
    assert "The job ran out of main memory" in text
    assert re.search(f"sbatch --mem=[2-7]00M '{tmp_path}/my job.sbatch'", text)


def test_the_tasks_of_an_array_are_grouped_by_how_they_ended(start, explain):
    job_id = start(
        """case $SLURM_ARRAY_TASK_ID in
            1 | 3) pyhton train.py ;;
            2) exit 7 ;;
            4) cat labels.csv; echo Done ;;
        esac""",
        *("--array=0-5", "--error=errors-%A_%a.txt"),
    )
    results = explain("--json", job_id)
    assert [
        (one["job"]["id"], one["job"]["alike"], one["verdict"], (one["cause"] or {}).get("id"))
        for one in results
    ] == [
        (f"{job_id}_1", [f"{job_id}_3"], "failed", "command-not-found"),
        (f"{job_id}_2", [], "failed", None),
        (f"{job_id}_4", [], "failed", "file-not-found"),
        (f"{job_id}_0", [f"{job_id}_5"], "succeeded", None),
    ]
    assert Path(results[0]["log"]).name == f"errors-{job_id}_1.txt"
    assert "FAILED 7:0" in results[1]["request"]
    assert "my job.sbatch, in outline:\n> 1: #!/bin/bash\n" in results[1]["request"]
    assert "Slurm sees only how the script's last command ended" in explain(f"{job_id}_4")


def test_a_mistyped_program_is_told_from_a_wrong_folder(start, explain, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/fit.py").touch()
    mistyped = explain(start(f"{sys.executable} code/fti.py"))
    assert "but there is code/fit.py" in " ".join(mistyped.split())
    assert "The job ran in another folder" in explain(start(f"{sys.executable} fit.py"))


def test_sacct_s_9_is_read_as_a_kill_and_a_program_s_own_9_is_not(
    start, explain, accounting_cluster
):
    assert explain("--json", start("exit 9"))[0]["cause"]["id"] is None
    job_id = start("exit 137")
    in_database(accounting_cluster, job_id)
    [job] = scheduler.accounted(f"--jobs={job_id}", env=accounting_cluster.env)
    assert cases._of_task(job).found.first.name == "killed"


def test_a_job_with_no_log(start, explain, tmp_path):
    (tmp_path / "logs").touch()
    text = explain(start("true", "--output=logs/%j.out"))
    assert "The job left no log" in text
    assert "Log:    none at" in text


def test_a_job_that_is_killed_in_silence_is_not_said_to_have_no_log(start, explain):
    assert explain("--json", start("kill -9 $$"))[0]["cause"]["id"] == "killed"


def test_jobs_that_have_not_ended(start, explain, accounting_cluster, tmp_path):
    held = start("true", "--hold", wait=False)
    running = start("echo Training complete; sleep 300", wait=False)
    log = tmp_path / f"slurm-{running}.out"
    wait_until(lambda: log.exists() and log.read_text(), "the job to start")
    verdicts = [one["verdict"] for one in explain("--json", held, running)]
    text = explain(running)
    accounting_cluster.run("scancel", held, running)
    assert verdicts == ["waiting", "running"]
    assert "It is still running" in text
    finish(accounting_cluster, tmp_path, running)
    assert explain("--json", running)[0]["cause"]["id"] == "cancelled"


def test_an_unknown_number_gets_one_message(explain, capsys):
    assert cli.main(["explain", "987654"]) == 1
    assert "Slurm knows no job 987654" in capsys.readouterr().err
