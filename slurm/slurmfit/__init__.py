"""Train any Keras model on a Slurm cluster: through time limits, and on all of a job's devices.

    with slurmfit.Run(seed=0, settings={"width": 64}) as run:
        model = build_and_compile()
        history = run.fit(model, x, y, batch_size=256, epochs=40)
        run.finish(model, test_mae=...)

Start reading at run.py. Importing the package does not start TensorFlow. The modules are:

- Resuming: resume, pauses, checkpoints, state, callbacks, older_formats, jobs and launch.sh.
- One experiment in each folder: folders, run_folder, locks, identity, describing, reading,
  fingerprints, experiments and bytecode.
- The copy of the program that a requeued job runs: sources and replay.
- The result: results and finishing.
- Training on the job's devices: loop, batches, arrays, devices, precision, workers and traps.
"""

from typing import Any

from . import sources
from .folders import claim
from .messages import Refused
from .run import Run

__all__ = ["Refused", "Run", "claim", "split"]

sources.running()  # Read the program now, since it may be edited while it loads its data.


def split(labels: Any, fraction: float = 0.1, seed: int = 0) -> tuple[Any, Any]:
    """Return the row numbers to train on, and those to hold out. splits.py has the rule."""
    from . import splits  # It needs NumPy, and a sweep must run with the standard library alone.

    return splits.split(labels, fraction, seed)
