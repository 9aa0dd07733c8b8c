"""tfhpc tiles [--stride N --out FOLDER]"""

import argparse
from pathlib import Path

import numpy as np

from tfhpc.data import climates
from tfhpc.data.climates.earth import REGION, USUAL_STRIDE
from tfhpc.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stride",
        type=int,
        default=USUAL_STRIDE,
        help="pixels from one tile to the next (default: %(default)s; 1 gives millions of tiles)",
    )
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="a new folder for the tiles")


def run(args: argparse.Namespace) -> int:
    if not 1 <= args.stride <= REGION:
        raise UserError(f"--stride must be from 1 to {REGION}.")
    if args.out is None and args.stride != USUAL_STRIDE:
        raise UserError("Name a new folder for these tiles with --out, on a disk that has room.")
    if args.out and args.out.exists():
        raise UserError(f"{args.out} exists already. Name a new folder with --out.")
    folder = climates.make(args.out, args.stride) if args.out else climates.folder()
    print(f"{len(np.load(folder / 'labels.npy')):,} tiles are in {folder}.")
    if not (folder / "tiles").exists():
        print("They are in images.npy only, because so many small files burden a shared disk.")
    return 0
