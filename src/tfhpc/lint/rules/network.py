"""Training on several workers, which slurmfit starts only on a network that is trusted."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, error
from tfhpc.lint.job import Job
from tfhpc.lint.programs import Run, read_small_file, source_of
from tfhpc.scheduler.values import whole_number
from tfhpc.sites.scripts import TRUST_VARIABLE

_SET_TO_ONE = rf"""\b{TRUST_VARIABLE}=["']?(1|\$\{{\w+:?-1\}})(?![\w.])"""
_IMPORTS_SLURMFIT = r"(?m)^\s*(from|import)\s[^#\n]*\bslurmfit\b"


def untrusted(job: Job) -> Iterator[Fault]:
    run = next((run for run in job.work if _starts_workers(job, run)), None)
    if not run or _is_trusted(job, run):
        return
    message = (
        "Each worker opens a port through which anyone who reaches it can run code as you, so "
        "slurmfit stops unless it is told that the network is trusted. "
    )
    if job.site and job.site.trusted_network:
        message += f"The profile of {job.site.title} says that it is. Add this line above."
    else:
        message += (
            "Ask your administrators whether only trusted people can reach the compute nodes' "
            "ports. If so, add this line above. If not, train on one node."
        )
    yield error(run.line, "untrusted-network", message, f"export {TRUST_VARIABLE}=1")


def _starts_workers(job: Job, run: Run) -> bool:
    source = source_of(run, job.folder)
    imports_slurmfit = bool(source and re.search(_IMPORTS_SLURMFIT, source))
    if any(word.endswith("slurmfit/launch.sh") for word in run.words[:2]):
        # The program may reach slurmfit through a module of its own, which we do not read.
        return (job.nodes or 1) > 1 and job.program_has(run, "slurmfit") is not False
    if run.launcher != "srun" or not imports_slurmfit:
        return False
    tasks = whole_number(run.settings.get("ntasks")) or job.tasks or job.nodes or 1
    return tasks > 1


def _is_trusted(job: Job, run: Run) -> bool:
    """Say whether the variable reaches the workers, from the script or from who submits it."""
    exported = job.asked.get("export", "ALL")
    is_inherited = {"ALL", TRUST_VARIABLE} & set(exported.split(","))
    if is_inherited and job.environment.get(TRUST_VARIABLE) == "1":
        return True
    if re.search(_SET_TO_ONE, exported) or re.search(_SET_TO_ONE, run.command.text):
        return True
    earlier = job.code.split("\n")[: run.line - 1]
    for command in job.script.named("source", "."):
        if job.folder and command.line < run.line and len(command.words) > 1:
            earlier.append(read_small_file(job.folder / command.words[1]) or "")
    code = re.sub(r"(?m)(^|\s)#.*", "", "\n".join(earlier))
    is_exported = re.search(rf"\b(export|declare -x)\b.*\b{TRUST_VARIABLE}\b|\bset -\w*a", code)
    return bool(is_exported and re.search(_SET_TO_ONE, code))


RULES = [untrusted]
