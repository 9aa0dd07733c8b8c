"""Second opinions, from sbatch and ShellCheck where they are installed."""

import json
import re
import shutil
import subprocess

from tfhpc.errors import UserError
from tfhpc.lint.faults import Fault, error

# ShellCheck's codes for slips that change what a job runs: a space after \, a comment inside a
# continued line, pasted dashes, quotes and spaces, and spaces round an assignment's =.
_FATAL = {1101, 1143, 1100, 1110, 1018, 1068, 2283, 2290, 2284, 2281, 2215}
_UNPARSED = 1073  # only advice, because a template's <blanks> cause it too


def _run(command: list[str], text: str, seconds: float) -> subprocess.CompletedProcess[str] | None:
    if not shutil.which(command[0]):
        return None
    try:
        return subprocess.run(
            command, input=text, capture_output=True, timeout=seconds, errors="replace"
        )
    except subprocess.TimeoutExpired:
        return None


def slurm_version() -> tuple[int, ...] | None:
    done = _run(["sbatch", "--version"], "", seconds=5)
    found = re.search(r" (\d+)\.(\d+)", done.stdout) if done else None
    return (int(found[1]), int(found[2])) if found else None


def ask_sbatch(text: str) -> list[Fault]:
    """Whether this cluster would take the request. Nothing is submitted."""
    done = _run(["sbatch", "--test-only"], text, seconds=60)
    said = " ".join(done.stderr.replace("sbatch: ", "").split()) if done else ""
    if not done or re.search("configuration source|Unable to contact slurm controller", said):
        raise UserError("--test-only got no answer from Slurm. Use it on a login node.")
    return [error(1, "test-only", f"sbatch says: {said}")] if done.returncode else []


def ask_shellcheck(text: str) -> list[Fault]:
    if not re.search(r"\b(ba)?sh\b", text.partition("\n")[0]):
        return []
    codes = ",".join(map(str, sorted(_FATAL | {_UNPARSED})))
    command = ["shellcheck", "--norc", "--shell=bash", "--format=json", f"--include={codes}", "-"]
    done = _run(command, text, seconds=10)
    notes = json.loads(done.stdout) if done and done.stdout.startswith("[") else []
    return [
        error(n["line"], "shellcheck", f"{n['message']} (SC{n['code']})", sure=n["code"] in _FATAL)
        for n in notes
    ]
