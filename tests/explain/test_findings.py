"""`tfhpc explain` tests the usual cause, on scripts that really ran and failed."""

import json
import os
import subprocess
import venv
import zipfile

import pytest

from tfhpc import cli, scheduler
from tfhpc.explain.cases import Case, of_log
from tfhpc.explain.report import as_data

ACTIVATE = "source env/bin/activate"
UNREAD = "OSError: SavedModel file does not exist at: {}/{{saved_model.pbtxt|saved_model.pb}}"
NO_ZIP = "ValueError: File not found: filepath={}. Please ensure the file is an accessible `.keras` zip file."  # noqa: E501


@pytest.fixture
def cause(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def cause(*arguments):
        assert cli.main(["explain", "--json", "job.out", *arguments]) == 0
        return json.loads(capsys.readouterr().out)["results"][0]["cause"]

    return cause


@pytest.fixture
def run(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)

    def run(commands, program=""):
        (tmp_path / "fit.py").write_text(program)
        (tmp_path / "job.sh").write_text(f"#!/bin/bash\n#SBATCH -t 5\n{commands}\n")
        subprocess.run("bash job.sh > job.out 2>&1", shell=True, cwd=tmp_path)

    return run


OPTIONS = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--out", required=True)
parser.parse_args()
"""


@pytest.mark.parametrize(
    ("commands", "program", "found"),
    [
        (f"{ACTIVATE}\npython fti.py", "", "there is fit.py"),
        (f"{ACTIVATE}\npython fit.py", "open('job.hs')", "there is job.sh"),
        (f"{ACTIVATE}\npython fit.py", "import keras", "not installed for"),
        ("source evn/bin/activate\npython3 -S fit.py", "import keras", "env/bin/activate"),
        (f"{ACTIVATE}\npython fit.py \\ \n --out=a/b", OPTIONS, "Line 4 of the script: Nothing"),
        (f"{ACTIVATE}\npython fit.py --out a --ouy b", OPTIONS, "no option --ouy"),
    ],
)
def test_the_script_and_the_files_settle_the_cause(run, cause, commands, program, found):
    run(commands, program)
    settled = cause("--script=job.sh")
    assert settled["certain"] and found in settled["found"]


def test_with_the_log_alone_it_stays_the_usual_cause(run, cause):
    run(f"{ACTIVATE}\npython fit.py", "import keras")
    guess = cause()
    assert guess["headline"].startswith("The usual cause: ")
    assert not guess["certain"] and "sys.executable" in guess["check"]


def test_a_script_that_was_edited_since_is_not_taken_as_evidence(run, cause, tmp_path):
    run(f"{ACTIVATE}\npython fit.py", "import keras")
    os.utime(tmp_path / "job.out", (1, 1))
    assert not cause("--script=job.sh")["certain"]


def test_a_fault_that_the_log_does_not_name_is_not_blamed(run, cause):
    run(f"{ACTIVATE}\npython fit.py", "__import__('first')\nimport second")
    assert not cause("--script=job.sh")["certain"]


def test_a_file_that_is_there_rules_out_a_wrong_name(run, cause, tmp_path):
    run(f"{ACTIVATE}\npython fit.py", "open('labels.csv')")
    (tmp_path / "labels.csv").touch()
    found = cause("--script=job.sh")
    assert not found["certain"] and "is there now" in found["found"]


def test_a_keras_file_is_absent_or_cut_short_or_of_another_version(cause, tmp_path):
    model, log = tmp_path / "model.keras", tmp_path / "job.out"
    log.write_text(NO_ZIP.format(model))
    assert "There is no" in cause()["found"]
    model.write_bytes(b"PK\x03\x04")
    assert cause()["headline"] == "A saved file is incomplete"
    model.write_bytes(b"\x89HDF\r\n")
    assert cause()["headline"] == "The file was saved by another version"
    with zipfile.ZipFile(model, "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "3.4.1"}')
    log.write_text(UNREAD.format(model))
    assert cause()["certain"] and "Keras 3.4.1 saved it" in cause()["found"]


@pytest.mark.parametrize(("peak", "certain"), [(990, True), (200, False)])
def test_a_kill_is_put_down_to_memory_only_if_the_job_was_near_its_limit(tmp_path, peak, certain):
    (tmp_path / "job.out").write_text("slurm_script: line 4: 71 Killed   python fit.py")
    figures = {"memory_asked": 1000 * 2**20, "memory_peak": peak * 2**20}
    job = scheduler.Job("7", "ada", "fit", "FAILED", **figures)
    found = as_data(Case(of_log(tmp_path / "job.out").found, job=job))["cause"]
    assert found["certain"] == certain == ("main memory" in found["headline"])
    assert "--mem=2G " in found["bash"]
