"""Calls Slurm's commands, on a real cluster or the practice one."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tfhpc.errors import UserError


def run(*command: str, env: dict[str, str] | None = None, cwd: Path | None = None) -> str:
    """The command's output. Slurm's own words become the error if it fails."""
    env = dict(os.environ if env is None else env)
    if not shutil.which(command[0], path=env.get("PATH")):
        raise UserError(
            f"There is no {command[0]} here. Run this on a login node, or on a practice cluster."
        )
    # A user's own display settings would change what we read.
    env = {k: v for k, v in env.items() if not k.startswith(("SQUEUE_", "SINFO_", "SLURM_TIME_"))}
    done = subprocess.run(
        command, env=env, cwd=cwd, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise UserError(" ".join(done.stderr.split()) or f"{command[0]}: {done.stdout.strip()}")
    return done.stdout


def is_practice(env: dict[str, str] | None = None) -> bool:
    settings = run("scontrol", "show", "config", env=env)
    return bool(re.search(r"^TaskProlog .*/tfhpc-cluster-", settings, re.MULTILINE))


def authentication_sockets() -> list[str]:
    """Return the socket of munge that Slurm's commands use, if it is not the default one."""
    settings = run("scontrol", "show", "config")
    return re.findall(r"^AuthInfo +=.*?(?:socket=| )(/[^,\n]+)", settings, re.MULTILINE)
