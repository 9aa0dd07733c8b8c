"""slurm/tf_data.sbatch, and the shards that it stages."""

import json
import os
import signal
import subprocess

import numpy as np
import pytest

from slurm_fixtures import wait_until
from tfhpc import data
from tfhpc.errors import UserError

pytestmark = pytest.mark.tensorflow


@pytest.fixture
def small(tmp_path):
    (x, y), (x_test, y_test) = data.load()
    path = tmp_path / "small.npz"
    np.savez(path, x_train=x[:600], y_train=y[:600], x_test=x_test[:200], y_test=y_test[:200])
    return path


@pytest.fixture
def packed(small, tmp_path):
    import records

    folder = tmp_path / "packed [1]"
    records.pack(str(small), folder)
    return folder


@pytest.fixture
def scratch(tmp_path):
    folder = tmp_path / "fast disk"
    folder.mkdir()
    return folder


def test_every_epoch_holds_each_example_once_in_a_new_order(small, packed):
    import keras

    import records
    import tf_data

    keras.utils.set_random_seed(0)  # as the program does, which makes a mapped tf.random repeat

    def keys(images, labels):
        return [(image.tobytes(), label) for image, label in zip(images, labels, strict=True)]

    batches = tf_data.pipeline(records.shard_paths(packed, "train"), [28, 28, 1], 600, True)
    first, second = (
        [key for batch in batches.as_numpy_iterator() for key in keys(*batch)] for _ in range(2)
    )
    assert sorted(first) == sorted(second) == sorted(keys(*data.load(small)[0]))
    assert first != second


@pytest.mark.parametrize(
    ("file", "content", "says"),
    [
        ("train-3.tfrecord", "cut short", "train-3.tfrecord is missing or was only partly copied"),
        ("records.json", "", "is damaged"),
        ("records.json", '{"format": 2}', "has format 2"),
    ],
)
def test_damaged_shards_are_refused_before_staging(packed, scratch, file, content, says):
    import tf_data

    (packed / file).write_text(content)
    with pytest.raises(UserError, match=says):
        tf_data.stage(str(packed), scratch)
    assert not list(scratch.iterdir())


def test_the_job_trains_copies_back_and_empties_scratch(run_job, workdir, packed, scratch):
    options = ["--data", packed, "--epochs", 3, "--out", "my run"]
    job = run_job("tf_data", *options, env={"TFHPC_SCRATCH": str(scratch)})

    assert job.returncode == 0, job.log
    out = workdir / "my run"
    assert json.loads((out / "result.json").read_text())["test_accuracy"] > 0.5
    assert len((out / "history.csv").read_text().splitlines()) == 4
    assert (out / "model.keras").exists() and not list(scratch.iterdir())
    assert "Staged 16 shards" in job.log and "\b" not in job.log and "UserWarning" not in job.log


@pytest.mark.full
def test_a_terminated_job_leaves_its_last_epoch(workdir, small, scratch):
    import keras

    command = ["bash", "slurm/tf_data.sbatch", "--data", small, "--epochs", "9999", "--out", "run"]
    env = os.environ | {"TFHPC_SCRATCH": str(scratch)}
    with subprocess.Popen(command, cwd=workdir, env=env, start_new_session=True) as script:
        try:
            wait_until(lambda: list(scratch.glob("*/results/last-epoch.keras")), "an epoch")
        finally:
            os.killpg(script.pid, signal.SIGTERM)  # as Slurm does: the shell and Python alike

    assert script.returncode == 143
    assert int(keras.models.load_model(workdir / "run/last-epoch.keras").optimizer.iterations) >= 10
    assert not (workdir / "run/result.json").exists() and not list(scratch.iterdir())
