"""Drafts a request to a help desk, with what its reader would otherwise have to ask for.

People send the draft to strangers, so every word from a log goes through `redacted`, and a script
is shown only as its outline.
"""

import os
import platform
import re
import shutil
from importlib import metadata
from pathlib import Path

from tfhpc.explain.cases import Case
from tfhpc.explain.redaction import PATTERNS, redacted
from tfhpc.explain.script_outline import outline
from tfhpc.explain.table import WORDING

_PACKAGES = re.compile(r"tensorflow(-cpu|-gpu)?|(tf.)?keras|torch|jax|numpy|nvidia.cudnn.*", re.I)
_SCRIPT_LINES = 60
_SCRIPT_CHARACTERS = 200_000
_TO_FILL_IN = "..."


def draft(case: Case) -> str:
    """Return the text of the request, with dots where only the user knows the answer."""
    cause = case.found.first
    if cause and not cause.number:  # Slurm gave it, and the log does not show it
        cause = None
    if cause:
        error = redacted(cause.text.split("\n")[-1])[:70]
        trouble = WORDING["stops"].format(error=error)
        log_lines = cause.lines
    else:
        trouble = WORDING["unfinished"]
        log_lines = [event.text for event in case.found.tail[-5:]]

    job = case.job
    facts = {
        WORDING["aim"]: _TO_FILL_IN,
        WORDING["last_worked"]: _TO_FILL_IN,
        "Job": _TO_FILL_IN,
        "Log": os.path.abspath(case.log) if case.log else _TO_FILL_IN,
        WORDING["place"]: redacted(cause.place) if cause else "",
        **_versions(cause.trail if cause else ""),
        "Modules in my shell": os.getenv("LOADEDMODULES", "").replace(":", " "),
        "System": " ".join([platform.node(), platform.machine(), *platform.libc_ver()]),
    }
    if job:
        facts["Job"] = f"{job.id}, {job.state} {job.exit_code}:{job.signal} on {job.nodes}"

    job_name = f"Job {job.id}" if job else WORDING["my_job"]
    parts = [
        WORDING["subject"].format(job=job_name, trouble=trouble),
        "\n".join(f"{label}: {value}" for label, value in facts.items() if value),
        _log(log_lines),
        _script(case.script),
        WORDING["hidden"],
    ]
    return "\n\n".join(filter(None, parts))


def _log(lines: list[str]) -> str:
    if not lines:
        return ""
    rows = "\n".join(lines).split("\n")
    kept = [redacted(row) for row in rows if not PATTERNS["echoed"].match(row)]
    return _quoted(WORDING["log_says"], kept, left_out=len(rows) - len(kept))


def _script(path: str) -> str:
    if not path:
        return f"{WORDING['script']}: {_TO_FILL_IN}"
    with open(path, encoding="utf-8", errors="replace") as file:
        shown = outline(file.read(_SCRIPT_CHARACTERS), _SCRIPT_LINES)
    return _quoted(f"{WORDING['script']}, {path}, in outline", shown.lines, shown.left_out)


def _quoted(heading: str, lines: list[str], left_out: int) -> str:
    rows = [f"{heading}:", *(f"> {line}".rstrip() for line in lines)]
    if left_out:
        rows.append(WORDING["left_out"].format(count=left_out))
    return "\n".join(rows)


def _versions(trail: str) -> dict[str, str]:
    """Return the versions in the job's environment if a traceback names it, or else the shell's."""
    in_traceback = re.search(r"(/\S+?-packages)/", trail)
    if in_traceback:
        label, folder = "Environment in the traceback", in_traceback[1]
    else:
        label, folder = "Environment in my shell", _packages_of_this_shell()
    if not folder:
        return {WORDING["versions"]: _TO_FILL_IN}
    if not os.path.isdir(folder):  # then it is only words from a log
        return {label: redacted(folder), "Versions": _TO_FILL_IN}
    versions = [
        f"{package.name} {package.version}"
        for package in metadata.distributions(path=[folder])
        if _PACKAGES.fullmatch(package.name or "")
    ]
    return {label: folder, "Versions": ", ".join(sorted(versions)) or _TO_FILL_IN}


def _packages_of_this_shell() -> str:
    python = shutil.which("python") or shutil.which("python3")
    folders = list(Path(python).parents[1].glob("lib/python3*/*-packages")) if python else []
    return str(folders[0]) if folders else ""
