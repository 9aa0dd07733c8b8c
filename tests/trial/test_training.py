"""Trials of programs that train with Keras."""

import shutil
from pathlib import Path

import pytest

from tfhpc import scheduler
from tfhpc.paths import ROOT
from trial_support import cause

pytestmark = pytest.mark.tensorflow

START = """\
import keras, numpy as np, tensorflow as tf
x, y = np.ones((64, 2)), np.ones((64, 1))
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
"""


def test_every_kind_of_fit_is_shortened_and_the_time_is_estimated(project):
    shutil.copy(Path(__file__).with_name("shortened_program.py"), project.folder / "train.py")
    shutil.copytree(ROOT / "slurm/slurmfit", project.folder / "slurmfit")
    project.script("#SBATCH --gres=gpu:1", "python train.py")
    verdict = project.verdict("--minutes", "8")
    assert verdict["verdict"] == "ready"
    assert "The last line." in verdict["output"]
    time = verdict["request"][1]
    # The first training alone sleeps for this long, in its epochs and its validations.
    assert scheduler.seconds_of(time["option"].removeprefix("--time=")) > 1000 * 20_000 * 0.01
    assert "1000 epochs of" in time["basis"]


def test_faults_that_raise_no_error(project):
    lines = [
        "stop = keras.callbacks.EarlyStopping(monitor='val_acc', mode='max')",
        "model.fit(x, y, callbacks=[stop])",
        "model.fit(((x, y) for _ in range(3)), steps_per_epoch=10, epochs=2)",
        "try: model.save('absent/model.keras')",
        "except OSError: pass",
        "model.fit(x * np.nan, y)",
    ]
    project.write("train.py", START + "\n".join(lines))
    project.script("python train.py")
    verdict = project.verdict()
    assert cause(verdict) == ("missing-monitor", "train.py", 5)
    others = [(one["kind"], one["line"]) for one in verdict["also"]]
    assert others == [("ran-out-of-data", 7), ("caught", 8), ("nan-loss", 10)]


@pytest.mark.full
@pytest.mark.parametrize(
    ("directive", "launcher", "line", "expected"),
    [
        ("--gres=gpu:2", "", "model.fit(x, y)", ("idle-gpu", "train.py", 5)),
        ("--ntasks=2", "srun", "model.fit(x, y)", ("repeated-work", "job.sbatch", 2)),
        ("--time=1", "", "model.fit(x, y, epochs=10**6, verbose=0)", ("time", "job.sbatch", 2)),
        (
            "--time=9",
            "",
            "model.fit(tf.data.Dataset.from_tensors((x, y)).repeat(), verbose=0)",
            ("endless-epoch", "train.py", 5),
        ),
        (
            "--time=9",
            "",
            "def read(x, y):\n  return tf.io.read_file('absent'), y\n"
            "next(iter(tf.data.Dataset.from_tensors((x, y)).map(read)))",
            ("crash", "train.py", 7),
        ),
    ],
)
def test_jobs_that_would_waste_their_allocation(project, directive, launcher, line, expected):
    project.write("train.py", START + line)
    silence = "# tfhpc: ignore=idle-gpus,copies"  # Lint sees these two in so plain a program.
    project.script(f"#SBATCH {directive} {silence}", f"{launcher} python train.py {silence}")
    assert cause(project.verdict()) == expected
