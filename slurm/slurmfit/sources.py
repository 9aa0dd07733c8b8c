"""A program's source code: which version it is, and the copy of it that a run keeps."""

import ast
import itertools
import os
import re
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from . import bytecode, files
from .messages import Refused

REPLAY = Path(__file__).absolute().with_name("replay.py")
MAIN_FILE = ".main"  # This file in a copy names the program, and marks the copy as ours.


@dataclass(frozen=True)
class Program:
    """A Python program and the modules that it imports from its own folder, except slurmfit."""

    main: str
    sources: dict[str, bytes]  # The keys are paths from the program's folder.

    @cached_property
    def meaning(self) -> dict[str, str]:
        """Each file's code in one standard layout, without comments or docstrings."""
        return {name: _standard_form(source) for name, source in sorted(self.sources.items())}

    @property
    def version(self) -> str:
        """A checksum of what the code does. Comments, layout and the file's name do not count."""
        modules = {name: code for name, code in self.meaning.items() if name != self.main}
        return files.checksum(repr([self.meaning[self.main], modules]).encode())

    def edited_since(self, earlier: "Program") -> list[str]:
        """The names of the files whose code differs."""
        names = sorted(self.meaning.keys() | earlier.meaning.keys())
        return [name for name in names if self.meaning.get(name) != earlier.meaning.get(name)]

    def differs_only_in(self, earlier: "Program", old: int, new: int) -> bool:
        """Whether the only edit is that the number `old` has become `new`, in some places."""
        before = re.findall(r"[\w.]+|\W", str(earlier.meaning))
        now = re.findall(r"[\w.]+|\W", str(self.meaning))
        pairs = itertools.zip_longest(before, now)
        return all(pair[0] == pair[1] or pair == (str(old), str(new)) for pair in pairs)


def read(program: str | os.PathLike[str], top: Path | None = None) -> Program:
    """Read a program without running it. `top` is where it imports from: its folder, by default."""
    path = Path(program).resolve()
    top = top or path.parent
    sources: dict[str, bytes] = {}
    unread = [path]
    while unread:
        file = unread.pop()
        name = file.relative_to(top).as_posix()
        if name not in sources:
            sources[name] = file.read_bytes()
            unread += _imported_files(sources[name], file, top)
    return Program(path.relative_to(top).as_posix(), sources)


@cache
def running() -> Program | None:
    """This process's program, as it was when slurmfit was imported.

    It is None in a notebook, and if the file was edited in the moment since Python read it.
    """
    main = sys.modules["__main__"]
    frame = sys._getframe()
    while frame.f_globals is not vars(main) or frame.f_code.co_name != "<module>":
        if frame.f_back is None:
            return None
        frame = frame.f_back
    path = Path(frame.f_code.co_filename).resolve()
    if bytecode.is_library(str(path)):
        return None
    depth = main.__spec__.name.count(".") if main.__spec__ else 0  # As in python -m lab.train.
    try:
        program = read(path, path.parents[depth])
        on_disk = compile(program.sources[program.main], path, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError):
        return None
    return program if bytecode.checksum(on_disk) == bytecode.checksum(frame.f_code) else None


def keep(program: Program, folder: Path) -> Path:
    """Copy the program to code/ in the folder, or a later version to code-2/, and return that."""
    earlier = copies(folder)
    if earlier and read_copy(earlier[-1]).version == program.version:
        return earlier[-1]
    copy = folder / "code"
    number = 1
    while copy.exists():
        number += 1
        copy = folder / f"code-{number}"
    try:
        for name, source in program.sources.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(source)
    except OSError as error:
        raise Refused(f"Cannot write {copy}: {error.strerror}. Check your quota.") from error
    files.write_text(copy / MAIN_FILE, program.main)
    return copy


def copies(folder: Path) -> list[Path]:
    """The whole copies of a program in a folder, oldest first."""
    found = []
    for marker in folder.glob(f"code*/{MAIN_FILE}"):
        if (marker.parent / marker.read_text(encoding="utf-8")).is_file():
            found.append(marker.parent)
    return sorted(found, key=lambda copy: (len(copy.name), copy.name))


def read_copy(copy: Path) -> Program:
    """Read back what `keep` wrote."""
    return read(copy / (copy / MAIN_FILE).read_text(encoding="utf-8"), copy.resolve())


def remove_other_versions(program: Program, folder: Path) -> None:
    """Delete the copies of other versions, in a folder where none of them has trained a step."""
    for copy in copies(folder):
        if read_copy(copy).version != program.version:
            shutil.rmtree(copy)


def replay_arguments(copy: Path, program: str | os.PathLike[str]) -> list[str]:
    """What to put after `python`, in place of `program`, to run the copy of that program."""
    return [str(REPLAY), str(copy.resolve()), str(program)]


def tell_launcher(copy: Path) -> None:
    """Leave word for launch.sh of how to run this copy, should the job be requeued."""
    path = os.getenv("SLURMFIT_REQUEUE_FILE")
    if path:
        lines = replay_arguments(copy, sys.argv[0])
        with suppress(Refused):  # In a read-only folder, an edited program is refused instead.
            files.write_text(Path(path), "\n".join(lines) + "\n")


def _imported_files(source: bytes, file: Path, top: Path) -> list[Path]:
    """The files under `top` that the import statements in this source would load."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return []
    package = list(file.parent.relative_to(top).parts)
    modules: list[list[str]] = [package]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parts = package[: len(package) - node.level + 1] if node.level else []
            if node.module:
                parts = parts + node.module.split(".")
            modules += [[*parts, alias.name] for alias in node.names]

    candidates = []
    for parts in modules:
        if parts[:1] != [__package__]:
            for length in range(1, len(parts) + 1):  # Importing a.b runs a/__init__.py too.
                path = top.joinpath(*parts[:length])
                candidates += [path / "__init__.py", path.with_suffix(".py")]
    return [path for path in candidates if path.is_file()]


def _standard_form(source: bytes) -> str:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return repr(source)
    return ast.unparse(_WithoutDocstrings().visit(tree))


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
