"""Tests the usual cause of a failure against the script, the files and Slurm's record."""

import json
import os
import re
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tfhpc.explain.cases import Case
from tfhpc.explain.diagnosis import Event
from tfhpc.explain.memory import MEGABYTE
from tfhpc.explain.table import entries
from tfhpc.lint import Fault, names
from tfhpc.lint.here import lint_here
from tfhpc.lint.programs import read_small_file

_PATH = (
    r"""(?:can't open file '|No such file or directory: b?'|name = '|filepath=|found at """
    r"""|Unable to open file |does not exist at: |cannot (?:stat|access) ')(?P<one>[^'{\n]+?)"""
    r"""(?:'|/\{|\. |\s*$)|(?:: cd: |line \d+: |^\w+: )(?P<other>[^:\n]+): No such file"""
)
_KERAS_FILE = r"[^\s'\"=]+\.keras\b"
_NAME = (
    r"No module named '?(\w+)|name '(\w+)' is not defined|([^\s:]+): command not found"
    r"""|arguments(?: are required)?: (-[\w-]+)|argument (?:-\w/)?(--[\w-]+)|unknown: "([^"]+)"""
    r"|conda environment: (\S+)"
)
# Faults of a script that account for a failure, if they name the same thing as the log does.
_BY_NAME = {
    "wrong-environment": "missing-package", "missing-package": "missing-package",
    "undefined-name": "undefined-name", "command-not-found": "missing-program",
    "arguments": "program-option", "unknown-module": "missing-module",
    "conda-environment": "missing-environment",
}  # fmt: skip
_WRONG_SET_UP = ("missing-environment", "conda-hook", "activation", "wrong-python")
# Faults that account for a failure whatever the log names.
_BY_RULE = {
    "wrong-environment": _WRONG_SET_UP,
    "missing-package": _WRONG_SET_UP,
    "arguments": ("broken-line", "pasted", "container-option"),
    "broken-line": ("broken-line",),
    "python-syntax": ("python-syntax", "wrong-interpreter"),
    "conda-activate": ("conda-hook",),
    "interpreter": ("first-line", "file-format"),
    "not-a-script": ("first-line", "file-format"),
    "line-endings": ("file-format",),
    "sbatch-option": ("directive-syntax", "unknown-option", "bad-value", "not-expanded"),
    "no-log": ("log-folder",),
    "step-request": ("step-too-large",),
    "unhandled-signal": ("signal",),
    "no-gpu": ("no-gpu", "gpu-numbers", "container-option"),
    "gpu-index": ("too-few-gpus", "gpu-numbers"),
    "rendezvous": ("rendezvous", "idle-nodes"),
    "waiting-for-workers": ("rendezvous", "idle-nodes", "idle-tasks"),
}


@dataclass(frozen=True)
class Finding:
    """What the things at hand show. With a `title`, they settle the cause, and that is it."""

    says: str
    title: str = ""
    fix: str = ""  # a corrected line, or a command
    keeps_advice: bool = False  # the entry's own meaning and fix still apply


def examine(case: Case) -> Finding | None:
    """Return the first finding that settles the cause, or else the first that says anything."""
    cause = case.found.first
    if not cause or not cause.entry:
        return None
    tests = (_record, _keras_file, _script, _path, _hidden_library, _space)
    first = None
    for test in tests:
        finding = test(case, cause)
        if finding and finding.title:
            return finding
        first = first or finding
    return first


def _title(name: str) -> str:
    return next(entry.title for entry in entries() if entry.name == name)


def _record(case: Case, cause: Event) -> Finding | None:
    job = case.job
    if not job:
        return None
    if cause.name in ("no-gpu", "cuda-libraries", "stub-library", "old-driver"):
        if job.has_gpu:
            return Finding("The job did ask for a GPU, so a missing request is not the cause.")
        return Finding("Slurm's record shows no request for a GPU. Most clusters then give none.")
    is_about_memory = cause.name in ("out-of-memory", "killed", "worker-died", "bus-error")
    if not (is_about_memory and job.memory_peak and job.memory_asked):
        return None
    says = (
        f"Slurm measured {job.memory_peak / MEGABYTE:,.0f} MB, of the "
        f"{job.memory_asked / MEGABYTE:,.0f} MB that the job asked for."
    )
    if job.memory_peak < 0.9 * job.memory_asked:
        return Finding(f"{says} It measures only now and then, so it can miss a sudden rise.")
    if cause.name in ("out-of-memory", "killed") and job.state != "CANCELLED":
        return Finding(says, _title("out-of-memory"), keeps_advice=True)
    return Finding(says)


