"""Telling two versions of a function apart by the instructions that Python is running.

The instructions have no comments in them, and stay the same if the file is edited meanwhile.
"""

import bisect
import dis
import os
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import CodeType

from . import files

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), str(Path(__file__).parent) + "/", "<frozen")
_FILLERS = ("NOP", "EXTENDED_ARG")  # These come and go with the layout and with docstrings.


def checksum(code: CodeType) -> str:
    """A short text that changes if the code does. Another version of Python changes it too."""
    instructions = [i for i in dis.get_instructions(code) if i.opname not in _FILLERS]
    offsets = [instruction.offset for instruction in instructions]
    steps = []
    for instruction in instructions:
        argument = instruction.argval
        if instruction.opcode in dis.hasjrel or instruction.opcode in dis.hasjabs:
            argument = bisect.bisect_left(offsets, argument)
        elif isinstance(argument, CodeType):
            argument = checksum(argument)
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        steps.append((instruction.opname, argument))
    return files.checksum(repr(steps).encode())


def names(code: CodeType) -> set[str]:
    """The global variables and attributes that the code mentions, in its inner functions too."""
    found = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found |= names(constant)
    return found


def globals_read(code: CodeType) -> set[str]:
    """The global variables that the code reads, in its inner functions too."""
    found = {i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL"}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found |= globals_read(constant)
    return found


def is_library(filename: str) -> bool:
    """Whether a file is part of Python, of an installed package or of slurmfit."""
    if filename.startswith(_LIBRARY_FOLDERS):
        return True
    if "/site-packages/" in filename or "/dist-packages/" in filename:
        return True
    # A cluster's modules can install packages anywhere. The first entry is the program's folder.
    roots = tuple(os.path.join(entry, "") for entry in sys.path[1:] if _holds_packages(entry))
    return filename.startswith(roots)


@cache
def _holds_packages(folder: str) -> bool:
    return Path(folder).resolve() != Path.cwd() and any(Path(folder).glob("*.dist-info"))
