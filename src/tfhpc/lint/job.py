"""A job script as the rules see it: what it asks for, and what it runs."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path

from tfhpc.lint import programs, shell, syntax
from tfhpc.lint.programs import Run
from tfhpc.scheduler import Option, request
from tfhpc.scheduler.directives import spelt
from tfhpc.sites import Site

# Libraries that use one process and one GPU unless the program itself says otherwise.
_PLAIN_LIBRARIES = {
    *sys.stdlib_module_names,
    *("numpy", "scipy", "pandas", "matplotlib", "sklearn", "PIL", "tqdm", "h5py", "yaml"),
    *("tensorflow", "keras", "torch", "torchvision"),
}


def tidied(text: str) -> str:
    """Without the marks of Windows or an old Mac, which have a fault of their own."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class Job:
    """A count is None where the script leaves it open, or says it in a way that we cannot read."""

    def __init__(
        self,
        text: str,
        site: Site | None = None,
        folder: Path | None = None,
        slurm: tuple[int, ...] | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.raw = text
        self.text = tidied(text)
        self.lines = self.text.split("\n")
        self.site = site
        self.folder = folder
        self.slurm = slurm
        self.environment = environment or {}

        self.asked, self.syntax_faults = syntax.read_as_meant(self.text)
        self.nodes = request.count_nodes(self.asked)
        self.tasks = request.count_tasks(self.asked)
        self.cpus = self.asked.number("cpus-per-task")
        self.gpu_option = request.gpu_option(self.asked)
        self.gpus_per_node = request.count_gpus_per_node(self.asked)

        self.is_shell = not re.match(r"#!.*\b(python|perl|Rscript|julia|ruby)", self.text)
        self.script = shell.parse(self.text if self.is_shell else "")
        self.runs = [programs.unwrap(command) for command in self.script.commands]
        self.work = [run for run in self.runs if self._is_work(run)]
        self.code = "\n".join(
            line.removesuffix(self.script.comments.get(number, ""))
            for number, line in enumerate(self.lines, 1)
        )
        self.top = self.asked.options[0].line if self.asked.options else 1
        self._mentioned: dict[str, bool] = {}

    def _is_work(self, run: Run) -> bool:
        """Say whether a command is part of what the job is for, and not set-up."""
        if run.is_chore or run.command.captured or run.name in self.script.functions:
            return False
        return not (run.name == "eval" and re.search("hook|init|shell", run.arguments))

    @property
    def steps(self) -> list[shell.Assignment | Run]:
        """The assignments and commands in order. On one line, the assignments come first."""
        steps: list[shell.Assignment | Run] = [*self.script.assignments, *self.runs]
        return sorted(steps, key=lambda step: step.line)

    @property
    def is_countable(self) -> bool:
        """Whether the script's own lines say what the job gets."""
        return bool(self.asked.options) and not self.asked.heterogeneous

    @property
    def whole_nodes(self) -> bool:
        at_site = self.site is not None and self.site.gpu_request == "none"
        return at_site or bool(self.asked.find("exclusive"))

    @property
    def hands_over(self) -> bool:
        """Whether it runs or sources something in which we cannot see."""
        last = self.work[-1].line if self.work else 0
        sources = [c for c in self.script.named("source", ".") if c.line > last]
        return any("activate" not in c.text for c in sources) or not all(
            run.is_interpreted or run.spawner or self.is_compiled(run) for run in self.work
        )

    def is_compiled(self, run: Run) -> bool:
        if re.search(r"\.(out|exe|x)$", run.name):
            return True
        try:
            path = self.folder / run.words[0] if self.folder and "/" in run.words[0] else None
            if path and path.is_file():
                with path.open("rb") as file:
                    return file.read(4) == b"\x7fELF"
        except (OSError, ValueError):
            pass
        return False

    def mentions(self, pattern: str) -> bool:
        if pattern not in self._mentioned:  # rules ask the same for every command
            self._mentioned[pattern] = bool(re.search(pattern, self.code))
        return self._mentioned[pattern]

    def program_has(self, run: Run, pattern: str) -> bool | None:
        """Whether a Python program holds the pattern, or None if we cannot see all of it."""
        moved = self.asked.find("chdir") or self.mentions(r"\b(cd|pushd) (?!.*SLURM_SUBMIT_DIR)")
        source = programs.source_of(run, None if moved else self.folder)
        if source is None:
            return None
        if re.search(pattern, source):
            return True
        return False if _imported_packages(source) <= _PLAIN_LIBRARIES else None

    def source_line(self, line: int) -> str:
        return self.lines[line - 1].strip()

    def line_with(self, option: Option, new: str) -> str:
        """Return the option's line with `new` in the option's place, which may be nothing."""
        return syntax.line_with(self.asked, option, new)

    def rewritten(self, option: Option, name: str, value: object) -> str:
        """Return the option's line with --name=value in the option's place."""
        return self.line_with(option, spelt(name, str(value)))


def _imported_packages(source: str) -> set[str]:
    packages = set()
    for line in re.finditer(r"^\s*(?:from (\S+) import|import ([^#\n]+))", source, re.MULTILINE):
        for module in (line[1] or line[2]).split(","):
            packages.add(re.split(r"\W", module.strip())[0])
    return packages
