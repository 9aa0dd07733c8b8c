"""Which files of a copy a learner's program, script or notebook needs.

The code is searched and not parsed, because it may be half written, or hold a notebook's magics.
Files are named by their paths from the top of the copy.
"""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

CODE_SUFFIXES = (".py", ".ipynb", ".sbatch", ".slurm", ".sh")

_FROM_IMPORT = re.compile(r"\bfrom\s+(\.*)([\w.]*)\s+import\b\s*(\([^)]*\)|.*)")
_IMPORT = re.compile(r"(?m)(?:^|[;:\"'])[ \t]*import\s+(.*)")
_NAME_IN_LIST = re.compile(r"(?:^|[,(])\s*([\w.]+|\*)")
_OTHER_USES = re.compile(
    r"""(?:import_module|__import__|run_module)\(\s*["']([\w.]+)"""
    r"""|-m["',\s]+([\w.]+)"""  # python -m sweep_table
    r"""|\b(slurmfit\.\w+)"""  # a module that `import slurmfit` has brought in
)
_FILE_NAME = re.compile(r"\b[\w-]+\.\w+")


def imported(top: Path, name: str) -> set[str]:
    """Return the files that this one imports directly."""
    folder = posixpath.dirname(name)
    candidates = set()
    for dots, module in _modules(_text(top / name)):
        if dots:
            starts = [posixpath.normpath(posixpath.join(folder, "../" * (dots - 1)))]
        else:
            starts = [folder, "slurm", ""]
        for path in starts:
            for part in module.split("."):  # Importing a.b runs a/__init__.py too.
                path = posixpath.join(path, part)
                candidates |= {f"{path}.py", f"{path}/__init__.py"}
            candidates.add(f"{path}/__main__.py")
    return {candidate for candidate in candidates if (top / candidate).is_file()} - {name}


def named(top: Path, name: str, among: Iterable[str]) -> set[str]:
    """Return those files whose names appear in this one, which may run or read them."""
    words = set(_FILE_NAME.findall(_text(top / name)))
    if name.endswith(".ipynb"):  # A link to another notebook is no need of it.
        words = {word for word in words if not word.endswith(".ipynb")}
    return {other for other in among if posixpath.basename(other) in words} - {name}


def _modules(code: str) -> Iterator[tuple[int, str]]:
    """Yield each module that the code may import, after the number of its leading dots."""
    code = re.sub(r"\\\r?\n", " ", code)
    code = re.sub(r"(?m)(^|\s)#.*", "", code)
    for dots, module, names in _FROM_IMPORT.findall(code):
        for name in _NAME_IN_LIST.findall(names):
            yield len(dots), f"{module}.{name}".lstrip(".")
    for names in _IMPORT.findall(code.replace(";", "\n")):
        for name in _NAME_IN_LIST.findall(names):
            yield 0, name
    for groups in _OTHER_USES.findall(code):
        yield 0, "".join(groups)


def _text(path: Path) -> str:
    """Return a file's code, or the text of a notebook's cells. Other files have none."""
    if path.suffix not in CODE_SUFFIXES:
        return ""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
    if path.suffix != ".ipynb":
        return text
    try:
        return "\n".join("".join(cell["source"]) for cell in json.loads(text)["cells"])
    except (ValueError, TypeError, KeyError):  # The notebook is damaged, and may yet be mended.
        return text.replace("\\n", "\n")
