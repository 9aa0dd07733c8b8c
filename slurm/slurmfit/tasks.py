"""Which of a job's workers this process is, and whether workers may use the network (Episode 10).

Nothing here imports TensorFlow, so a job that may not go on stops before any port is open.
"""

import json
import os
from pathlib import Path

from .messages import Refused

TRUST_VARIABLE = "SLURMFIT_TRUSTED_NETWORK"


def place() -> tuple[int, int]:
    """Return this process's number among the workers, and how many workers there are."""
    if os.getenv("TF_CONFIG", "") not in ("", "{}"):
        return _place_in_tf_config()

    count = int(os.getenv("SLURM_STEP_NUM_TASKS", "1"))
    if count == 1 or _started_from_a_terminal() or _started_by_the_batch_script():
        return 0, 1
    return int(os.environ["SLURM_PROCID"]), count


def require_trusted_network() -> None:
    """Stop, unless someone has said that the workers may open their ports.

    TensorFlow's server listens on every interface and asks for no password. It has no setting to
    change either, so workers that share one machine are as exposed as workers on several.
    """
    if os.getenv(TRUST_VARIABLE) == "1":
        return
    _, count = place()
    raise Refused(
        f"Training with {count} workers opens a network port on each, with no password. Anyone"
        " who can reach that port can run code as you, so none has been opened.\n"
        "One task needs no port, and can use all the GPUs of one node: --nodes=1 --ntasks=1\n"
        "For more, ask your administrators who can reach the compute nodes. If they say that the"
        " network can be trusted, add this line to the job script, before the program starts:\n"
        f"    export {TRUST_VARIABLE}=1"
    )


def _place_in_tf_config() -> tuple[int, int]:
    """Read the place from a TF_CONFIG that is set already."""
    problem = (
        'TF_CONFIG must be JSON that lists only "worker" addresses, and gives this task\'s'
        " index. Correct it, or unset it and let slurmfit find the workers."
    )
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        index = int(config["task"]["index"])
        addresses = config["cluster"]["worker"]
    except (ValueError, KeyError, TypeError):
        raise Refused(problem) from None
    if len(config["cluster"]) > 1:
        raise Refused(problem)
    return index, len(addresses)


def _started_from_a_terminal() -> bool:
    """Say whether we run under the shell that `srun --pty bash` opened.

    With `-n 4`, that shell is one of four tasks, but the other three do not run what is typed.
    """
    # This variable alone does not tell, because each srun and sbatch in that shell inherits it.
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    if os.getenv("SLURM_TASK_PID") == str(os.getpid()):
        return False  # srun started this very program, so it started the other workers too
    try:
        return os.readlink(_task_folder() / "fd/0").startswith("/dev/pts/")
    except OSError:  # a container may hide the shell
        return os.isatty(0)


def _started_by_the_batch_script() -> bool:
    """Say whether a job script ran us without srun.

    A job that is submitted from inside a step inherits that step's number of tasks.
    """
    try:
        return b"/slurm_script\0" in (_task_folder() / "cmdline").read_bytes()
    except OSError:
        return False


def _task_folder() -> Path:
    """Return the folder in which Linux describes the process that Slurm itself started."""
    return Path("/proc", os.getenv("SLURM_TASK_PID", "self"))
