"""What `run.fit` costs against `model.fit`: python -m benchmarks.slurmfit_cost"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

import slurmfit
from benchmarks.pairs import in_turn

ROUNDS, EPOCHS, STEPS, BATCH, FEATURES = 30, 2, 400, 256, 64


def network(features: int) -> Any:
    """So small that a step takes about a millisecond, where any cost of ours shows most."""
    import keras

    hidden = [keras.layers.Dense(64, "relu"), keras.layers.Dense(64, "relu")]
    model = keras.Sequential([keras.Input((features,)), *hidden, keras.layers.Dense(1)])
    model.compile("adam", "mse")
    return model


def steps_per_second(fit: Any) -> float:
    """From the end of the first epoch, which compiles, to the return, with the last checkpoint."""
    import keras

    x = np.random.default_rng(0).normal(size=(STEPS * BATCH, FEATURES)).astype("float32")
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.monotonic()))
    fit(network(FEATURES), x, x.sum(axis=1), BATCH, EPOCHS, 0, [clock])
    return (EPOCHS - 1) * STEPS / (time.monotonic() - ends[0])


def one_round(number: int, folder: str) -> dict[str, float]:
    """Short rounds in one process, because a shared machine's speed drifts within seconds."""
    with slurmfit.Run(tempfile.mkdtemp(dir=folder)) as run:
        fits = {"plain": lambda model, *arguments: model.fit(*arguments), "slurmfit": run.fit}
        return {side: steps_per_second(fits[side]) for side in in_turn(fits, number)}


def train_on_mapped(folder: str) -> float:
    with slurmfit.Run(tempfile.mkdtemp(dir=folder)) as run:
        x = np.load(Path(folder, "x.npy"), mmap_mode="r")
        run.fit(network(x.shape[1]), x, np.zeros(len(x)), BATCH, verbose=0)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def peak_memory(megabytes: int, folder: str) -> float:
    with Path(folder, "x.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (256 * megabytes, 1024)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(megabytes):
            np.ones((256, 1024), "float32").tofile(file)
    command = [sys.executable, "-m", "benchmarks.slurmfit_cost", folder]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        memory = {megabytes: peak_memory(megabytes, folder) for megabytes in (400, 4000)}
        rounds = [one_round(number, folder) for number in range(ROUNDS)]
    ratios = [speeds["slurmfit"] / speeds["plain"] for speeds in rounds]
    Path("_build").mkdir(exist_ok=True)
    Path("_build/slurmfit.json").write_text(json.dumps({"rounds": rounds, "memory": memory}))
    low, median, high = statistics.quantiles(ratios)
    speed = f"{median:.2f} (quartiles {low:.2f} and {high:.2f})"
    rows = [["Steps a second, against plain fit", speed, "0.97 or more"]]
    rows += [[f"Peak MB, {size} MB mapped", f"{peak:.0f}", "flat"] for size, peak in memory.items()]
    print(tabulate(rows, ["Measure", "Result", "Target"]))


if __name__ == "__main__":
    if len(sys.argv) > 1:  # as peak_memory runs it
        print(train_on_mapped(sys.argv[1]))
    else:
        main()
