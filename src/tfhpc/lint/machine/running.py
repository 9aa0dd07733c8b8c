"""The commands that do the job's work: whether they and their files are there."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tfhpc.lint import names
from tfhpc.lint.faults import Fault, error
from tfhpc.lint.machine import arguments, interpreter, sources
from tfhpc.lint.machine.session import Session
from tfhpc.lint.programs import Run

_COMMON_COMMANDS = ("python", "python3", "srun", "mpirun", "torchrun", "module", "source", "conda")
_CONTAINERS = {"apptainer", "singularity"}
_CHOOSE_THEIR_OWN = {"conda", "mamba", "micromamba", "uv", "poetry", "pixi", "pipenv", "env"}
_GOES_ELSEWHERE = r" --(pwd|cwd|contain\w*|no-home|chdir|directory|wdir|container[\w-]*)\b| -[CD] "
_PYTHON_FLAGS = r"-[uOBbqdv]+|-[WX].+"  # those that do not change where Python finds modules


def command(session: Session, run: Run) -> Iterator[Fault]:
    if not any(run.words[:1]) or session.is_optional(run.command) or "bash" in run.wrappers:
        return
    before_program = run.command.one_line.partition(run.words[0])[0]
    if re.search(_GOES_ELSEWHERE, before_program):
        return
    if run.name in session.job.script.functions:
        session.has_fetched = True
    elif _CONTAINERS & {run.name, *run.wrappers}:
        yield from _container(session, run)
    elif run.is_chore:
        yield from _copied_files(session, run)
    else:
        if not _CHOOSE_THEIR_OWN & set(run.wrappers):
            yield from _command(session, run)
        yield from _program(session, run)


def _container(session: Session, run: Run) -> Iterator[Fault]:
    """Only the image can be checked, since the container has its own files."""
    for word in run.command.words:
        if word.endswith((".sif", ".simg")) and {"exec", "run"} & set(run.command.words):
            yield from session.missing(run.line, "missing-file", "image", word, run.command.text)
            return


def _copied_files(session: Session, run: Run) -> Iterator[Fault]:
    """Check the data that a script brings to the node, before anything can have written it."""
    if session.has_worked:
        return
    words = run.words[1:]
    files = []
    if run.name in ("cp", "rsync") and all(
        re.fullmatch(r"-[arRvpzPh]+|[^-:]+.*", w) for w in words
    ):
        files = [word for word in words if not word.startswith("-") and ":" not in word][:1]
    elif run.name == "tar" and len(words) > 1 and re.fullmatch(r"-?[a-z]*x[a-z]*f", words[0]):
        files = [word for word in words[1:2] if word != "-"]
    if not any(":" in word for word in words):
        for word in files:
            yield from session.missing(run.line, "missing-data", "file", word, run.command.text)


def _command(session: Session, run: Run) -> Iterator[Fault]:
    word, written = run.words[0], run.command.text
    if "/" in word:
        rule = "missing-environment" if "/bin/python" in word else "missing-program"
        yield from session.missing(run.line, rule, "program", word, written)
        path = session.path(word, written)
        is_made_runnable = session.job.script.named("chmod")
        if path and os.path.isfile(path) and not os.access(path, os.X_OK) and not is_made_runnable:
            message = f"{word} is not marked as a program, so it cannot be run by its name."
            yield error(run.line, "missing-program", message, f"chmod +x {word}")
    elif re.fullmatch(r"[A-Za-z][\w.+-]*", word) and not session.which(word):
        yield from _not_on_path(session, run)


def _not_on_path(session: Session, run: Run) -> Iterator[Fault]:
    name = run.name
    source = session.job.source_line(run.line)
    message = f"There is no command {name}."
    slips = [one for one in _COMMON_COMMANDS if sorted(one) == sorted(name.lower()) and one != name]
    is_known = session.knows_software and session.is_sure_of(None)
    if slips or (is_known and name == "python" and session.which("python3")):
        meant = slips[0] if slips else "python3"
        fix = source.replace(name, meant, 1) if slips and name in source else ""
        yield error(run.line, "missing-program", f"{message} Did you mean {meant}?", fix)
    elif is_known and not run.wrappers:
        # A compute node may have programs that this one lacks.
        meant = "" if run.is_python else names.nearest(name, _COMMON_COMMANDS)
        is_in_folder = session.folder and os.path.isfile(session.folder / name)
        if is_in_folder and not run.launcher:
            message += f" To run the file in this folder, write ./{name} or name its interpreter."
        elif is_in_folder:
            return
        elif meant:
            message += f" Did you mean {meant}?"
        else:
            message = f"There is no command {name} here. Check that the compute nodes have it."
        yield error(run.line, "missing-program", message, sure=is_in_folder or run.is_python)


def _program(session: Session, run: Run) -> Iterator[Fault]:
    """Check the file that an interpreter is given."""
    words = run.words[1:]
    if run.name.startswith("python"):
        while words and re.fullmatch(_PYTHON_FLAGS, words[0]):
            words = words[1:]
    elif run.spawner and run.file:
        words = words[words.index(run.file) :]
    elif run.name not in ("bash", "sh", "Rscript", "julia"):
        return
    if words[:1] == ["-m"] and len(words) > 1 and run.name.startswith("python"):
        yield from _module(session, run, words[1])
    if not words or words[0].startswith("-"):
        return
    if run.is_script and (session.which(words[0]) or not session.knows_software):
        return  # bash looks for a script on PATH too
    written = run.command.text
    yield from session.missing(run.line, "missing-program", "program", words[0], written)
    path = session.path(words[0], written)
    is_python_3 = re.match(r"python(?!2)|torchrun", run.name)
    if path and path.suffix == ".py" and is_python_3 and not _is_rewritten(session, run, path):
        yield from _python_program(session, run, path, words[1:])


def _is_rewritten(session: Session, run: Run, path: Path) -> bool:
    script = session.job.script
    edits = [c for c in script.named("sed", "cp", "patch") if path.name in c.text]
    edits += script.named("git")
    lines = [c.line for c in edits if not re.search(r"\b(log|rev-parse|status|diff)\b", c.text)]
    lines += [target.line for target in script.outputs if path.name in target.path]
    return any(line < run.line for line in lines)


def _python_of(session: Session, run: Run) -> interpreter.Python | None:
    if not session.knows_software or run.spawner or _CHOOSE_THEIR_OWN & set(run.wrappers):
        return None
    word = run.words[0]
    is_named = "/" in word
    program = session.path(word, run.command.text) if is_named else session.which(word)
    if not program or not session.folder:
        return None
    is_sure = is_named or session.is_sure_of(program)
    return interpreter.describe(program, session.variables, session.folder, is_sure)


def _module(session: Session, run: Run, module: str) -> Iterator[Fault]:
    python = _python_of(session, run)
    package = module.partition(".")[0]
    if not (python and session.folder and package.isidentifier()) or session.has_fetched:
        return
    if not python.has(package, session.folder):
        message = f"The module {package} is not installed for {python.program}."
        yield error(run.line, "missing-package", message, sure=python.is_sure)


def _python_program(session: Session, run: Run, path: Path, words: list[str]) -> Iterator[Fault]:
    python = _python_of(session, run)
    program = sources.Program(path, python, session.folder)
    for finding in program.findings():
        if not (finding.rule == "missing-package" and session.has_fetched):
            yield error(run.line, finding.rule, finding.message, sure=finding.sure)
    if program.main:
        yield from arguments.faults(session, run, program, words)
