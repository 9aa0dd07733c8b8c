"""Carries on the runs that released commits stored, all in one process, for test_stored_runs.py.

Each trial gets a folder, in which it leaves what it printed as `log` and how it ended as `status`.
"""

import contextlib
import os
import runpy
import shutil
import sys
from pathlib import Path

import keras
import numpy as np

from slurmfit import arrays, reading
from small_data import write_small_data
from tfhpc.paths import ROOT

HERE = Path(__file__).parent
TOP = Path.cwd()
FIRST = HERE / "2b3a6da"
SECOND = HERE / "0131ffb/slurmfit"
THIRD = HERE / "format-3"
DATA = ["--data", "small.npz", "--batch-size", "32"]
RESUMABLE = ["resumable.py", *DATA, "--learning-rate", "0.01"]
MULTI_NODE = ["multi_node.py", *DATA, "--epochs", "3", "--out", "run"]
train = runpy.run_path(str(SECOND / "program.py"))["train"]


@contextlib.contextmanager
def trial(name, files, into="run"):
    (TOP / name / into).mkdir(parents=True)
    os.chdir(TOP / name)
    shutil.copy(TOP / "small.npz", ".")
    for file in files:
        shutil.copy(file, into)
    status = 0
    with open("log", "w") as log, contextlib.redirect_stdout(log):
        try:
            yield
        except SystemExit as stop:
            status = stop.code or 0
    Path("status").write_text(str(status))


def program(name, *arguments):
    sys.argv = [name, *arguments]
    runpy.run_path(str(ROOT / "slurm" / name), run_name="__main__")


write_small_data(TOP / "small.npz", pixels=slice(4, 24, 2))

with trial("1-resumable", [FIRST / "resumable/checkpoint-000115.npz"], into="runs/resumable"):
    program(*RESUMABLE, "--epochs", "40")
np.savez("best.npz", *keras.saving.load_model("runs/resumable/model.keras").get_weights())

with trial("1-finished", FIRST.glob("resumable/*")):
    program(*RESUMABLE, "--epochs", "40", "--out", "run")

with trial("1-multi-node", [FIRST / "multi-node/checkpoint-000001.npz"]):
    program(*MULTI_NODE)
with np.load("small.npz") as small:
    held_out = small["x_train"][-32:], small["y_train"][-32:]
np.save("loss.npy", keras.saving.load_model("run/model.keras").evaluate(*held_out, verbose=0)[0])

with trial("1-other-batch", [FIRST / "multi-node/checkpoint-000001.npz"]):
    program(*MULTI_NODE, "--batch-size", "16")

with trial("2-resumable", SECOND.glob("resumable/*"), into="runs/resumable"):
    program(*RESUMABLE, "--epochs", "2")

for name, stored, changes in [
    ("2-stopped", "stopped", {}),
    ("2-float16", "float16", {"precision": "auto"}),
    ("2-finished", "finished", {}),
    ("2-extended", "finished", {"epochs": 5}),
    ("2-other-rate", "stopped", {"rate": 0.5}),
    ("2-other-labels", "stopped", {"shift": 1}),
    ("2-other-model", "finished", {"activation": "tanh"}),
]:
    with trial(name, (SECOND / stored).iterdir()):
        train("run", **changes)

# As if the HDF5 array were too large to load, or to read whole. Row 20 is not in the sample.
arrays.MOST_BYTES_TO_LOAD = 0
reading.MOST_FROM_DISK = 2**24
train = runpy.run_path(str(THIRD / "program.py"))["train"]
for name, changed_row in {"3-stopped": None, "3-other-inputs": 20}.items():
    with trial(name, (THIRD / "stopped").iterdir()):
        train("run", changed_row=changed_row)
