"""Running one notebook in the sandbox, in a throwaway copy of the workbook and within limits."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

import tfhpc
from tfhpc import data, sandbox
from tfhpc.checks import CORRECT, TO_DO
from tfhpc.checks.starters import is_project_step
from tfhpc.errors import UserError
from tfhpc.lesson import copies
from tfhpc.paths import ROOT
from tfhpc.text import printable
from tfhpc.workshop import staged

ENDED_EARLY = "its process ended early"
_WORKBOOK = Path("/workbook")  # where the sandbox shows the copy
# The parts of the lesson that tfhpc itself reads. An instructor may keep other files beside them.
_LESSON = ("_toc.yml", "episodes", "recorded", "requirements", "sites", "slurm", "workshops")
_MOST_OUTPUT = 10**7  # bytes
_LIBRARIES_TEST = "import h5py, keras, matplotlib.pyplot, tensorflow"


@dataclass(frozen=True)
class Setting:
    """What every notebook runs with."""

    lesson_files: copies.Files
    seconds: float
    gigabytes: float
    software: list[Path]  # further folders that the notebooks may read
    private: list[Path]  # folders that they may not read, wherever these lie


@dataclass
class Result:
    """What came of running a notebook."""

    verdicts: dict[str, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)  # one for each cell that failed
    stopped: str = ""  # why it did not reach its end
    changed: list[str] = field(default_factory=list)  # exercises that were right, and then wrong


def require_working(setting: Setting) -> None:
    """Stop unless TensorFlow works in the sandbox. Otherwise the whole class would get no marks."""
    sandbox.require()
    result = run((_LIBRARIES_TEST,), replace(setting, seconds=600, gigabytes=64))
    problem = result.errors[0] if result.errors else result.stopped
    if problem:
        raise UserError(
            f"Python or its libraries do not work in the sandbox: {problem}\n"
            "If they work outside it, they need a folder that the sandbox hides, such as the one"
            " that holds your cluster's modules. Name it with --software, as in --software /apps."
        )


def run(cells: tuple[str, ...], setting: Setting) -> Result:
    """Run a notebook's cells, and return the verdicts of its checks."""
    runner = f"{__package__}.runner"
    command = [sys.executable, "-m", runner, str(_WORKBOOK / "cells.json")]
    with (
        tempfile.TemporaryDirectory(prefix="marking-", ignore_cleanup_errors=True) as name,
        tempfile.TemporaryFile() as output,
    ):
        folder = Path(name)
        copies.write(setting.lesson_files, folder / "workbook")
        for subfolder in ("workbook/notebooks", "tmp", "shm"):
            (folder / subfolder).mkdir(parents=True, exist_ok=True)
        (folder / "workbook/cells.json").write_text(json.dumps(cells))
        with sandbox.running(command, _view(folder, setting), output) as process:
            limit_reached = _wait_within_limits(process, setting)
        # Nothing is read back from the folder, where the notebook could have left a link.
        output.seek(0)
        lines = output.read(_MOST_OUTPUT).decode(errors="replace").splitlines()
    return _result(lines, limit_reached)


def _view(folder: Path, setting: Setting) -> sandbox.View:
    """Show the software and the staged data, and nothing else of the instructor's."""
    source = Path(tfhpc.__file__).parent
    # A cluster's modules add their packages and libraries to these two search paths.
    packages = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    library_path = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    libraries = [path for path in library_path if Path(path).name in ("lib", "lib64")]
    # Only these parts of the environment's folder, which may also hold the instructor's own files.
    python = [
        Path(prefix, part)
        for prefix in (sys.prefix, sys.base_prefix, Path(sys.executable).resolve().parents[1])
        for part in ("bin", "lib", "lib64", "pyvenv.cfg")
    ]
    lesson = [ROOT / name for name in _LESSON]
    search_path = [path for path in packages if path != sysconfig.get_path("purelib")]
    if str(source.parent) not in packages:
        search_path.insert(0, str(source.parent))
    return sandbox.View(
        readable=[
            *python,
            *map(Path, packages + libraries),
            source,
            *lesson,
            *staged.paths().values(),
            *setting.software,
        ],
        writable={
            _WORKBOOK: folder / "workbook",
            Path("/tmp"): folder / "tmp",
            Path("/dev/shm"): folder / "shm",
        },
        hidden=setting.private,
        variables={
            "HOME": str(_WORKBOOK),
            "USER": "student",
            "LANG": "C.UTF-8",
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "PYTHONPATH": ":".join(search_path),
            "LD_LIBRARY_PATH": ":".join(libraries),
            "TFHPC_DATA": str(data.folder().absolute()),
            "CUDA_VISIBLE_DEVICES": "",
            "MPLBACKEND": "agg",
        },
        folder=_WORKBOOK / "notebooks",
    )


def _wait_within_limits(process: subprocess.Popen[bytes], setting: Setting) -> str:
    """Wait for the process, or until it reaches a limit, and then say which."""
    deadline = time.monotonic() + setting.seconds
    while process.poll() is None:
        # Memory is sampled, as Slurm does it. TensorFlow reserves far more addresses than it uses.
        if _bytes_used(process.pid) > setting.gigabytes * 2**30:
            return f"stopped at the memory limit of {setting.gigabytes:g} GB"
        if time.monotonic() > deadline:
            return f"stopped at the time limit of {setting.seconds:g} s"
        time.sleep(0.1)
    return ""


def _bytes_used(pid: int) -> int:
    used = 0
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                used += child.memory_info().rss
    return used


def _result(lines: list[str], limit_reached: str) -> Result:
    """Read the runner's output. A student's code may have added anything to it."""
    result = Result(stopped=limit_reached or ENDED_EARLY)
    last_other_line = ""
    for line in lines:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            event = None
        match event:
            case ["verdict", str(exercise), str(verdict)]:
                _add_verdict(result, exercise, verdict)
            case ["error", str(message)]:
                result.errors.append(_short(message))
            case ["ended"]:
                result.stopped = ""
            case _:
                last_other_line = line
    if result.stopped and last_other_line:
        result.errors.append(_short(last_other_line))  # why bwrap or Python could not start
    return result


def _add_verdict(result: Result, exercise: str, verdict: str) -> None:
    """The last answer counts, or a loop over all options would earn the mark."""
    if is_project_step(exercise):
        return  # The student's project/ is not here, so the verdict is not about their work.
    earlier = result.verdicts.get(exercise)
    if earlier and verdict == TO_DO:
        return  # The untouched starter is still there, below the student's own cell.
    if earlier == CORRECT and verdict != CORRECT:
        result.changed.append(exercise)
    result.verdicts[exercise] = verdict


def _short(message: str) -> str:
    return printable(" ".join(message.split()))[:200]
