"""Checkpoints and results that the released commits wrote: format 1 by 2b3a6da, and 2 by 0131ffb.

format-3/ is from the first slurmfit that wrote that format. carry_on.py has the options that the
programs were given.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from distributed_support import python, result, weights
from slurmfit import checkpoints

pytestmark = pytest.mark.tensorflow

HERE = Path(__file__).parent
FIRST = HERE / "2b3a6da"
SECOND = HERE / "0131ffb/slurmfit"


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    top = tmp_path_factory.mktemp("stored")
    done = python(HERE / "carry_on.py", cwd=top)
    assert done.returncode == 0, done.stderr
    return top


def log_of(trial):
    assert (trial / "status").read_text() == "0"
    return (trial / "log").read_text()


def test_format_1_goes_on_from_mid_epoch_to_the_released_weights(trials):
    assert "Resuming after 11 epochs and 3 steps" in log_of(trials / "1-resumable")
    run = trials / "1-resumable/runs/resumable"
    ours, theirs = checkpoints.load(run), checkpoints.load(FIRST / "resumable")
    # The files came from another processor, which may round differently.
    for last, expected in zip(ours.arrays()[:8], theirs.arrays()[:8], strict=True):
        np.testing.assert_allclose(last, expected, atol=1e-4)
    with np.load(theirs.path) as file:
        released = json.loads(str(file["record"]))["state"]["history"]
    for row, expected in zip(ours.record.progress.history, released, strict=True):
        assert row == pytest.approx(expected, abs=1e-3)
    with np.load(trials / "1-resumable/best.npz") as best:
        assert all(map(np.array_equal, best.values(), theirs.arrays()[-8:]))
    record, expected = result(run), result(FIRST / "resumable")
    assert record.keys() >= expected.keys()
    assert (record["epochs"], record["best_epoch"]) == (expected["epochs"], expected["best_epoch"])


def test_format_1_goes_on_with_its_own_validation_images(trials):
    log_of(trials / "1-multi-node")
    record, expected = result(trials / "1-multi-node/run"), result(FIRST / "multi-node")
    assert record.keys() >= expected.keys() and record["resumed_after_epoch"] == 1
    first, _, last = record["history"]["loss"]
    assert first == expected["history"]["loss"][0]
    assert last == pytest.approx(expected["history"]["loss"][2], abs=0.1)  # in another order
    loss = np.load(trials / "1-multi-node/loss.npy")
    assert loss == pytest.approx(record["history"]["val_loss"][-1], abs=1e-4)


def test_format_2_ends_as_the_released_unbroken_run_did(trials):
    assert "Resuming after 1 epoch and 2 steps" in log_of(trials / "2-stopped")
    run = trials / "2-stopped/run"
    np.testing.assert_allclose(weights(run), weights(SECOND / "finished"), atol=1e-5)
    for name, curve in result(SECOND / "finished")["history"].items():
        assert result(run)["history"][name] == pytest.approx(curve, rel=1e-4)
    assert checkpoints.load(run).record.experiment.parts["loss"] == "mse"


def test_format_2_goes_on_from_float16_on_a_card_that_gets_another_precision(trials):
    assert "Resuming after 1 epoch and 5 steps" in log_of(trials / "2-float16")
    stored = checkpoints.load(SECOND / "float16").record.progress.history[0]
    losses = result(trials / "2-float16/run")["history"]["loss"]
    assert len(losses) == 4 and losses[0] == stored["loss"] > losses[-1]


def test_format_3_is_the_same_experiment_though_its_file_is_now_read_by_batches(trials):
    assert "Resuming after 1 epoch and 2 steps" in log_of(trials / "3-stopped")
    run = trials / "3-stopped/run"
    np.testing.assert_allclose(weights(run), weights(HERE / "format-3/finished"), atol=1e-5)
    assert result(run)["gpu_hours"] is None, "the first job's time was never recorded"


def test_resumable_finds_the_unfinished_run_in_its_former_folder(trials):
    assert "Resuming after 1 epoch" in log_of(trials / "2-resumable")
    assert result(trials / "2-resumable/runs/resumable")["epochs"] == 2


@pytest.mark.parametrize(
    ("trial", "stored"), [("1-finished", FIRST / "resumable"), ("2-finished", SECOND / "finished")]
)
def test_a_finished_run_is_left_alone(trials, trial, stored):
    assert "already finished" in log_of(trials / trial)
    for file in stored.iterdir():
        assert (trials / trial / "run" / file.name).read_bytes() == file.read_bytes()


def test_more_epochs_keep_the_released_result(trials):
    run = trials / "2-extended/run"
    assert result(run)["epochs"] == 5 and result(run / "earlier-1") == result(SECOND / "finished")
    np.testing.assert_array_equal(weights(run / "earlier-1"), weights(SECOND / "finished"))


@pytest.mark.parametrize(
    ("trial", "cause"),
    [
        ("1-other-batch", "batch_size was 32 and is now 16"),
        ("2-other-rate", "learning_rate was 0.01 and is now 0.5"),
        ("2-other-labels", "data, item 2 was"),
        ("2-other-model", "mae was 2.2"),
        ("3-other-inputs", "stored: the values have changed"),
    ],
)
def test_another_experiment_is_refused(trials, trial, cause):
    assert cause in (trials / trial / "status").read_text()
