"""Runs a recipe in a fresh copy of the lesson, and labels what it printed."""

import importlib.metadata
import os
import pwd
import re
import socket
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

from tfhpc import hardware, scheduler, sites
from tfhpc.errors import UserError
from tfhpc.lesson.copies import trial_copy
from tfhpc.paths import ROOT
from tfhpc.record import recipe

_COPY = "/home/you/workbook"


def record(path: Path, site: sites.Site, env: dict[str, str], parent: Path | None = None) -> str:
    """`env` chooses the cluster, and `parent` is a folder that its compute nodes can see."""
    practice = scheduler.is_practice(env)
    with tempfile.TemporaryDirectory(prefix="recording-", dir=parent) as name:
        folder = Path(name).resolve()
        copy = trial_copy(folder / "workbook", site, also=("notebooks", "solutions", "recorded"))
        (folder / "jobs").touch()
        (folder / "recipe.sh").write_text(recipe.script(path, practice), encoding="utf-8")
        env = env | {
            "PATH": f"{copy}/.venv/bin:{env['PATH']}",
            "RECORD_JOBS": str(folder / "jobs"),
            "RECORD_POLL": "0.3" if practice else "5",
            "PYTHONUNBUFFERED": "1",  # keeps output and errors in the order a terminal shows
        }
        names = {copy: _COPY, Path(sys.prefix): f"{_COPY}/.venv", ROOT: "/home/you/lesson"}
        if practice:
            (folder / "tmp").mkdir()
            env["TMPDIR"] = str(folder / "tmp")
            names[folder / "tmp"] = "/tmp"
            names[Path(env["SLURM_CONF"]).parent] = "/tmp/tfhpc-cluster"
        done = subprocess.run(
            ["bash", folder / "recipe.sh"],
            cwd=copy,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise UserError(f"{path.name} did not run as written. Its end:\n{done.stdout[-3000:]}")
        text = re.sub(r"^.*/recipe\.sh: line \d+:", "bash:", done.stdout, flags=re.MULTILINE)
        return _label(site, env, copy, practice) + neutralise(text, names)


def neutralise(text: str, folders: dict[Path, str]) -> str:
    """Replaces these folders, and this machine's Python, home, user and host, by neutral names."""
    user = pwd.getpwuid(os.getuid())
    folders = {Path(sys.base_prefix): "/usr", Path(user.pw_dir): "/home/you"} | folders
    names = {str(form): new for old, new in folders.items() for form in (old, old.resolve())}
    names.pop("/", None)
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    text = re.sub(rf"(?<![\w/.-])({longest_first})(?![\w-])", lambda m: names[m[0]], text)
    host = socket.gethostname()
    # squeue cuts a name at eight characters.
    words = {user.pw_name: "you", user.pw_name[:8]: "you", host: "host", host.split(".")[0]: "host"}
    words.pop("localhost", None)
    for old, new in words.items():
        word = rf"(?<![\w.-]){re.escape(old)}(?![\w-])"
        text = re.sub(rf"(?<=  ){word}", new.rjust(len(old)), text)  # keeps a column straight
        text = re.sub(word, new, text)
    return text


def _label(site: sites.Site, env: dict[str, str], copy: Path, practice: bool) -> str:
    if practice:
        where = "the practice cluster: a real Slurm, but no real GPU was used"
        machine = f"{hardware.cpu_name()}, {hardware.reachable_cores()} cores"
    else:
        where, machine = site.title, _gpu_node(site, env, copy)
    versions = [f"{name} {importlib.metadata.version(name)}" for name in ("TensorFlow", "Keras")]
    versions.append(f"Slurm {scheduler.run('sbatch', '--version', env=env).split()[-1]}")
    return f"# Recorded on {where}.\n# {machine}; {', '.join(versions)}; {date.today()}.\n\n"


def _gpu_node(site: sites.Site, env: dict[str, str], copy: Path) -> str:
    probe = (
        "sed -n 's/^model name.*: //p' /proc/cpuinfo | sort -u; "
        "nvidia-smi --query-gpu=name --format=csv,noheader | sort -u"
    )
    options = [*sites.resource_options(site, gpus=1, minutes=2), "--output=hardware.txt"]
    scheduler.run("sbatch", "--wait", *options, f"--wrap={probe}", env=env, cwd=copy)
    return "A GPU node has: " + ", ".join((copy / "hardware.txt").read_text().splitlines())
