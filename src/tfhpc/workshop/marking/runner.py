"""The program that runs one notebook inside the sandbox: python -m THIS CELLS.json

Each line of its output is a list in JSON, whose first item says what happened.
"""

import json
import os
import resource
import sys
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tfhpc import checks

_LARGEST_FILE = 2 * 2**30
# Episodes have learners type !sbatch or %pip. These cannot work here, and some would never end.
_SKIPPED_MAGICS = ("bash", "sh", "script", "system", "sx", "pip", "conda", "tensorboard")


def main(cells_file: Path) -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))
    events = os.fdopen(os.dup(1), "w", buffering=1)
    _discard_output()

    def tell(*event: str) -> None:
        print(json.dumps(event), file=events)

    checks.observers.append(lambda exercise, verdict: tell("verdict", exercise, verdict))
    shell = _shell()
    for code in json.loads(cells_file.read_bytes()):
        result = shell.run_cell(code)
        error = result.error_before_exec or result.error_in_exec
        if error:
            tell("error", f"{type(error).__name__}: {error}"[:1000])
    tell("ended")
    os._exit(0)  # An ordinary exit would wait for any thread that the notebook has left.


def _discard_output() -> None:
    """Keep what the notebook prints apart from our own lines."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)


def _shell() -> InteractiveShell:
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.system = shell.getoutput = lambda *_, **__: ""
    for name in _SKIPPED_MAGICS:
        shell.register_magic_function(lambda *_: None, "line_cell", name)
    shell.register_magic_function(lambda _: None, "line", "load_ext")
    return shell


if __name__ == "__main__":
    main(Path(sys.argv[1]))
