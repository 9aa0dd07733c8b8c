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


_run_the_one_that_we_hide()
if sys.hexversion >= 0x03070000:
    importlib.import_module("tfhpc_trial").install()
