"""slurm/profile.sbatch, as a job."""

import json

import numpy as np
import pytest

from tfhpc import data


@pytest.fixture
def small(tmp_path):
    (x, y), (x_test, y_test) = data.load()
    path = tmp_path / "small.npz"
    np.savez(path, x_train=x[:640], y_train=y[:640], x_test=x_test[:200], y_test=y_test[:200])
    return path


@pytest.mark.tensorflow
def test_the_job_notices_a_gpu_too_many(run_job, workdir, small):
    pretend = {"TFHPC_PRETEND_GPUS": "1", "CUDA_VISIBLE_DEVICES": "0,1"}  # for plain bash
    job = run_job("profile", "--data", small, "--out", "run", sbatch=["--gres=gpu:2"], env=pretend)

    assert job.returncode == 0, job.log
    result = json.loads((workdir / "run/result.json").read_text())
    assert result["verdict"] == "idle devices" and "--gres=gpu:1 " in result["next_request"]
    assert result["test_accuracy"] > 0.3 and result["replicas"] == 1
    assert "no real GPU was used" in job.log and "UserWarning" not in job.log
    assert (workdir / "run/profile.png").exists() and (workdir / "run/usage.svg").exists()


@pytest.mark.full
@pytest.mark.tensorflow
def test_the_job_takes_every_setting_without_a_gpu(run_job, workdir, small):
    tuning = ["--pipeline", "tuned", "--xla", "--precision", "mixed_bfloat16"]
    tuning += ["--steps-per-execution", 4, "--batch-size", 128]
    job = run_job("profile", "--data", small, "--out", "run", *tuning, sbatch=["--gres=none"])

    assert job.returncode == 0, job.log
    assert "GPU: none" in job.log
    assert "--gres" not in json.loads((workdir / "run/result.json").read_text())["next_request"]
