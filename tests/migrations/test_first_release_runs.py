"""Runs that the first release began, and the functions that its programs offered.

files/first-release holds what commit 2b3a6da's programs wrote, given the options below.
"""

import json
import shutil
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest

from distributed_support import python, result
from slurmfit import checkpoints
from small_data import write_small_data
from tfhpc.errors import UserError
from tfhpc.lesson import ROOT

pytestmark = pytest.mark.tensorflow

WRITTEN = Path(__file__).parent / "2b3a6da"
COMMON = ["--data", "small.npz", "--batch-size", "32", "--out", "run"]
RESUMABLE = [ROOT / "slurm/resumable.py", *COMMON, "--epochs", "40", "--learning-rate", "0.01"]
MULTI_NODE = [ROOT / "slurm/multi_node.py", *COMMON, "--epochs", "3"]


def carry_on(command, folder, *files):
    write_small_data(folder / "small.npz", pixels=slice(4, 24, 2))
    (folder / "run").mkdir(exist_ok=True)
    for name in files:
        shutil.copy(WRITTEN / name, folder / "run")
    return python(*command, cwd=folder)


def test_resumable_goes_on_from_mid_epoch_to_the_released_weights(tmp_path):
    import keras

    done = carry_on(RESUMABLE, tmp_path, "resumable/checkpoint-000115.npz")
    assert "Resuming after 11 epochs and 3 steps" in done.stdout, done.stderr
    (ours, now), (theirs, then) = map(checkpoints.load, (tmp_path / "run", WRITTEN / "resumable"))
    # The files came from another processor, which may round differently.
    for last, expected in zip(ours[:8], theirs[:8], strict=True):
        np.testing.assert_allclose(last, expected, atol=1e-4)
    for row, expected in zip(
        now["state"]["progress"]["history"], then["state"]["history"], strict=True
    ):
        assert row == pytest.approx(expected, abs=1e-3)
    best = keras.saving.load_model(tmp_path / "run/model.keras").get_weights()
    assert all(map(np.array_equal, best, theirs[-8:]))
    record, expected = result(tmp_path / "run"), result(WRITTEN / "resumable")
    assert (
        record.keys() >= expected.keys()
        and record["arguments"].keys() == expected["arguments"].keys()
    )
    assert (record["epochs"], record["best_epoch"]) == (expected["epochs"], expected["best_epoch"])


def test_multi_node_goes_on_with_its_own_validation_images(tmp_path):
    import keras

    done = carry_on(MULTI_NODE, tmp_path, "multi-node/checkpoint-000001.npz")
    assert done.returncode == 0, done.stderr
    record, expected = result(tmp_path / "run"), result(WRITTEN / "multi-node")
    assert record.keys() >= expected.keys() and record["resumed_after_epoch"] == 1
    first, _, last = record["history"]["loss"]
    assert first == expected["history"]["loss"][0]
    assert last == pytest.approx(expected["history"]["loss"][2], abs=0.1)  # in another order
    with np.load(tmp_path / "small.npz") as small:
        held = small["x_train"][-32:], small["y_train"][-32:]
    loss, _ = keras.saving.load_model(tmp_path / "run/model.keras").evaluate(*held, verbose=0)
    assert loss == pytest.approx(record["history"]["val_loss"][-1], abs=1e-4)


@pytest.mark.full
def test_a_finished_run_is_left_alone_and_another_batch_is_refused(tmp_path):
    done = carry_on(RESUMABLE, tmp_path, "resumable/checkpoint-000142.npz", "resumable/result.json")
    assert done.returncode == 0 and "already finished" in done.stdout, done.stderr
    assert result(tmp_path / "run") == result(WRITTEN / "resumable")
    shutil.rmtree(tmp_path / "run")
    other = [*MULTI_NODE, "--batch-size", "16"]
    done = carry_on(other, tmp_path, "multi-node/checkpoint-000001.npz")
    assert done.returncode == 1 and "batch_size was 32 and is now 16" in done.stderr


@pytest.mark.full
def test_resumables_own_functions_still_train_and_resume(tmp_path):
    with np.load(WRITTEN / "resumable/checkpoint-000115.npz") as file:
        settings = json.loads(str(file["record"]))["settings"]
    program = f"""
import threading, checkpoints, resumable
from tfhpc import data
args, settings = resumable.arguments(), {settings}
found = checkpoints.load(args.out, settings)
resumable.train(args, *data.load(args.data), settings, found, threading.Event())
"""
    done = carry_on(["-c", program, *RESUMABLE[1:]], tmp_path, "resumable/checkpoint-000115.npz")
    assert done.returncode == 0, done.stderr
    assert (result(tmp_path / "run")["epochs"], result(tmp_path / "run")["best_epoch"]) == (14, 10)


def test_data_parallel_trains_and_validates_on_every_class(tmp_path):
    import data_parallel

    images, labels = np.zeros((200, 8, 8), np.uint8), np.repeat(np.arange(4), 50)
    np.savez(tmp_path / "a.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    train, validation, test = data_parallel.load(str(tmp_path / "a.npz"), batch=8)
    assert np.bincount(validation[1]).tolist() == [4] * 4

    model = data_parallel.build_model(train, validation, test)
    data_parallel.compile_model(model, Namespace(epochs=1, learning_rate=0.02), 8, steps=2)
    batches = data_parallel.batches(data_parallel.strategy_for(["CPU:0"]), train, 8, 0, 0)
    model.fit(batches, steps_per_epoch=2, shuffle=False, verbose=0)
    assert data_parallel.on_one_device(model, test)[1] == 0.25
    with pytest.raises(UserError, match="--batch-size 66"):
        data_parallel.global_batch(64, 3)
