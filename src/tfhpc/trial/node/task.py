"""Joins the node's view, and there runs and measures the script, or one task of an srun."""

import errno
import os
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from tfhpc.measure import Allocation, Sampler, Usage
from tfhpc.measure.wrapper import Command
from tfhpc.scheduler.values import expanded
from tfhpc.trial import view
from tfhpc.trial.folder import TrialFolder
from tfhpc.trial.node import node_name, relay

CANNOT_RUN = 127


def run(folder: TrialFolder, step_name: str) -> int:
    plan = folder.plan()
    step = folder.read(f"steps/{step_name}")
    if step_name == "batch":
        os.environ.update(plan.variables)
        # A job inherits this if it is submitted from an srun. Programs that check it against
        # SLURM_TASK_PID cannot do so in the view, where processes have other numbers.
        os.environ.pop("SLURM_STEP_NUM_TASKS", None)
    held = Allocation.current()  # This asks Slurm, which is easier from outside the view.
    if plan.is_confined:
        view.join(folder.read(f"nodes/{node_name()}")["holder"])
    relay.catch_up(folder)

    name = f"{node_name()}-{os.urandom(4).hex()}"
    record = {
        "name": name,
        "node": node_name(),
        "step": step_name,
        "rank": int(os.getenv("SLURM_PROCID", "0")),
        "began": time.time(),
        "held": asdict(held),
    }

    def save(usage: Usage, status: int | None = None) -> None:
        with suppress(OSError):
            folder.write(f"tasks/{name}", record | {"usage": asdict(usage), "status": status})

    _set_variables(folder, name)
    sampler = Sampler(held, on_sample=save, wrapper=True)
    try:
        os.chdir(step["folder"])
        _redirect(step)
        command = Command(step["command"], sampler.tree.ignored)
    except OSError as error:
        reason = error.strerror
        if error.errno == errno.ENOEXEC:
            reason = "its first line does not name an interpreter, such as #!/bin/bash"
        message = f"{error.filename}: {reason}"
        folder.add_event("cannot-start", message=message)
        print(message, file=sys.stderr)
        return CANNOT_RUN
    with sampler:
        status = command.wait()
    usage = sampler.usage
    usage.peak_memory_mib = max(usage.peak_memory_mib, command.peak_memory_mib)
    save(usage, status)
    relay.catch_up(folder)
    return status if status >= 0 else 128 - status


def _set_variables(folder: TrialFolder, task: str) -> None:
    os.environ["TFHPC_TRIAL_TASK"] = task
    os.environ.pop("TFHPC_TRIAL_PARENT", None)
    os.environ["PYTHONUNBUFFERED"] = "1"  # The last words of a program that is stopped matter.
    os.environ["WANDB_MODE"] = "offline"  # The view does not cover what is sent to a service.
    for name, ours in (("PYTHONPATH", folder.hooks), ("PATH", folder.stand_ins)):
        others = os.getenv(name, os.defpath if name == "PATH" else "")
        if others.partition(":")[0] != str(ours):
            os.environ[name] = f"{ours}:{others}" if others else str(ours)


def _redirect(step: dict[str, Any]) -> None:
    """Open the files of srun's --input, --output and --error. Slurm would open the real ones."""
    letters = {"j": "JOB_ID", "s": "STEP_ID", "t": "PROCID", "n": "NODEID", "x": "JOB_NAME"}
    letters |= {"A": "ARRAY_JOB_ID", "a": "ARRAY_TASK_ID", "u": "JOB_USER"}
    values = {letter: os.getenv(f"SLURM_{name}", "0") for letter, name in letters.items()}
    values |= {"N": node_name(), "J": f"{values['j']}.{values['s']}"}
    patterns = [step.get("input"), step.get("output"), step.get("error") or step.get("output")]
    for stream, pattern in enumerate(patterns):
        if not pattern or pattern == "all" or pattern.isdecimal():
            continue
        path = os.devnull if pattern == "none" else expanded(pattern, values)
        mode = os.O_WRONLY | os.O_CREAT | os.O_APPEND if stream else os.O_RDONLY
        os.dup2(os.open(path, mode, 0o666), stream)
