"""The lines that prepare a job: changes of folder, variables, environments and modules."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tfhpc.lint import names
from tfhpc.lint.faults import Fault, error
from tfhpc.lint.machine import conda, modules, running
from tfhpc.lint.machine.session import Session
from tfhpc.lint.programs import Run, read_small_file, unwrap
from tfhpc.lint.shell import Assignment

_SOFTWARE_VARIABLES = ("PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE")
_REQUIREMENT = r"\[\[? +-[defxrs] +(\S+) +\]\]? *\|\|.*\bexit [1-9]"
_CONDAS = ("conda", "mamba", "micromamba")


def changes_the_shell(run: Run) -> bool:
    if run.name in _CONDAS:
        return run.words[1:2] in (["activate"], ["deactivate"])
    builtins = ("cd", "pushd", "popd", "source", ".", "eval", "module", "ml", "unset", "read")
    return run.name in (*builtins, "workon", "deactivate", "spack", "alias")


def starting_folder(session: Session) -> Iterator[Fault]:
    job = session.job
    if option := job.asked.find("chdir"):
        yield from _enter(session, option.line, option.value, "")
    # A script's own test for a file, such as: [[ -d .venv ]] || exit 1
    moves = [command.line for command in job.script.named("cd", "pushd")]
    first_work = job.work[0].line if job.work else len(job.lines)
    for number, line in enumerate(job.lines[: min([first_work, *moves])], 1):
        if found := re.match(_REQUIREMENT, line):
            word = found[1].strip('"')
            if not any(job.script.assigned(name) for name in re.findall(r"\$\{?(\w+)", word)):
                yield from session.missing(number, "missing-file", "file or folder", word, line)


def assignment(session: Session, setting: Assignment) -> Iterator[Fault]:
    name = setting.name
    source = session.job.source_line(setting.line)
    old = session.variables.get(name, "")
    # The script's parser has put in what the script itself set earlier, so read the line again.
    written = re.search(rf"\b{re.escape(name)}=(\S*)", source)
    text = written[1].replace('"', "") if written and name in _SOFTWARE_VARIABLES else setting.value
    text = re.sub(rf"\$\{{{re.escape(name)}:\+:?\$\w+:?\}}", f":${name}:", text)
    if name in _SOFTWARE_VARIABLES:
        session.variables.setdefault(name, "")
    value = session.expand(re.sub(r"(?<=:)~/", "$HOME/", text), source)
    if value is None or setting.conditional:
        session.variables.pop(name, None)
        session.knows_software &= name not in _SOFTWARE_VARIABLES
        return
    session.variables[name] = value
    if name != "PATH":
        return
    for added in value.removesuffix(old).split(":") if value.endswith(old) else []:
        path = session.path(added)
        if path:
            session.chosen_folders.append(str(path))
        if path and re.search(r"env|conda|forge", added) and added.endswith("/bin"):
            yield from _environment(session, setting.line, added, source)


def command(session: Session, run: Run) -> Iterator[Fault]:
    words = run.words
    if run.name in ("cd", "pushd", "popd"):
        yield from _change_folder(session, run)
    elif run.name in ("unset", "read"):
        for name in words[1:]:
            session.variables.pop(name, None)
    elif session.is_optional(run.command):
        session.lose_track()
    elif run.name in ("module", "ml"):
        yield from modules.command(session, run)
    elif run.name in _CONDAS and words[1] == "activate":
        yield from conda.activate(session, run)
    elif run.name in ("source", ".") and len(words) > 1:
        yield from _source(session, run)
    elif not (run.name == "eval" and re.search(r"(conda|mamba) shell.*hook", run.arguments)):
        session.lose_track()


def _change_folder(session: Session, run: Run) -> Iterator[Fault]:
    command = run.command
    is_passing = command.repeated or command.within & {"subshell", "pipeline"}
    targets = [word for word in run.words[1:] if word != "--"] or ["~"]
    if session.is_optional(command) or is_passing or run.name == "popd" or targets[0][:1] == "-":
        session.folder = None
    else:
        yield from _enter(session, run.line, targets[0], command.text)


def _enter(session: Session, line: int, word: str, written: str) -> Iterator[Fault]:
    yield from session.missing(line, "missing-file", "folder", word, written)
    path = session.path(word, written)
    session.folder = Path(os.path.normpath(path)) if path and os.path.isdir(path) else None


def _source(session: Session, run: Run) -> Iterator[Fault]:
    word, written = run.words[1], run.command.text
    if word == "activate" or (word.endswith("/activate") and len(run.words) > 2):
        yield from conda.activate(session, run)
    elif word.endswith("/activate"):
        yield from _environment(session, run.line, word, written)
        path = session.path(word, written)
        if path and os.path.isfile(path):
            session.put_first_on_path(path.parent)
        else:
            session.knows_software = False
    elif word.endswith(("profile.d/conda.sh", "profile.d/mamba.sh")):
        yield from session.missing(run.line, "missing-environment", "file", word, written)
        if path := session.path(word, written):
            session.variables["CONDA_EXE"] = str(path.parent.parent.parent / "bin/conda")
    else:
        yield from _other_script(session, run)


def _other_script(session: Session, run: Run) -> Iterator[Fault]:
    word = run.words[1]
    # Bash looks for a bare name on PATH too, and many people have no start-up file.
    is_on_path = "/" not in word and (not session.knows_software or _is_on_path(session, word))
    if not is_on_path:
        sure = not re.search(r"bashrc|profile", word)
        yield from session.missing(
            run.line, "missing-file", "file", word, run.command.text, sure=sure
        )
    if word.endswith("slurmfit/launch.sh"):
        program = unwrap(replace(run.command, words=run.words[2:]))
        yield from running.command(session, program)
        session.note_what_it_may_make(program)
        return
    path = session.path(word, run.command.text)
    session.lose_track()
    is_start_up = re.search(r"bashrc|profile|lmod|[Mm]odules", word)
    if not is_start_up and not (path and _only_sets_up(path)):
        session.folder = None
        session.has_fetched = True


def _is_on_path(session: Session, name: str) -> bool:
    folders = session.variables.get("PATH", "").split(":")
    return any(os.path.isfile(os.path.join(folder, name)) for folder in folders if folder)


def _only_sets_up(path: Path) -> bool:
    """Say whether a sourced file neither changes the folder nor makes files."""
    text = read_small_file(path)
    if text is None:
        return False
    settings = r"\s*(#.*|(export |unset |module |ml |conda activate |\w+=).*|\S+ \S+/activate|)"
    return all(re.fullmatch(settings, line) for line in text.split("\n"))


def _environment(session: Session, line: int, word: str, written: str) -> Iterator[Fault]:
    faults = list(session.missing(line, "missing-environment", "environment at", word, written))
    yield from faults
    path = session.path(word, written)
    if path and names.is_missing(path):
        session.knows_software = False
    elif path:
        python = (path if word.endswith("/bin") else path.parent) / "python"
        if os.path.islink(python) and names.is_missing(python):
            message = (
                f"This environment was made with a Python that is not here: {python} leads to "
                f"{os.path.realpath(python)}. Make the environment again."
            )
            sure = session.knows_software and not session.may_be_for_another_machine
            yield error(line, "missing-environment", message, sure=sure)
            session.knows_software = False
