"""One file that says how the lesson ran on a compute node, for a centre to send back."""

import importlib.metadata
import os
import shlex
import subprocess
import sys
import zipfile
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

from tfhpc import hardware
from tfhpc.paths import ROOT
from tfhpc.record.transcript import neutralise

PATIENCE_SECONDS = 900  # for one command, so that a hang still leaves a report


def heading(has_gpu: bool) -> str:
    """Return the two lines that say where a transcript was made, and on what."""
    where = "a GPU node" if has_gpu else "a machine where no real GPU was used"
    parts = [f"{hardware.cpu_name()}, {hardware.allocated_cores()} cores"]
    if has_gpu:
        parts += [card.replace(", ", ", driver ") for card in hardware.driver_gpus()[0]]
    versions = [f"{name} {_version(name)}" for name in ("TensorFlow", "Keras")]
    return (
        f"# Recorded on {where}.\n# {'; '.join([*parts, ', '.join(versions)])}; {date.today()}.\n"
    )


def transcribe(command: str, folder: Path) -> tuple[str, bool]:
    """Run a command in a folder. Return what a terminal would show, and whether it succeeded."""
    words = shlex.split(command)
    env = os.environ | {"PYTHONUNBUFFERED": "1"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env.get('PATH', '')}"
    log = folder / ".transcript"  # A pipe would stay open in the children of a killed command.
    with log.open("wb") as file:
        try:
            done = subprocess.run(
                words,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                timeout=PATIENCE_SECONDS,
            )
            ending = f"[It ended with status {done.returncode}.]\n" if done.returncode else ""
        except subprocess.TimeoutExpired:
            ending = f"[It was stopped after {PATIENCE_SECONDS} s.]\n"
        except OSError as error:
            ending = f"[It could not start: {error.strerror}.]\n"
    printed = log.read_text(encoding="utf-8", errors="replace")
    log.unlink()
    return f"$ {command}\n{printed}{ending}", not ending


def summary(junit: Path, commands: dict[str, bool], has_gpu: bool) -> str:
    """List every test that failed or was skipped, and how each command ended."""
    lines = [heading(has_gpu)]
    passed = 0
    for case in ElementTree.parse(junit).iter("testcase"):
        outcomes = [part for part in case if part.tag in ("failure", "error", "skipped")]
        if not outcomes:
            passed += 1
            continue
        word = "skipped" if outcomes[0].tag == "skipped" else "FAILED"
        reason = outcomes[0].get("message", "").partition("\n")[0][:200]
        lines.append(f"{word}: {case.get('classname')} {case.get('name')}: {reason}")
    lines.append(f"passed: {passed} notebook cells and tests")
    lines += [f"{'passed' if ok else 'FAILED'}: {command}" for command, ok in commands.items()]
    return "\n".join(lines) + "\n"


def pack(path: Path, texts: dict[str, str], folders: list[Path]) -> None:
    """Write the texts as a zip file, without the names of the user, the host or these folders."""
    names = {ROOT: "/home/you/lesson", Path(sys.prefix): "/home/you/workbook/.venv"}
    names |= dict.fromkeys(folders, "/home/you/workbook")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in texts.items():
            archive.writestr(name, neutralise(text, names))


def _version(package: str) -> str:
    """A centre's module may have installed TensorFlow under another name."""
    for name in (package, f"{package}-cpu"):
        try:
            return importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
    return "of unknown version"
