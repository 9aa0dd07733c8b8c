"""Every Python of a trial imports this as it starts, because the folder is on PYTHONPATH.

That Python is the job's own. It may be old and have no tfhpc, so the code in this folder uses only
the standard library of Python 3.7.
"""

import importlib.machinery
import importlib.util
import os
import sys


def _run_the_one_that_we_hide() -> None:
    """An installation may have a sitecustomize of its own."""
    here = os.path.dirname(os.path.abspath(__file__))
    others = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _forget_what_the_program_hides(names: "set[str]") -> None:
    """A user's own random.py must win over the module that we imported, as in the real job."""
    program = getattr(sys, "argv", [""])[0]
    folder = os.path.dirname(os.path.realpath(program or "-"))
    for name in names - set(sys.builtin_module_names):
        own = os.path.join(folder, name.partition(".")[0])
        if os.path.isfile(f"{own}.py") or os.path.isfile(os.path.join(own, "__init__.py")):
            del sys.modules[name]


_run_the_one_that_we_hide()
if sys.hexversion >= 0x03070000:
    _before = set(sys.modules)
    importlib.import_module("tfhpc_trial").install()
    _forget_what_the_program_hides(set(sys.modules) - _before)
