"""`tfhpc new`"""

import argparse
import shlex
from pathlib import Path

from tfhpc import sites
from tfhpc.errors import UserError
from tfhpc.workbook import copy, project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where the project will be")
    parser.add_argument("--site", help="a shipped profile, or the path of your own")
    parser.add_argument(
        "--template",
        type=str.lower,
        choices=project.TEMPLATES,
        default="arrays",
        help="arrays in an HDF5 file (the default), or a folder of class folders",
    )
    parser.add_argument("--account", help="the Slurm account that your jobs are charged to")
    parser.add_argument("--reservation", default="", help="a Slurm reservation, while it lasts")
    parser.epilog = "Typed in your copy of the workbook, it takes that copy's site and account."


def run(args: argparse.Namespace) -> int:
    folder = args.folder.expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a new folder.")
    known = copy.Record() if args.site else copy.read_record(copy.top_of(Path.cwd()))
    account = known.account if args.account is None else args.account
    site = sites.load(args.site or known.site, account, args.reservation)
    if site.needs_account and not site.job(gpus=1).account:
        raise UserError(f"Every job on {site.title} needs an account. Add --account ACCOUNT.")
    project.create(folder, project.material(folder.name, site, args.template))

    print(f"Your project for {site.title} is in {folder}. To train its example:")
    print(f"  cd {shlex.quote(str(folder))}")
    print("  tfhpc try train.sbatch    # rehearses the job, and keeps nothing")
    print("  sbatch train.sbatch")
    print("Then read README.md, and make train.py your own.")
    return 0
