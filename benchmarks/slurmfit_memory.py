"""The jobs whose peak memory slurmfit_cost.py measures, each in a process of its own."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import slurmfit
from tfhpc.errors import UserError

COLUMNS = 1024  # So 256 rows are a megabyte.
LAYOUTS: dict[str, dict[str, Any]] = {
    "HDF5": {},
    "HDF5 in chunks": {"chunks": (64, COLUMNS)},
}


def write_file(path: Path, megabytes: int, layout: str) -> None:
    one_megabyte = np.random.default_rng(0).normal(size=(256, COLUMNS)).astype("float32")
    with h5py.File(path, "w") as file:
        x = file.create_dataset("x", (256 * megabytes, COLUMNS), "float32", **LAYOUTS[layout])
        for start in range(0, len(x), 256):
            x[start : start + 256] = one_megabyte


def peak_megabytes(job: str, *arguments: object, env: dict[str, str] | None = None) -> float:
    """Run one of the functions below in a new process, and return its peak resident memory."""
    command = [sys.executable, "-m", "benchmarks.slurmfit_memory", job, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"{job} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return float(done.stdout.split()[-1])


def wide_network(layers: int, width: int) -> Any:
    import keras

    hidden = [keras.layers.Dense(width, "relu") for _ in range(layers)]
    model = keras.Sequential([keras.Input((width,)), *hidden, keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


def from_file(out: str, path: str) -> None:
    """Train for one epoch on four fifths of the file, and validate on the rest."""
    with slurmfit.Run(out) as run:
        x = h5py.File(path)["x"]
        data = (x, np.zeros(len(x), "float32"))
        train_rows, validation_rows = slurmfit.split(len(x), fold=0)
        x_train, y_train = slurmfit.take(data, train_rows)
        validation = slurmfit.take(data, validation_rows)
        model = wide_network(0, COLUMNS)
        run.fit(model, x_train, y_train, batch_size=256, validation_data=validation, verbose=0)


def large_model(out: str, megabytes: str, trainer: str) -> None:
    """Train a model of 16 MB layers for three steps. The same call again resumes it."""
    import keras

    x = np.ones((8 * 100, 2048), "float32")

    def stop_after_three(step: int, logs: Any) -> None:
        if step % 3 == 2:
            signal.raise_signal(signal.SIGUSR1)

    if trainer == "plain":
        model = wide_network(int(megabytes) // 16, 2048)
        model.fit(x, x[:, 0], batch_size=8, steps_per_epoch=3, verbose=0)
        return
    with suppress(SystemExit), slurmfit.Run(out) as run:
        model = wide_network(int(megabytes) // 16, 2048)
        warn = keras.callbacks.LambdaCallback(on_train_batch_end=stop_after_three)
        run.fit(model, x, x[:, 0], batch_size=8, verbose=0, callbacks=[warn])
    if not list(Path(out).glob("checkpoint-*")):
        raise UserError("The job saved no checkpoint.")


if __name__ == "__main__":
    jobs: dict[str, Any] = {"from_file": from_file, "large_model": large_model}
    jobs[sys.argv[1]](*sys.argv[2:])
    # Unlike getrusage, this does not inherit the peak of the process that started this one.
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(int(kilobytes) / 1024)
