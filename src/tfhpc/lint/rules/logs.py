"""Logs that cannot be opened, or that are overwritten."""

import os
import re
from collections.abc import Iterator
from posixpath import dirname, join, normpath, splitext

from tfhpc.lint.faults import Fault, advice, error
from tfhpc.lint.job import Job

MAKES_FOLDERS = (23, 2)  # the first version of Slurm that makes a log's folder


def folders(job: Job) -> Iterator[Fault]:
    seen = set()
    for option in filter(None, map(job.asked.find, ("output", "error"))):
        folder = dirname(option.value)
        if re.search(r"[$~<]", option.value):
            continue
        if option.value.endswith("/") or (option.value and _is_folder(job, option.value)):
            message = f"--{option.name} names a folder, so the job fails with no log."
            fix = job.rewritten(option, option.name, join(option.value, "%x-%j.out"))
            yield error(option.line, "log-folder", message, fix)
            continue
        if normpath(folder) in (".", "..", "/dev") or folder in seen or _is_folder(job, folder):
            continue
        seen.add(folder)
        if job.slurm and job.slurm >= MAKES_FOLDERS:
            continue
        result = "Slurm before 23.02 then fails the job, with no log."
        made = [
            command
            for command in job.script.named("mkdir")
            if any(f"/{normpath(w)}".endswith(f"/{normpath(folder)}") for w in command.words[1:])
        ]
        if re.search("%[jJAaS]", folder):
            message = f"A folder named after the job cannot exist before it. {result}"
            fix = job.rewritten(option, option.name, f"%x-%j.{option.name[:3]}")
            yield error(option.line, "log-folder", message, fix, sure=job.slurm)
        elif made:
            message = (
                f"The log is opened before the mkdir on line {made[0].line} has made {folder}. "
                f"{result} Make it before you submit."
            )
            yield error(option.line, "log-folder", message, f"mkdir -p {folder}")
        elif "%" not in folder:
            message = f"There is no folder {folder} here. {result} Make it before you submit."
            sure = job.slurm and job.folder
            yield error(option.line, "log-folder", message, f"mkdir -p {folder}", sure=sure)


def _is_folder(job: Job, path: str) -> bool:
    return bool(job.folder) and os.path.isdir(join(str(job.folder), job.asked.get("chdir"), path))


def overwritten(job: Job) -> Iterator[Fault]:
    if job.asked.get("open-mode").lower().startswith("a"):
        return
    for option in filter(None, map(job.asked.find, ("output", "error"))):
        shared = not re.search(r"%\d*[ajJS]|^/dev/|[$<]", option.value)
        if job.asked.find("array") and shared:
            stem, suffix = splitext(option.value)
            name = f"{stem}_%a{suffix}" if "%A" in stem else f"{stem}-%A_%a{suffix}"
            message = "Every task of the array writes over the same log."
            fix = job.rewritten(option, option.name, name)
            yield advice(option.line, "log-overwritten", message, fix)
    requeue = job.asked.find("requeue")
    if requeue and not re.search(r"%\d*[rS]", job.asked.get("output")):
        message = "A requeued job erases the log of its earlier run."
        yield advice(requeue.line, "log-overwritten", message, "#SBATCH --open-mode=append")


def buffered(job: Job) -> Iterator[Fault]:
    runs = [run for run in job.work if run.name.startswith("python") and run.file]
    if runs and not job.mentions(r"python\S* +-u|UNBUFFERED|unbuffer|stdbuf|srun.* -u\b"):
        run = runs[-1]
        if not run.spawner and run.name in run.command.text:
            message = "Python saves up its output, so the log lags, and loses its end in a kill."
            fix = run.command.one_line.replace(f"{run.name} ", f"{run.name} -u ", 1)
            yield advice(run.line, "buffered", message, fix)


RULES = [folders, overwritten, buffered]
