"""slurm/scaling.sbatch, and the arithmetic of its recommendation."""

import json
import re

import pytest

from distributed_support import python, result
from slurmfit import Refused
from tfhpc.errors import UserError

# Made-up speeds whose medians give speed-ups of 1, 1.8 and 2.4.
TIMINGS = [
    {"gpus": 1, "images_per_second": [100, 90, 140]},
    {"gpus": 2, "images_per_second": [180, 180, 180]},
    {"gpus": 4, "images_per_second": [240, 240, 240]},
]


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    import scaling_report

    def run(*options, record=None):
        record = record or {"format": 1, "device": "GPU", "timings": TIMINGS}
        (tmp_path / "result.json").write_text(json.dumps(record))
        monkeypatch.setattr("sys.argv", ["scaling_report.py", str(tmp_path), *options])
        scaling_report.main()
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("options", "gpus", "reason"),
    [
        ([], 2, "4: efficiency is below 70%"),
        (["--min-efficiency", "50%"], 4, "assumes an empty queue"),
        (["--hours", "1", "--wait", "1=0", "2=60", "4=60"], 1, "2: 0.56 h later"),
        (["--min-efficiency", "0", "--wait", "1=0,2=60"], 2, "Add --wait 4=MINUTES"),
    ],
)
def test_the_recommendation_counts_efficiency_and_the_queue(report, options, gpus, reason):
    printed = report(*options)
    assert f": {gpus} GPU(s)." in printed and reason in printed


def test_the_table_follows_from_the_medians(report):
    printed = report("--hours", "9", "--wait", "1=6", "2=30")
    rows = [line.replace("|", " ").split() for line in printed.splitlines()]
    assert rows[3] == ["1", "100", "50%", "1.00", "100%", "0.10", "9.00", "9.10", "9.00"]
    assert rows[4] == ["2", "180", "0%", "1.80", "90%", "0.50", "5.00", "5.50", "10.00"]


@pytest.mark.parametrize(
    "options",
    [["--wait", "30"], ["--wait", "2=1h"], ["--hours", "nan"], ["--min-efficiency", "0.7"]],
)
def test_mistyped_options_are_refused(report, options, capsys):
    with pytest.raises(SystemExit):
        report(*options)
    assert f"argument {options[0]}: needs" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("record", "says"), [({"format": 2}, "has format 2"), ({"format": 1}, "not the result of")]
)
def test_other_files_are_refused(report, record, says):
    with pytest.raises((UserError, Refused), match=says):
        report(record=record)


@pytest.mark.tensorflow
def test_counts_double_and_end_with_every_gpu():
    from scaling import counts_up_to

    assert [counts_up_to(n) for n in (1, 3, 6, 8)] == [[1], [1, 2, 3], [1, 2, 4, 6], [1, 2, 4, 8]]


@pytest.mark.tensorflow
def test_a_file_that_is_no_model_is_refused(tmp_path):
    from scaling import build

    (tmp_path / "half.keras").write_bytes(b"PK")
    with pytest.raises(UserError, match="Cannot load"):
        build(str(tmp_path / "half.keras"))


@pytest.mark.tensorflow
def test_the_job_gives_a_table_a_plot_and_a_recommendation(run_job, workdir):
    job = run_job("scaling", "--steps", "3", "--wait", "1=0", "2=100000", "--out", "run")
    assert job.returncode == 0, job.log
    record = result(workdir / "run")
    assert [(t["gpus"], len(t["images_per_second"])) for t in record["timings"]] == [(1, 3), (2, 3)]
    assert record["recommended_gpus"] == 1 and "Efficiency" in job.log
    assert ("No real GPU was used" in job.log) == (record["device"] != "GPU")
    assert (workdir / "run/scaling.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.full
@pytest.mark.tensorflow
@pytest.mark.parametrize("model", ["resnet50", "mine.keras"])
def test_the_large_model_and_a_saved_one_can_be_timed(workdir, model):
    import keras

    stack = [keras.layers.Dense(2) for _ in range(3)]
    keras.Sequential([keras.Input((5,)), *stack]).save(workdir / "mine.keras")
    options = ["--model", model, "--steps", "1", "--batch-per-gpu", "1", "--out", "run"]
    options += ["--precision", "mixed_bfloat16"]
    done = python("slurm/scaling.py", *options, cwd=workdir)
    assert done.returncode == 0, done.stderr
    assert [timing["gpus"] for timing in result(workdir / "run")["timings"]] == [1, 2]
    assert re.search(r"Note: [1-9]\d* of the model's .* in mixed_bfloat16", done.stdout)
