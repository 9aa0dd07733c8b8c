"""Predictions that resume, and what a resumed job reads and records."""

import csv
import json
import signal
import weakref

import numpy as np
import pytest
from cases import BATCH, at_step, data, regression

import slurmfit
from slurmfit import checkpoints

X = np.arange(50, dtype="float32").reshape(25, 2)
NAMES = np.array([f"=row {number}" for number in range(25)])


def warn():
    signal.raise_signal(signal.SIGUSR1)


def crash():
    raise KeyboardInterrupt


@pytest.fixture
def predict(tmp_path):
    (tmp_path / "model.keras").write_text("first")

    def run(trouble=None, at=8, x=X, seconds=120):
        """Return the first row of each batch that was predicted."""
        starts = []
        options = {"checkpoint_seconds": seconds}
        with slurmfit.Predictions(tmp_path / "out", tmp_path / "model.keras", **options) as job:
            for batch in job.batches({"x": x, "name": NAMES}, batch_size=4):
                starts.append(job.rows.start)
                job.add_array(2 * batch["x"])
                job.add_table({"name": batch["name"], "sum": batch["x"].sum(axis=1) - 9})
                if trouble and job.rows.start == at:
                    trouble()
        return starts

    return run


def test_predictions_carry_on_after_a_warning_and_after_a_crash(tmp_path, predict):
    with pytest.raises(SystemExit, match="75"):
        predict(warn, at=4)
    with pytest.raises(KeyboardInterrupt):  # Rows 16 to 19 are written, but not counted.
        predict(crash, at=16, seconds=0)
    assert not list(tmp_path.glob("out/*.npy")), "an unfinished file must not look complete"
    assert predict() == [16, 20, 24]
    assert predict() == []

    np.testing.assert_array_equal(np.load(tmp_path / "out/predictions.npy"), 2 * X)
    with (tmp_path / "out/predictions.csv").open() as file:
        lines = list(csv.reader(file))
    assert lines[:2] == [["name", "sum"], ["'=row 0", "-8.0"]]
    assert [float(total) for _, total in lines[1:]] == (X.sum(axis=1) - 9).tolist()


def test_predictions_of_two_models_or_two_data_sets_are_never_mixed(tmp_path, predict):
    with pytest.raises(SystemExit, match="75"):
        predict(warn)
    with pytest.raises(slurmfit.Refused, match="inputs, x: the values have changed"):
        predict(x=X[::-1])
    (tmp_path / "out/predictions.npy.unfinished").write_bytes(b"")
    with pytest.raises(slurmfit.Refused, match="is missing"):
        predict()
    (tmp_path / "model.keras").write_text("second")
    with pytest.raises(slurmfit.Refused, match="the model's checksum"):
        predict()


def test_a_batch_that_adds_too_few_rows_is_refused(tmp_path):
    refused = pytest.raises(slurmfit.Refused, match="one row to each file")
    with refused, slurmfit.Predictions(tmp_path, __file__) as job:
        for batch in job.batches(X, 4):
            job.add_array(batch[1:])


def test_a_resumed_job_reads_each_array_once_and_holds_one_at_a_time(tmp_path, monkeypatch):
    def train(step=None):
        with slurmfit.Run(tmp_path) as run:
            model = regression()
            warning = at_step(step)
            run.fit(model, *data(), BATCH, 2, 0, [warning])
            run.finish(model)

    numbers, held, read = [], [], checkpoints.StoredArrays.__getitem__

    def watched(arrays, number):
        assert not any(array() is not None and array().size > 1 for array in held)
        array = read(arrays, number)
        numbers.append(number)
        held.append(weakref.ref(array))
        return array

    with pytest.raises(SystemExit, match="75"):
        train(3)
    monkeypatch.setattr(checkpoints.StoredArrays, "__getitem__", watched)
    train()
    assert len(numbers) == len(set(numbers)) > 10

    written = (tmp_path / "jobs.json").read_text()
    jobs = json.loads((tmp_path / "result.json").read_text())["jobs"]
    facts = [(job["precision"], job["deterministic"], job["device"]) for job in jobs]
    assert facts == [("float32", True, "CPU")] * 2
    monkeypatch.undo()
    train()
    assert (tmp_path / "jobs.json").read_text() == written, "a job with nothing to do is not one"
