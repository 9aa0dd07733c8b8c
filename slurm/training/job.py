"""What the programs of slurm/ share: arguments, devices and a result.

TensorFlow is imported inside the functions, so that --help and a mistyped option answer at once.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from slurmfit import Refused, results
from slurmfit.devices import describe, set_up
from tfhpc.errors import UserError

devices = set_up  # prepares and names them, and stops if a granted GPU is unusable


def positive(text: str) -> int:
    """An argparse type for counts."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number of 1 or more, not {text!r}")
    return int(text)


def seed(text: str) -> int:
    """An argparse type for the seeds that NumPy and TensorFlow both accept."""
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"needs a whole number below 2**31, not {text!r}")
    return int(text)


def above_zero(text: str) -> float:
    """An argparse type for rates."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"needs a number above 0, not {text!r}")
    return float(text)


def seconds(text: str) -> float:
    """An argparse type for an interval, which may be 0."""
    if float(text) == 0:
        return 0.0
    return above_zero(text)


def parser(description: str | None, epochs: int = 5) -> argparse.ArgumentParser:
    """Return a parser with the options of every training program. Add your own to it."""
    options = argparse.ArgumentParser(description=description)
    add = options.add_argument
    add("--out", type=Path, help="folder for the results (default: one under runs/)")
    add("--data", default="fashion-sample", help="data set name or folder (default: %(default)s)")
    add("--epochs", type=positive, default=epochs, help="passes to make (default: %(default)s)")
    add("--seed", type=seed, default=0, help="random seed (default: %(default)s)")
    return options


def finish(
    out: Path,
    args: argparse.Namespace,
    started: float,
    devices: list[str],
    model: Any = None,
    **outcome: Any,
) -> dict[str, Any]:
    """Write model.keras and result.json, and print a summary. `started` is a `time.time()`."""
    facts = {}
    if "epochs" in args:
        facts["epochs"] = args.epochs
    facts.update(describe(devices))
    facts["seconds"] = round(time.time() - started, 2)
    facts["arguments"] = vars(args)
    return results.write(out, model, facts, outcome)


def run(main: Callable[[], int | None]) -> None:
    """Run a program, giving a user's mistake one message and no traceback."""
    try:
        sys.exit(main())
    except (UserError, Refused, OSError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
