"""tfhpc catch-up NN"""

import argparse
from pathlib import Path

from tfhpc import project
from tfhpc.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("episode", metavar="NN", help="the last episode that you want done")
    parser.epilog = "Run it anywhere inside your copy of the workbook. Your runs are not touched."


def run(args: argparse.Namespace) -> int:
    top = project.find_copy(Path.cwd())
    if top is None:
        raise UserError(
            "This folder is not in a copy of the workbook. Go to yours, as in `cd ~/workbook`, or "
            "make one with `tfhpc start ~/workbook`."
        )
    project.catch_up(args.episode, project.prepare(top))
    return 0
