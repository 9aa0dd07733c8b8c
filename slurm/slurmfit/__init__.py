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

from . import sources
from .folders import claim
from .messages import Refused
from .run import Run
from .splits import split

__all__ = ["Refused", "Run", "claim", "split"]

sources.running()  # Read the program now, since it may be edited while it loads its data.
