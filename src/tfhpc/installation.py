"""What this installation lacks, and the command that installs it.

`make book` installs only what the site needs, and the light install holds only four commands.
"""

import importlib.util
import shlex
import sys
from pathlib import Path

from tfhpc.paths import IS_CHECKOUT, IS_LIGHT, ROOT


def has_tensorflow() -> bool:
    return importlib.util.find_spec("tensorflow") is not None


def how_to_complete() -> str:
    """Return a sentence with the command that installs the whole workbook."""
    if IS_LIGHT:
        return "In a new environment, run `pip install .` at the top of the workbook's clone."
    if IS_CHECKOUT and Path(sys.prefix).resolve() == (ROOT / ".venv").resolve():
        return f"Run `make install` in {shlex.quote(str(ROOT))}."
    return "Run `pip install .` at the top of the workbook's clone."
