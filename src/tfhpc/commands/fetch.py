"""`tfhpc fetch`"""

import argparse
from pathlib import Path

from tfhpc import data
from tfhpc.data import climates, weights
from tfhpc.data.catalogue import DATA_SETS
from tfhpc.data.fetch import fetch
from tfhpc.errors import UserError

NAMES = [climates.NAME, *weights.NAMES, *DATA_SETS]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)} (default: all)"
    )
    parser.add_argument(
        "--from",
        dest="source",
        type=Path,
        metavar="PATH",
        help="take the files from this folder or file instead of downloading them",
    )
    parser.epilog = f"Files go to {data.folder()}. Set TFHPC_DATA to use another folder."


def run(args: argparse.Namespace) -> int:
    names = [name.lower() for name in args.names]
    if unknown := [name for name in names if name not in (*NAMES, data.SAMPLE)]:
        raise UserError(f"Nothing is called {unknown[0]!r}. Choose from: {', '.join(NAMES)}.")
    if args.source and not names:
        raise UserError("Say what the files are, as in: tfhpc fetch cifar10 --from PATH")
    failures = []
    for name in names or NAMES:
        try:
            print(f"{name}: ready in {_stage(name, args.source)}")
        except UserError as error:  # one unreachable server should not hold up the rest
            failures.append(f"{name}: {error}")
    if failures:
        raise UserError("\n".join(failures))
    return 0


def _stage(name: str, source: Path | None) -> Path:
    if name == data.SAMPLE:
        return data.staged_path(name)
    if name == climates.NAME:  # The tiles are cut from files that come with tfhpc.
        return climates.folder()
    if name in weights.NAMES:
        return weights.fetch(name, source)
    return fetch(name, source)
