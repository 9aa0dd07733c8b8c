"""Each finished step of the research project trains on this machine's own device.

The notebooks check the steps too, but on the CPU, because their kernel may hold the GPU.
"""

import importlib.util
import json
import subprocess
import sys

import pytest

from tfhpc import sites
from tfhpc.checks._trial import write_little_data
from tfhpc.data import staging
from tfhpc.lesson import copies, project_steps

pytestmark = pytest.mark.full


def run(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("step", project_steps.STEPS, ids=lambda step: f"step{step}")
def test_the_step_trains(step, tmp_path):
    files = project_steps.after_episode(step, sites.load("generic"))
    copies.write(files, tmp_path)
    write_little_data(tmp_path / "data")
    options = ["--epochs", "2", "--out", "run"]
    if step == "06":
        if not importlib.util.find_spec("keras_hub"):
            pytest.skip("keras_hub is not installed")
        options += ["--pretrained", str(staging.folder() / "resnet18"), "--limit", "64"]

    run(tmp_path, "train.py", *options)
    (result,) = tmp_path.glob("run/**/result.json")
    assert 0 < json.loads(result.read_text())["val_accuracy"] < 1

    if "predict.py" in files:
        run(tmp_path, "predict.py", "run", "--fold", "0", "--stride", "32")
        assert (tmp_path / "run/fold-0/map.npy").is_file()
