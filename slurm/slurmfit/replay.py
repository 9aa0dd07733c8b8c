"""Run the copy of a program that a run has kept:  python replay.py COPY PROGRAM [ARGUMENTS]

launch.sh does this after a requeue, so that edits made meanwhile do not reach the job. The code
comes from the copy, but `__file__` still names the original, so data beside it is still found.
"""

import os
import sys

if __name__ == "__main__":
    # Import from the program's folder, as `python PROGRAM` would, and not from slurmfit's.
    sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[2]))

import types
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path


class KeptModules:
    """Python asks this first whenever it imports a module."""

    def __init__(self, copy: Path, home: Path) -> None:
        self.copy = copy
        self.home = home

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        """Return how to load the module from the copy, or None if the copy does not have it."""
        stem = name.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if (self.copy / file).is_file():
                loader = SourceFileLoader(name, str(self.copy / file))
                return spec_from_file_location(name, self.home / file, loader=loader)
        return None


def main() -> None:
    copy = Path(sys.argv[1])
    sys.argv = sys.argv[2:]
    sys.meta_path.insert(0, KeptModules(copy, Path(sys.path[0])))  # type: ignore[arg-type]

    kept = copy / (copy / ".main").read_text(encoding="utf-8")
    code = compile(kept.read_bytes(), kept, "exec")
    program = types.ModuleType("__main__")
    program.__file__ = os.path.abspath(sys.argv[0])
    sys.modules["__main__"] = program
    exec(code, vars(program))


if __name__ == "__main__":
    main()
