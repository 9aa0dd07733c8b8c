"""`launch ROLE ...`. Each role imports only what it needs, since all count as the job's memory."""

import os
import sys
from pathlib import Path

from tfhpc.trial.folder import TrialFolder


def main(path: str) -> int:
    _restore_libraries()
    folder = TrialFolder(Path(path))
    role, *arguments = sys.argv[1:]
    if role == "stand-in":
        from tfhpc.trial.node import stand_in

        return stand_in.run(folder, arguments)
    if role == "task":
        from tfhpc.trial.node import task

        return task.run(folder, arguments[0])
    from tfhpc.trial.node import keeper

    return keeper.run(folder, is_first=role == "batch")


def _restore_libraries() -> None:
    """The launcher changed LD_LIBRARY_PATH so that our Python could start. Give the job its own."""
    os.environ.pop("LD_LIBRARY_PATH", None)
    if libraries := os.environ.pop("TFHPC_TRIAL_LIBRARIES", ""):
        os.environ["LD_LIBRARY_PATH"] = libraries
