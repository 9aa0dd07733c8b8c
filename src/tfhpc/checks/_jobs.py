"""Reading a learner's own job script, and what their jobs left in the project's folder."""

import re
import shutil
from pathlib import Path

from tfhpc.checks import NotYet, ToDo
from tfhpc.checks._trial import own_file
from tfhpc.lint import lint

_FAILURE = re.compile(r"^\w*Error\b|: error: (?!.*REQUEUE)|^python: |^No \S+ here|: line \d+: ")


def job_script(project: Path, name: str = "job.sbatch") -> str:
    """Return the text of a job script in which `tfhpc lint` finds no error."""
    text = own_file(project, name).read_bytes().decode(errors="replace")
    for fault in lint(text):
        if fault.level == "error":
            raise NotYet(f"line {fault.line} of {name}: {fault.message} Try: tfhpc lint {name}")
    return text


def commands_of(script: str) -> str:
    return "\n".join(line for line in script.splitlines() if not line.lstrip().startswith("#"))


def newest(project: Path, pattern: str, submit: str) -> Path:
    """Return the newest file under runs/ that matches, or say why there is none yet."""
    found = Path(project, "runs").glob(pattern)
    if path := max(found, key=_modified, default=None):
        return path
    raise no_result(project, submit)


def no_result(project: Path, submit: str) -> Exception:
    """Tell a job that has failed from one that was not submitted, or has not yet ended."""
    if log := max(Path(project).glob("*.out"), key=_modified, default=None):
        lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
        if failures := [line for line in lines if _FAILURE.search(line)]:
            return NotYet(
                f"there is no result, and the log {log.name} says: {failures[-1][:200]}\n"
                f"For the cause, run: tfhpc explain {log.name}"
            )
    return ToDo(
        f"there is no result yet. In project/, run `{submit}`. When `squeue --me` no longer "
        "shows the job, run this cell again."
    )


def has_slurm() -> bool:
    return shutil.which("sbatch") is not None


def _modified(path: Path) -> float:
    return path.stat().st_mtime
