"""Train any Keras model on a Slurm cluster: through time limits, and on all of a job's devices.

    with slurmfit.Run("runs/first", seed=0, settings={"width": 64}) as run:
        model = build_and_compile()
        history = run.fit(model, x, y, batch_size=256, epochs=40)
        run.finish(model, test_mae=...)

Start reading at run.py. Importing the package does not start TensorFlow.
"""

from .folders import claim
from .messages import Refused
from .run import Run
from .splits import split

__all__ = ["Refused", "Run", "claim", "split"]
