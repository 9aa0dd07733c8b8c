"""What only a real GPU can show. slurm/regression.sbatch runs the tests that are marked `gpu`.

Each test also runs on logical CPU devices, so that its own code is tested where there is no GPU.
The trainings are in gpu_trials.py, in other processes, so that pytest never holds a GPU.
"""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tfhpc import hardware
from tfhpc.paths import ROOT

pytestmark = pytest.mark.full
TRIALS = Path(__file__).with_name("gpu_trials.py")


@pytest.fixture(scope="module", params=[pytest.param("gpu", marks=pytest.mark.gpu), "logical"])
def device(request):
    cards, complaint = hardware.driver_gpus()
    is_hidden = "CUDA_VISIBLE_DEVICES" in os.environ and not hardware.granted_gpus()
    if request.param == "gpu" and (not cards or is_hidden or hardware.pretend_gpus()):
        pytest.skip(f"no GPU: {complaint or 'none was granted'}")
    return request.param


@pytest.fixture(scope="module")
def folder(device, tmp_path_factory):
    folder = tmp_path_factory.mktemp(device)
    env = dict(os.environ)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "slurm"), env.get("PYTHONPATH")]))
    env.pop("TF_FORCE_GPU_ALLOW_GROWTH", None)  # slurmfit must ask for that itself
    if device == "logical":
        env["CUDA_VISIBLE_DEVICES"] = ""

    measure = [sys.executable, "-m", "tfhpc", "measure", "--out", folder, "--"]
    for wrapper, process in [([], "first"), (measure, "second")]:
        command = [*wrapper, sys.executable, TRIALS, process, folder]
        done = subprocess.run(
            command, cwd=folder, env=env, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert ("Devices: GPU:0" in done.stdout) == (device == "gpu"), done.stdout + done.stderr
    return folder


def seen(folder, trial):
    outcome = json.loads((folder / f"{trial}.json").read_text())
    assert "error" not in outcome, outcome["error"]
    return outcome["seen"]


def test_a_small_program_takes_little_of_the_gpus_memory(device, folder):
    memory = seen(folder, "memory_growth")
    if device == "logical":
        assert memory == {"before": None, "after": None}
        return
    before, after = memory["before"], memory["after"]
    if after["used_mib"] is None:
        pytest.skip("the driver does not report this GPU's memory")
    assert 0 < after["used_mib"] - before["used_mib"] < after["total_mib"] / 4


def test_mixed_precision_computes_in_16_bits_and_learns_as_float32_does(folder):
    runs = seen(folder, "mixed_precision")
    full, mixed = runs["full"], runs["mixed"]
    assert full["dtype"] == "float32" and mixed["dtype"] in ("bfloat16", "float16")
    assert mixed["losses"] != full["losses"]
    assert mixed["losses"][-1] < mixed["losses"][0] / 2
    assert mixed["losses"] == pytest.approx(full["losses"], rel=0.2, abs=0.01)


def test_two_devices_end_with_the_weights_of_one(folder):
    runs = seen(folder, "two_against_one")
    if runs is None:
        pytest.skip("this needs two GPUs")
    one, two = runs["1"], runs["2"]
    assert one["start"] == two["start"]
    assert np.abs(np.subtract(one["end"], one["start"])).max() > 0.01
    np.testing.assert_allclose(two["end"], one["end"], atol=1e-4)


@pytest.mark.parametrize("pooling", ["strides", "max-pooling"])
def test_a_run_that_another_process_resumes_equals_an_unbroken_one(folder, pooling):
    assert seen(folder, "interrupted")[pooling] is None
    unbroken, resumed = seen(folder, "unbroken")[pooling], seen(folder, "resumed")[pooling]
    assert (unbroken["after"], resumed["after"]) == (0, 1)
    assert np.isfinite(unbroken["weights"]).all()
    assert resumed["weights"] == unbroken["weights"]
    if pooling == "strides":
        assert resumed["xla"] and unbroken["xla"]


def test_a_layer_with_no_deterministic_kernel_still_trains(folder):
    losses = seen(folder, "multi_hot")
    assert losses[-1] < losses[0] / 2


def test_workers_ask_for_nccl_only_on_gpus(device, folder):
    here = "NCCL" if device == "gpu" else "RING"
    assert seen(folder, "between_nodes") == {"here": here, "on gpus": "NCCL"}


def test_measure_agrees_with_the_driver(device, folder):
    readings = seen(folder, "busy")
    cards = json.loads((folder / "usage.json").read_text())["usage"]["cards"]
    if device == "logical":
        assert not any(readings) and not cards
        return
    if readings[-1]["percent"] is None:
        pytest.skip("the driver does not report the use of a MIG slice")
    with (folder / "usage.csv").open() as file:
        samples = list(csv.DictReader(file))

    def peak(ending):
        column = next(name for name in samples[0] if "gpu" in name and name.endswith(ending))
        return max(float(sample[column] or 0) for sample in samples)

    # NVML also counts what the driver reserves, which nvidia-smi leaves out.
    used = max(reading["used_mib"] for reading in readings)
    assert used > 256 and used - 64 <= peak("mib") <= used + 1024
    assert peak("percent") == pytest.approx(max(one["percent"] for one in readings), abs=20)
    assert peak("percent") > 50
    assert cards[0]["memory_mib"] == pytest.approx(readings[-1]["total_mib"], rel=0.02)
