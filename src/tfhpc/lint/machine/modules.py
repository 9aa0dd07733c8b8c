"""Asks the cluster's module system what a `module` line would do, and does none of it."""

import ast
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress

from tfhpc.lint import names
from tfhpc.lint.faults import Fault, error
from tfhpc.lint.machine.session import Session
from tfhpc.lint.programs import Run

_SECONDS = 5
_ACTIONS = ("load", "add", "purge", "unload", "rm", "swap", "switch", "reset")
_QUESTIONS = ("list", "avail", "av", "spider", "show", "help", "whatis")
_OTHERS = ("use", "unuse", "restore", "try-load", "save")
_UNKNOWN = r"""(?:are unknown: "|locate a modulefile for ')([^"']+)"""
_NEEDS_ANOTHER = r'exist but cannot be loaded as requested: "([^"]+)'
_SETTING = r"""(?m)^os\.environ\[["'](\w+)["']\] *= *(.*?);?$"""
_REMOVAL = r"""(?m)^del os\.environ\[["'](\w+)["']\]"""


def command(session: Session, run: Run) -> Iterator[Fault]:
    words = [session.expand(word) for word in run.words[1:]]
    arguments = [word for word in words if word]
    action = next((word for word in arguments if not word.startswith("-")), "list")
    if action in _QUESTIONS:
        return
    if run.name == "ml" and action not in (*_ACTIONS, *_OTHERS):
        action, arguments = "load", ["load", *arguments]
    done = None
    if action in _ACTIONS and all(words) and not _is_users_own(session, arguments):
        done = _ask(session, arguments)
    if done and not done.returncode and "_mlstatus = False" not in done.stdout:
        _apply(session, done.stdout)
        return
    if done:
        yield from _refusal(session, run, " ".join(done.stderr.split()))
    session.lose_track()


def _is_users_own(session: Session, arguments: list[str]) -> bool:
    """A module file is a program, and one in the user's home is the user's code."""
    folders = session.variables.get("MODULEPATH", "").split(":")
    own = [folder for folder in folders if session.home and folder.startswith(session.home + "/")]
    families = {word.partition("/")[0] for word in arguments}
    listed = {name.removesuffix(".lua") for folder in own for name in names.names_in(folder)}
    return bool(families & listed)


def _ask(session: Session, arguments: list[str]) -> subprocess.CompletedProcess[str] | None:
    """Both Lmod and Environment Modules can print their changes in Python's syntax."""
    program = session.variables.get("LMOD_CMD") or session.variables.get("MODULES_CMD")
    if not program or not session.variables.get("MODULEPATH"):
        return None
    try:
        return subprocess.run(
            [program, "python", *arguments],
            env=session.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_SECONDS,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None


def _apply(session: Session, output: str) -> None:
    before = session.variables.get("PATH", "").split(":")
    for name, value in re.findall(_SETTING, output):
        with suppress(SyntaxError, ValueError):
            session.variables[name] = str(ast.literal_eval(value))
    for name in re.findall(_REMOVAL, output):
        session.variables.pop(name, None)
    after = session.variables.get("PATH", "").split(":")
    session.chosen_folders += [os.path.normpath(one) for one in after if one not in before]
    # A module may also define commands, or have the shell run some, as conda's often does.
    rest = re.sub(rf"{_SETTING}|^(del os|import os|_mlstatus|#).*", "", output)
    if rest.strip():
        session.knows_software = False


def _refusal(session: Session, run: Run, said: str) -> Iterator[Fault]:
    sure = not session.may_be_for_another_machine
    if found := re.search(_UNKNOWN, said):
        family = found[1].partition("/")[0]
        message = f"There is no module {found[1]} here. `module spider {family}` lists versions."
        yield error(run.line, "missing-module", message, sure=sure)
    elif found := re.search(_NEEDS_ANOTHER, said):
        message = (
            f"The module {found[1]} needs another to be loaded first. "
            f"`module spider {found[1]}` says which."
        )
        yield error(run.line, "missing-module", message, sure=sure and not session.is_login_shell)
