"""The Python that a job will run: its version, and the modules that it can import."""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tfhpc.lint.names import names_in
from tfhpc.lint.programs import read_small_file

_PROBE = Path(__file__).with_name("probe.py")
_SECONDS = 5
# Start-up files that run code, but add no place to import from that we do not see.
_KNOWN_HOOKS = r"distutils-precedence|_virtualenv|.*nspkg|.*coverage|pytest-cov|__editable__.*"


@dataclass
class Python:
    program: Path
    variables: Mapping[str, str]
    version: tuple[int, int]
    built_in: list[str]
    folders: list[Path]  # where it imports from
    is_sure: bool  # that the job gets this Python, and that the folders are all of them

    @cached_property
    def modules(self) -> set[str]:
        found = set(self.built_in)
        for folder in self.folders:
            found |= modules_in(folder)
        return found

    def has(self, name: str, beside: Path) -> bool:
        """`beside` is the program's folder, in which Python looks first."""
        return name in self.modules or name in modules_in(beside)

    def syntax_fault(self, source: str) -> tuple[int, str] | None:
        answer = _ask(self.program, self.variables, source)
        return tuple(answer["fault"]) if answer and answer["fault"] else None


def describe(
    program: Path, variables: Mapping[str, str], folder: Path, is_sure: bool
) -> Python | None:
    """Return what this Python is, or None if it cannot be asked. `folder` is the job's."""
    answer = None if variables.get("PYTHONHOME") else _ask(program, variables, "")
    if not answer:
        return None
    major, minor = answer["version"]
    below = f"lib/python{major}.{minor}/site-packages"
    environment = program.parent.parent
    settings = read_small_file(environment / "pyvenv.cfg")
    sites = [] if settings is None else [environment / below, environment / f"lib64{below[3:]}"]
    if settings is None or re.search(r"(?i)system-site-packages *= *true", settings):
        sites += map(Path, answer["packages"])
        if not variables.get("PYTHONNOUSERSITE"):
            own = variables.get("PYTHONUSERBASE") or f"{variables.get('HOME')}/.local"
            sites.append(Path(own, below))
    # EasyBuild, which many centres use, lists its packages in this variable.
    sites += [Path(one, below) for one in variables.get("EBPYTHONPREFIXES", "").split(":") if one]

    folders = [folder / one for one in variables.get("PYTHONPATH", "").split(":") if one]
    if any(os.path.isfile(one) for one in folders):  # an archive, in which we do not look
        is_sure = False
    for site in sites:
        added, is_whole = _added_by_start_up_files(site)
        folders += [site, *added]
        is_sure &= is_whole
    is_sure &= not any(os.path.exists(one / "sitecustomize.py") for one in folders)
    folders += map(Path, answer["standard"])
    return Python(program, variables, (major, minor), answer["built_in"], folders, is_sure)


def modules_in(folder: Path) -> set[str]:
    found: set[str] = set()
    try:
        entries = os.listdir(folder)
    except (OSError, ValueError):
        return found
    for name in entries:
        if re.fullmatch(r"\w+(\.(py|pyc|(.*\.)?so))?", name):
            found.add(name.partition(".")[0])
        elif re.fullmatch(r"__editable__.*finder\.py", name):  # from pip install -e
            mapping = re.search(r"(?m)^MAPPING.*", read_small_file(folder / name) or "")
            found |= set(re.findall(r"'(\w+)[\w.]*':", mapping[0] if mapping else ""))
    return found


def _added_by_start_up_files(site: Path) -> tuple[list[Path], bool]:
    """Return the folders that .pth files list, and whether they add nothing else."""
    folders, is_whole = [], True
    for name in names_in(site):
        if not name.endswith(".pth"):
            continue
        for line in (read_small_file(site / name) or "").splitlines():
            if line.startswith(("import ", "import\t")):
                is_whole &= bool(re.fullmatch(_KNOWN_HOOKS, name.removesuffix(".pth")))
            elif line.strip() and not line.startswith("#"):
                folders.append(site / line.strip())
                is_whole &= not os.path.isfile(folders[-1])
    return folders, is_whole


def _ask(program: Path, variables: Mapping[str, str], source: str) -> dict[str, Any] | None:
    """Only a compiled Python is started. A script with that name could do anything."""
    try:
        real = program.resolve()
        if not real.is_file() or not real.name.startswith("python"):
            return None
        with real.open("rb") as file:
            if file.read(2) == b"#!":
                return None
        done = subprocess.run(
            [str(real), "-I", "-S", "-B", str(_PROBE)],
            input=json.dumps({"source": source}),
            env={"LD_LIBRARY_PATH": variables.get("LD_LIBRARY_PATH", "")},
            cwd="/",
            capture_output=True,
            errors="replace",
            timeout=_SECONDS,
        )
        return json.loads(done.stdout)
    except (OSError, ValueError, RuntimeError, subprocess.TimeoutExpired):
        return None
