"""Second opinions, from sbatch and ShellCheck where they are installed."""

import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from tfhpc.errors import UserError
from tfhpc.lint.faults import Fault, error
from tfhpc.lint.job import Job
from tfhpc.scheduler import options

# ShellCheck's codes for slips that change what a job runs: a space after \, a comment inside a
# continued line, pasted dashes, quotes and spaces, and spaces round an assignment's =.
_FATAL = {1101, 1143, 1100, 1110, 1018, 1068, 2283, 2290, 2284, 2281, 2215}
_UNPARSED = 1073  # only advice, because a template's <blanks> cause it too
_NO_ANSWER = (
    r"configuration source|slurm\.conf|contact slurm controller|Socket timed out|Munge"
    r"|authentication|Zero Bytes|temporarily"
)
# Words of a refusal, and the options that it is about.
_ABOUT = {
    "account": ("account",), "qos spec": ("qos",), "partition": ("partition",),
    "time limit": ("time",), "memory": options.MEMORY_OPTIONS, "reservation": ("reservation",),
    "gres": options.GPU_OPTIONS, "feature": ("constraint",), "cpu count": ("cpus-per-task",),
}  # fmt: skip
# The script may be right, and yet be refused at this moment.
_PASSING = r"(Max|Grp)Submit|Required node not available|dependency problem"


def _run(
    command: list[str],
    text: str,
    seconds: float,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str] | None:
    try:
        return subprocess.run(
            command,
            input=text,
            capture_output=True,
            timeout=seconds,
            errors="replace",
            cwd=folder,
            env=environment,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None


def slurm_version() -> tuple[int, ...] | None:
    done = _run(["sbatch", "--version"], "", seconds=5)
    found = re.search(r" (\d+)\.(\d+)", done.stdout) if done else None
    return (int(found[1]), int(found[2])) if found else None


def ask_sbatch(text: str, folder: Path, environment: Mapping[str, str], insist: bool) -> str | None:
    """Return why this cluster would refuse the script, or "" if it would take it.

    Nothing is submitted. If no Slurm answers the result is None, or with `insist` an error.
    """
    done = _run(["sbatch", "--test-only"], text, 60 if insist else 2, folder, environment)
    if done and not done.returncode:
        return ""
    said = " ".join(re.sub(r"sbatch: (error: )?", "", done.stderr).split()) if done else ""
    if said and not re.search(_NO_ANSWER, said):
        return said
    if insist:
        raise UserError("--test-only got no answer from Slurm. Use it on a login node.")
    return None


def refused(job: Job, said: str, sure: object) -> Fault:
    """Report sbatch's words, at the line that they seem to be about."""
    about = [job.asked.find(*names) for words, names in _ABOUT.items() if words in said.lower()]
    about.insert(0, job.asked.find(*re.findall(r"option '--([\w-]+)", said)))
    line = next((option.line for option in about if option), 1)
    sure = sure and not re.search(_PASSING, said)
    return error(line, "test-only", f"sbatch says: {said}", sure=sure)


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
