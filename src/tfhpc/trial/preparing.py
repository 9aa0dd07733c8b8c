"""Fills a trial's folder with what its nodes need."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from tfhpc import scheduler
from tfhpc.trial.folder import Plan, TrialFolder
from tfhpc.trial.node.broker import COMMANDS


def prepare(folder: TrialFolder, plan: Plan, script: str) -> None:
    folder.write_plan(plan)
    inside = Path(__file__).with_name("inside")
    shutil.copytree(inside, folder.hooks, ignore=shutil.ignore_patterns("__pycache__"))
    _write_program(folder.script, _watched(script, folder))
    _write_program(folder.launcher, _launcher(folder))
    for name in COMMANDS:
        call = shlex.join([str(folder.launcher), "stand-in", name])
        _write_program(folder.stand_ins / name, f'#!/bin/bash\nexec {call} "$@"\n')
    folder.log.touch()


def _watched(script: str, folder: TrialFolder) -> str:
    """Return the script with the trial's hooks in it. Every line keeps its number."""
    if not re.match(r"#!.*sh\b", script):
        return script
    hooks = shlex.quote(str(folder.hooks))
    # An assignment in front of a command, as in `PYTHONPATH=. python train.py`, would drop them.
    script = re.sub(r"(?<=\s)PYTHONPATH=", lambda found: f"{found[0]}{hooks}:", script)
    lines = script.split("\n")
    first_command = scheduler.read_directives(script).end - 1
    if first_command >= len(lines):
        return script
    read_hooks = f'[ -z "${{BASH_VERSION:-}}" ] || . {hooks}/shell.sh'
    if first_command > 1:  # The line above is a comment, or empty.
        lines[first_command - 1] = read_hooks
    else:
        lines[first_command] = f"{read_hooks}; {lines[first_command]}"
    # The hooks look at a pipeline when the next command begins, so there must be one.
    return "\n".join([*lines, "", "(exit $?)", ""])


def _launcher(folder: TrialFolder) -> str:
    """The job may change PATH, PYTHONPATH and its modules, and our Python must still start."""
    path = [os.path.abspath(place) for place in sys.path[1:] if place]
    path.append(str(Path(__file__).parents[2]))
    code = (
        f"import sys; sys.path[:] = {path!r}; from tfhpc.trial.node.main import main;"
        f" sys.exit(main({str(folder.path)!r}))"
    )
    return "\n".join(
        [
            "#!/bin/bash",
            "export TFHPC_TRIAL_LIBRARIES=${LD_LIBRARY_PATH:-}",
            f"export LD_LIBRARY_PATH={shlex.quote(os.getenv('LD_LIBRARY_PATH', ''))}",
            f'exec {shlex.join([sys.executable, "-I", "-B", "-c", code])} "$@"',
            "",
        ]
    )


def _write_program(path: Path, text: str) -> None:
    path.write_text(text, errors="surrogateescape")
    path.chmod(0o700)
