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
- The result: results, models, finishing and usage. Using the model afterwards: predictions.
- Data: arrays, frames, rows, stored, mixing, masks, splits and batches.
- Training on the job's devices: loop, devices, precision, determinism, workers and traps.
- Many runs: sweep/, listing, overview and histories.
"""

from typing import TYPE_CHECKING, Any

from . import sources
from .folders import claim
from .messages import Refused
from .run import Run

if TYPE_CHECKING:
    from .predictions import Predictions

__all__ = ["Predictions", "Refused", "Run", "claim", "split", "take"]

sources.running()  # Read the program now, since it may be edited while it loads its data.


def __getattr__(name: str) -> Any:
    """Import Predictions when it is used. It needs NumPy, which a sweep must be able to lack."""
    if name != "Predictions":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .predictions import Predictions

    return Predictions


def split(
    labels: Any,
    fraction: float = 0.1,
    seed: int = 0,
    *,
    groups: Any = None,
    fold: int | None = None,
    folds: int = 5,
) -> tuple[Any, Any]:
    """Return the row numbers to train on, and those to hold out. splits.py has the rules.

    `groups` names each row's patient, place or day, and each group stays on one side. With `fold`,
    from 0 to `folds` - 1, that part of the rows is held out, and `fraction` is not used.
    """
    from . import splits  # It needs NumPy, and a sweep must run with the standard library alone.

    if fold is not None:
        return splits.split_fold(labels, groups, fold, folds, seed)
    if groups is not None:
        return splits.split_groups(labels, groups, fraction, seed)
    return splits.split(labels, fraction, seed)


def take(data: Any, rows: Any) -> Any:
    """Return `data[rows]` without reading or copying it. `data` may hold several arrays."""
    from .rows import take as take_rows

    return take_rows(data, rows)
