"""The job's shell at one line of the script: its folder, its variables and what it has made."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfhpc.lint import names
from tfhpc.lint.faults import Fault, error
from tfhpc.lint.job import Job
from tfhpc.lint.programs import Run
from tfhpc.lint.shell import Command

# These have another value in the job than in the shell that submits it.
_OF_THE_JOB = r"SLURM.*|.*(TMP|TEMP|LOCAL|JOBFS|JOB_?ID|HOST|CUDA_VISIBLE).*|OLDPWD|RANDOM|_"
_ON_THE_NODE = r"/(tmp|var/tmp|dev|proc|sys|run|l?scratch/local|l(scratch|ocal)\w*|nvme|raid|ssd)\b"
_BRINGS_FILES = r"cp|curl|git|gunzip|ln|mv|nvcc|rsync|sbcast|scp|tar|unzip|uv|wget|zcat"
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")


class Session:
    def __init__(self, job: Job, arguments: Sequence[str] | None, is_on_its_cluster: bool) -> None:
        self.job = job
        self.arguments = arguments
        self.home = job.environment.get("HOME", "")
        self.submitted_from = job.folder or Path.cwd()
        self.folder: Path | None = self.submitted_from  # None once it is unknown
        self.variables = {
            name: value
            for name, value in job.environment.items()
            if not re.fullmatch(_OF_THE_JOB, name)
        }
        self.variables["SLURM_SUBMIT_DIR"] = str(self.submitted_from)
        self.may_be_for_another_machine = bool(job.asked.find("clusters")) or (
            not is_on_its_cluster and _names_a_cluster(job)
        )
        # Whether PATH and PYTHONPATH are known, and so which programs and packages the job has.
        self.knows_software = True
        self.chosen_folders: list[str] = []  # those that the script itself has put on PATH
        self.is_login_shell = bool(re.match(r"#!.* (-\w*[li]|--login)", job.lines[0]))
        self.passed: list[Run] = []  # the commands so far
        self.has_fetched = False  # an earlier line may have brought any file
        self.has_worked = bool(job.asked.find("dependency"))  # or may have written any data
        if "ALL" not in job.asked.get("export", "ALL").upper():
            self.lose_track()

    def lose_track(self) -> None:
        """Something that we cannot read may have changed any variable."""
        self.knows_software = False
        kept = ("HOME", "USER", "SLURM_SUBMIT_DIR")
        self.variables = {name: self.variables[name] for name in kept if name in self.variables}

    def expand(self, word: str, written: str = "") -> str | None:
        """Return a word's value, or None if only the job can know it.

        `written` is the text that holds the word, before the script's own variables were put in.
        """
        values = dict(self.variables)
        # In a variable that was set earlier, $PWD stands for the folder of that time.
        if self.folder and ("PWD" in written or self.folder == self.submitted_from):
            values["PWD"] = str(self.folder)
        else:
            values.pop("PWD", None)
        if self.home:
            word = re.sub(r"^~(?=/|$)", lambda _: self.home, word)
        word = word.replace("$(pwd)", "$PWD")
        word = _VARIABLE.sub(lambda found: values.get(found[1] or found[2], "$"), word)
        return None if re.search(r"[$`*?{}\[\]<>\\\"'\0]|^~", word) else word

    def path(self, word: str, written: str = "") -> Path | None:
        value = self.expand(word, written)
        if not value or "://" in value:
            return None
        if os.path.isabs(value):
            return Path(value)
        return self.folder / value if self.folder else None

    def which(self, name: str) -> Path | None:
        folders = [self.path(folder) for folder in self.variables.get("PATH", "").split(":")]
        found = shutil.which(name, path=":".join(str(folder) for folder in folders if folder))
        return Path(found) if found else None

    def put_first_on_path(self, folder: Path) -> None:
        self.variables["PATH"] = f"{folder}:{self.variables.get('PATH', '')}"
        self.chosen_folders.append(str(folder))

    def is_sure_of(self, program: Path | None) -> bool:
        """Say whether the job will surely find the same program on PATH as we do, or none."""
        if program and str(program.parent) in self.chosen_folders:
            return True
        return not (self.is_login_shell or self.may_be_for_another_machine)

    def is_optional(self, command: Command) -> bool:
        """Say whether the command may not run, or whether the script allows for its failure."""
        line = self.job.source_line(command.line)
        follows_a_test = re.match(r"(\[|test |command -v|which |type ).*&&", line)
        has_fallback = re.search(r"\|\| *(?! |exit|echo|\{|die|return)|2> ?/dev/null", line)
        in_loop = "while_statement" in command.within
        return bool(command.conditional or follows_a_test or has_fallback or in_loop)

    def note_what_it_may_make(self, run: Run) -> None:
        self.passed.append(run)
        is_unknown_program = not (run.is_chore or run.is_interpreted)
        stages_on_node = run.words and re.match(r"\$\{?\w*(TMP|LOCAL|JOBFS)", run.words[-1])
        if is_unknown_program or (re.fullmatch(_BRINGS_FILES, run.name) and not stages_on_node):
            self.has_fetched = True
        if not run.is_chore:
            self.has_worked = True
        if re.search(r"\b(pip[\d.]*|conda|mamba|uv) .*\b(install|sync|create)\b", run.command.text):
            self.knows_software = False

    def missing(
        self, line: int, rule: str, what: str, word: str, written: str, *, sure: object = True
    ) -> Iterator[Fault]:
        """Report a path that is not here, unless the job may have it all the same."""
        path = self.path(word, written)
        if not path or not names.is_missing(path) or self._may_appear(path, line):
            return
        shown = self.expand(word, written) or word
        folder = self.folder or Path("/")
        message = f"There is no {what} {shown}."
        if meant := names.nearest_path(shown, folder):
            source = self.job.source_line(line)
            fix = source.replace(shown, meant) if source.count(shown) == 1 and sure else ""
            yield error(line, rule, f"{message} Did you mean {meant}?", fix, sure=sure)
        elif other := names.folder_that_has(shown, folder):
            message += f" It is in {other}, but at this line the job is in {folder}."
            yield error(line, rule, message, sure=sure)
        elif not self.may_be_for_another_machine:
            yield error(line, rule, message, sure=sure)
        elif not os.path.isabs(shown):
            yield error(line, rule, f"{message} Check that the cluster has it.", sure=False)

    def _may_appear(self, path: Path, line: int) -> bool:
        absent = names.first_missing(path)
        if self.has_fetched or self._is_on_the_node(absent):
            return True
        # A line that names it earlier may be making it. One that sets a variable does not.
        name = re.escape(absent.name)
        on_earlier_lines = [run for run in self.job.runs if run.line < line]
        on_this_line = [run for run in self.passed if run.line == line]
        for run in (*on_earlier_lines, *on_this_line):
            words = " ".join(run.command.words)
            is_maker = run.name not in ("echo", "printf", "ls", "cd", "source", ".", "cat")
            if is_maker and re.search(rf"(?<![\w.-]){name}(?![\w-])", words):
                return True
        written_to = [target for target in self.job.script.outputs if target.line <= line]
        return any(absent.name in target.path for target in written_to)

    def _is_on_the_node(self, path: Path) -> bool:
        """A compute node's own disks cannot be seen from here."""
        is_near_project = path.parts[:3] == self.submitted_from.parts[:3]
        return bool(re.match(_ON_THE_NODE, str(path))) and not is_near_project


def _names_a_cluster(job: Job) -> bool:
    """Say whether a script shows that it is for a cluster, which this machine may not be."""
    has_modules = "LMOD_CMD" in job.environment or "MODULES_CMD" in job.environment
    if job.site or job.asked.find("account", "partition", "qos"):
        return True
    if job.script.named("module", "ml") and not has_modules:
        return True
    tops = re.findall(r"(?<![\w$}./:~)\"'*-])[\"']?(/[\w.-]+)/", job.code)
    return any(names.is_missing(Path(top)) for top in tops)