def _script(case: Case, cause: Event) -> Finding | None:
    if cause.name not in (*_BY_NAME, *_BY_RULE) or not case.script or not case.place:
        return None
    text = read_small_file(Path(case.script))
    if text is None:
        return None
    if case.log and os.path.getmtime(case.script) > os.path.getmtime(case.log):
        return Finding("The script has been changed since this job ran, so it was not checked.")
    named = re.search(_NAME, " ".join(cause.lines))
    name = next(filter(None, named.groups())) if named else ""
    faults = lint_here(text, folder=case.place, test_only=False)
    errors = [fault for fault in faults if fault.level == "error"]
    if case.job and case.job.has_gpu:  # it was asked for on sbatch's command line
        errors = [fault for fault in errors if fault.rule != "no-gpu"]
    for fault in errors:
        if fault.rule in _BY_RULE.get(cause.name, ()):
            return _from_fault(fault, f"Line {fault.line} of the job script has a fault")
    for fault in errors:
        is_named = name and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", fault.message)
        if is_named and fault.rule == _BY_NAME.get(cause.name):
            title = _title("missing-package" if fault.rule == "missing-package" else cause.name)
            return _from_fault(fault, title, keeps_advice=not fault.fix)
    return None


def _from_fault(fault: Fault, title: str, keeps_advice: bool = False) -> Finding:
    return Finding(
        f"Line {fault.line} of the script: {fault.message}", title, fault.fix, keeps_advice
    )


def _named_path(case: Case, cause: Event, written: str) -> Path | None:
    """Return the path, if this machine can say anything about it."""
    if not case.place:
        return None
    if os.path.isabs(written):
        # With only the top of the path here, the log may be from another machine.
        path = Path(written)
        is_ours = not names.is_missing(path) or len(names.first_missing(path).parts) > 3
        return path if is_ours or path.parent == case.place else None
    text = read_small_file(Path(case.script)) if case.script else None
    stays = text is not None and not re.search(r"(?m)^[^#]*\b(cd|pushd|chdir)\b", text)
    program = read_small_file(case.place / cause.place.rpartition(", line")[0]) or ""
    return case.place / written if stays and "chdir" not in program else None


def _path(case: Case, cause: Event) -> Finding | None:
    if cause.name not in ("wrong-folder", "file-not-found", "cannot-write"):
        return None
    found = re.search(_PATH, cause.text, re.MULTILINE)
    written = (found["one"] or found["other"]) if found else ""
    is_command = "_execute_child" in cause.trail
    path = _named_path(case, cause, written) if written and not is_command else None
    if not path or not case.place:
        return None
    if not names.is_missing(path):
        return Finding(
            f"{written} is there now, so its name is right. Either it was made after the job "
            "looked, or the compute node or the container cannot see it."
        )
    # Python prints the program's whole path, even where the script has a relative one.
    if path.is_relative_to(case.place):
        written = str(path.relative_to(case.place))
    if meant := names.nearest_path(written, case.place):
        says = f"There is no {written}, but there is {meant}. If you meant that, correct the name."
        return Finding(says, "The file is not there, but one with a similar name is")
    other = names.folder_that_has(written, case.place)
    if other and case.job:
        says = (
            f"The job ran in {case.place}, which has no {written}. That is in {other}. "
            "Submit from there, or write the path in full."
        )
        return Finding(says, "The job ran in another folder than its path starts from")
    absent = names.first_missing(path)
    return Finding(f"{absent.parent} is here, and has no {absent.name} or any similar name.")


def _keras_file(case: Case, cause: Event) -> Finding | None:
    """Keras gives the same errors for a file that is absent, damaged or of another version."""
    found = re.search(_KERAS_FILE, f"{cause.text} {cause.trail}")
    if cause.name not in ("damaged-file", "other-version", "keras-file-unread") or not found:
        return None
    path = _named_path(case, cause, found[0])
    if not path:
        return None
    if names.is_missing(path):
        return Finding(f"There is no {found[0]} now. Check the path first.")
    try:
        with zipfile.ZipFile(path) as archive, archive.open("metadata.json") as metadata:
            version = json.loads(metadata.read(10_000))["keras_version"]
    except zipfile.BadZipFile:
        with path.open("rb") as file:
            start = file.read(4)
        if start == b"\x89HDF":
            says = (
                f"{found[0]} is an HDF5 file, as old versions wrote whatever its name. "
                "Rename it to end in .h5, and load that."
            )
            return Finding(says, _title("other-version"))
        says = f"{found[0]} has {path.stat().st_size:,} bytes, and is not a whole zip file."
        return Finding(f"{says} Use an earlier copy, or save it again.", _title("damaged-file"))
    except (OSError, KeyError, ValueError, TypeError):
        return None
    says = f"{found[0]} is there and opens. Keras {version} saved it."
    if cause.name == "keras-file-unread":
        return Finding(says, _title(cause.name), keeps_advice=True)
    return Finding(says)


def _hidden_library(case: Case, cause: Event) -> Finding | None:
    found = re.search(r"(?:module|from) '(\w+)'", cause.text)
    if cause.name not in ("shadowed-module", "version-mismatch") or not found or not case.place:
        return None
    own = case.place / f"{found[1]}.py"
    if os.path.isfile(own):
        return Finding(
            f"There is a file {own}. Python imports it in place of any library so named."
        )
    return None


def _space(case: Case, cause: Event) -> Finding | None:
    if cause.name not in ("disk-full", "cannot-write") or not case.job or not case.place:
        return None
    free = shutil.disk_usage(case.place).free
    return Finding(f"The disk of the job's folder has {free / 2**30:,.1f} GB free now.")
