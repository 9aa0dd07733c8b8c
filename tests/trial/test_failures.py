"""Mistakes that need no Keras. Each must be named with its file and line."""

import pytest

from trial_support import cause

PROGRAM = """\
import json


def save(result):
    json.dumps(result)


save({1, 2})
"""


@pytest.mark.parametrize(
    "lines",
    [
        ["python train.py", "echo done"],
        ["python train.py 2>&1 | tee log"],
        ["python train.py &", "wait"],
        ["unset PYTHONPATH", "srun python train.py || echo failed"],
        ["PYTHONPATH=. python train.py >/dev/null 2>&1", "true"],
    ],
    ids=lambda lines: lines[0],
)
def test_a_crash_is_named_even_if_the_script_ends_well(project, lines):
    project.write("train.py", PROGRAM)
    project.script(*lines)
    verdict = project.verdict()
    assert cause(verdict) == ("crash", "train.py", 5)
    assert "not JSON serializable" in verdict["cause"]["message"]
    assert not verdict["also"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('cp "$(echo absent)" there', "cannot stat"),
        ('tar xf "$(echo absent)" | cat', "Cannot open"),
        ('"$(echo pyhton)" -V', "command not found"),
        ('[ -d "$(echo absent)" ] || { echo "No data."; exit 3; }', "No data."),
    ],
)
def test_a_line_of_the_script_that_fails_is_named(project, line, words):
    project.script("#SBATCH --time=5", "mkdir . # This is harmless.", line, "echo done")
    verdict = project.verdict()
    assert cause(verdict) == ("command", "job.sbatch", 4)
    assert words in verdict["cause"]["message"]


@pytest.mark.parametrize(
    ("program", "kind"),
    [
        ("try:\n    open('absent')\nexcept Exception as error:\n    print(error)", "caught"),
        ("import threading\nthreading.Thread(target=lambda: 1 / 0).start()", "crash"),
        ("import sys\nsys.exit('No data.')", "crash"),
        ("for step in range(3):\n    print('Loss:', float('nan'))", "nan-loss"),
    ],
    ids=["printed", "thread", "exit", "own loop"],
)
def test_other_ways_in_which_a_program_fails_quietly(project, program, kind):
    project.write("train.py", program)
    project.script("python train.py || true")
    assert cause(project.verdict()) == (kind, "train.py", 2)


def test_an_unknown_option_is_a_fault_of_the_script(project):
    project.write("train.py", "import argparse\nargparse.ArgumentParser().parse_args()\n")
    project.script('python train.py "$(echo --epoch)"')
    verdict = project.verdict()
    assert cause(verdict) == ("crash", "job.sbatch", 2)
    assert "unrecognized arguments: --epoch" in verdict["cause"]["message"]


def test_a_fault_in_a_script_that_the_job_calls(project):
    project.write("run.sh", "echo Starting\npyhton -V\necho Done\n")
    project.script("bash run.sh")
    assert cause(project.verdict()) == ("command", "run.sh", 2)


def test_a_program_that_the_script_does_not_wait_for(project):
    project.write("train.py", "import time\ntime.sleep(100)\n")
    project.script("python train.py &  # tfhpc: ignore=no-wait", "echo Started")
    assert cause(project.verdict()) == ("abandoned", "job.sbatch", 2)


def test_a_segmentation_fault_has_its_line(project):
    project.write("train.py", "import ctypes\n\nctypes.string_at(0)\n")
    project.script("python train.py")
    verdict = project.verdict()
    assert cause(verdict) == ("command", "train.py", 3)
    assert "SIGSEGV" in verdict["cause"]["message"]


def test_failures_that_a_script_expects_are_no_fault(project):
    lines = [
        "import subprocess, sys",
        "subprocess.run(['python', '-c', '1 / 0'])",
        "try: sys.exit(2)",
        "except SystemExit: pass",
        "try: open('checkpoint')",
        "except FileNotFoundError: print('Starting afresh.')",
    ]
    project.write("ask.py", "\n".join(lines))
    project.script(
        "set -euo pipefail",
        "python -c 'import absent' 2>/dev/null || echo without",
        "python ask.py",
        "if grep -q absent job.sbatch | cat; then echo found; fi",
        "mkdir new; cd $_",
        "[[ $PWD == */new ]]",
    )
    assert project.verdict()["verdict"] == "ready"


def test_a_hang_has_its_line_and_work_that_goes_on_is_unfinished(project):
    project.write("train.py", "import queue\n\nqueue.Queue().get()\n")
    project.script("python train.py")
    assert cause(project.verdict("--minutes", "0.2")) == ("hang", "train.py", 3)

    project.write("train.py", "while True: open('/dev/zero', 'rb').read(2**20)\n")
    verdict = project.verdict("--minutes", "0.1")
    assert (verdict["verdict"], verdict["status"]) == ("unfinished", 0)
    assert "end was not reached. It was at train.py, line 1." in verdict["summary"]


def test_memory_near_the_limit(project):
    project.write("train.py", "data = b'x' * 360 * 2**20\n")
    project.script("#SBATCH --mem=400M", "python train.py")
    verdict = project.verdict()
    assert cause(verdict) == ("memory", "job.sbatch", 2)
    assert "--mem=600M" in verdict["cause"]["advice"]


def test_a_node_with_no_work(project):
    project.script("#SBATCH --nodes=2", "srun --nodes=1 --ntasks=1 true")
    assert cause(project.verdict()) == ("idle-node", "job.sbatch", 2)


def test_an_array_runs_its_last_task_with_the_real_bounds(project):
    project.write("train.py", "import sys\nprint([0.1, 0.01, 0.001][int(sys.argv[1])])\n")
    project.script(
        "#SBATCH --array=1-3",
        "echo $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT from $SLURM_ARRAY_TASK_MIN",
        "python train.py $SLURM_ARRAY_TASK_ID",
    )
    verdict = project.verdict()
    assert cause(verdict) == ("crash", "train.py", 2)
    assert verdict["output"].startswith("3 of 3 from 1\n")


def test_what_lint_finds_is_not_submitted(project):
    project.script("#SBATCH --time=2h", "true")
    verdict = project.verdict()
    assert cause(verdict) == ("lint", "job.sbatch", 2)
    assert verdict["job"] is None


def test_the_report_for_a_terminal(project):
    project.write("train.py", PROGRAM)
    project.script("python train.py")
    report = project.run().stdout
    assert "The cause is in train.py, line 5:\n    json.dumps(result)\n  TypeError" in report
    assert "See also job.sbatch, line 2: python train.py" in report


@pytest.mark.parametrize(("partition", "used"), [("debug", "debug"), ("absent", "gpu")])
def test_the_profile_names_the_test_partition(project, partition, used):
    project.write("site.toml", f'format = 2\ntest_partition = "{partition}"\n')
    project.script("echo $SLURM_JOB_PARTITION")
    assert project.verdict("--site", "site.toml")["output"] == f"{used}\n"
