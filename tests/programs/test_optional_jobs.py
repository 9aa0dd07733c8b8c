"""The job scripts of Episodes 16 to 18."""

import json
import shutil

import numpy as np
import pytest

from tfhpc.lesson import ROOT

pytestmark = pytest.mark.tensorflow


def result_of(job, workdir):
    assert job.returncode == 0, job.log
    return json.loads((workdir / "run/result.json").read_text())


def test_the_u_net_saves_a_plain_model_after_recomputing(run_job, workdir):
    import keras

    options = ["--scenes", "64", "--epochs", "1", "--accumulate", "2", "--recompute"]
    result = result_of(run_job("segment", *options, "--out", "run"), workdir)
    assert 0.5 < result["peak_mb"] / result["estimated_mb"] < 6
    model = keras.models.load_model(workdir / "run/model.keras")
    assert model(np.zeros((1, 64, 64, 3))).shape == (1, 64, 64, 1)
    assert np.any(
        model.layers[2].bias
    )  # it starts at zero, so the gradient reached the first stage


@pytest.mark.full
def test_bert_learns_the_reviews_on_two_devices(run_job, workdir):
    options = ["--limit", "320", "--length", "24", "--out", "run"]
    result = result_of(run_job("sentences", *options, sbatch=["--gres=gpu:2"]), workdir)
    assert result["replicas"] == 2 and result["test_accuracy"] > 0.75


@pytest.mark.full
def test_bert_takes_a_users_file(run_job, workdir):
    rows = [f"{word} number {n};{word}" for word in ("cat", "dog", "fox") for n in range(5)]
    (workdir / "mine.csv").write_text("\n".join(["Text;Label", *rows]))
    options = ["--data", "mine.csv", "--epochs", "1", "--length", "8", "--out", "run"]
    result = result_of(run_job("sentences", *options), workdir)
    assert result["classes"] == ["cat", "dog", "fox"] and result["share_that_fills_length"] == 0


def test_the_port_is_proved_before_it_is_trained(run_job, workdir):
    old = shutil.copytree(ROOT / "recorded/keras2", workdir / "old")
    result = result_of(run_job("ported", "--old", old, "--epochs", "1", "--out", "run"), workdir)
    assert result["largest_difference"] < 1e-5
    assert min(result["old_test_accuracy"], result["test_accuracy"]) > 0.8


@pytest.mark.full
def test_a_port_that_differs_is_not_trained(run_job, workdir):
    old = shutil.copytree(ROOT / "recorded/keras2", workdir / "old")
    reference = dict(np.load(old / "reference.npz"))
    np.savez(old / "reference.npz", **reference | {"images": reference["images"] // 2})
    job = run_job("ported", "--old", old, "--out", "run")
    assert job.returncode == 1 and "not the old model" in job.log and "Epoch" not in job.log
