"""Finds a conda environment by its name, from conda's own files. Starting conda takes too long."""

import os
from collections.abc import Iterator
from pathlib import Path

from tfhpc.lint import names
from tfhpc.lint.faults import Fault, error
from tfhpc.lint.machine.session import Session
from tfhpc.lint.programs import Run, read_small_file


def activate(session: Session, run: Run) -> Iterator[Fault]:
    words = [word for word in run.words[2:] if not word.startswith("-")]
    name = session.expand(words[0], run.command.text) if words else "base"
    base = _base(session, run)
    prefix = None
    if name and "/" in name:
        yield from session.missing(run.line, "missing-environment", "environment at", name, "")
        prefix = session.path(name)
    elif name and base:
        known = _environments(session, base)
        prefix = known.get(name)
        if not prefix and _is_whole_list(session, base) and not session.has_worked:
            yield _unknown(session, run, name, known)
    if prefix and os.path.isdir(prefix / "bin") and not _changes_python_path(prefix):
        session.put_first_on_path(prefix / "bin")
    else:
        session.knows_software = False


def _unknown(session: Session, run: Run, name: str, known: dict[str, Path]) -> Fault:
    meant = names.nearest(name, known)
    message = f"Conda has no environment called {name}. It has: {', '.join(sorted(known)[:10])}."
    fix = run.command.text.replace(name, meant) if meant and name in run.command.text else ""
    sure = meant or not session.may_be_for_another_machine
    return error(run.line, "missing-environment", message, fix, sure=sure)


def _base(session: Session, run: Run) -> Path | None:
    """Return the folder in which conda is installed."""
    if "/" in run.words[1]:  # source BASE/bin/activate NAME
        program = session.path(run.words[1], run.command.text)
    elif run.name == "micromamba":
        program = session.path("$MAMBA_ROOT_PREFIX/bin/micromamba")
    else:
        program = session.path("$CONDA_EXE") or session.which("conda")
    base = program.parent.parent if program else None
    return base if base and os.path.isdir(base / "conda-meta") else None


def _environments(session: Session, base: Path) -> dict[str, Path]:
    home = Path(session.home, ".conda")
    listed = (read_small_file(home / "environments.txt") or "").splitlines()
    known = {Path(line).name: Path(line) for line in listed if os.path.isdir(line)}
    folders = [home / "envs", base / "envs"]
    for variable in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"):
        folders += [Path(one) for one in session.variables.get(variable, "").split(":") if one]
    for folder in folders:
        known |= {name: folder / name for name in names.names_in(folder) if name[0] != "."}
    return known | {"base": base}


def _is_whole_list(session: Session, base: Path) -> bool:
    """Settings that we do not read, or a line of the script, can add environments."""
    home = Path(session.home)
    files = [home / ".condarc", home / ".conda/.condarc", home / ".config/conda/.condarc"]
    files += [base / ".condarc", base / "condarc", Path("/etc/conda/.condarc")]
    files.append(Path(session.variables.get("CONDARC", "")))
    has_settings = any("envs_" in (read_small_file(file) or "") for file in files)
    return session.knows_software and not has_settings


def _changes_python_path(prefix: Path) -> bool:
    hooks = prefix / "etc/conda/activate.d"
    files = [prefix / "conda-meta/state", *(hooks / name for name in names.names_in(hooks))]
    return any("PYTHONPATH" in (read_small_file(file) or "") for file in files)
