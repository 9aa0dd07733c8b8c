"""tfhpc cluster up|down|run"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tfhpc import sites
from tfhpc.cluster import Cluster, job_numbers, running
from tfhpc.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    up = actions.add_parser("up", help='start it; use as: eval "$(tfhpc cluster up)"')
    down = actions.add_parser("down", help="cancel its jobs, stop it and remove its folder")
    once = actions.add_parser("run", help="start one, run a command, and stop it")
    once.add_argument("command", nargs="+", metavar="-- COMMAND")
    for action in (up, once):
        action.add_argument("--site", help="imitate this profile's partitions, GPUs and rules")
        action.add_argument(
            "--accounting",
            action="store_true",
            help="add the database that sacct reads; needs slurmdbd and MariaDB",
        )
    usual = Path(tempfile.gettempdir(), f"tfhpc-cluster-{os.getuid()}")
    for action in (up, down):
        action.add_argument("--folder", type=Path, default=usual, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    if args.action == "run":
        site = sites.load(args.site or "generic")
        with running(site, [job_numbers.reserve()], args.accounting) as cluster:
            status = subprocess.run(args.command, env=cluster.env).returncode
        return status if status >= 0 else 128 - status
    cluster = Cluster(args.folder.absolute())
    if os.path.lexists(cluster.folder) and not _is_ours(cluster.folder):
        raise UserError(f"{cluster.folder} is not your practice cluster. Set TMPDIR elsewhere.")
    return _up(cluster, args.site, args.accounting) if args.action == "up" else _down(cluster)


def _is_ours(folder: Path) -> bool:
    mine = not folder.is_symlink() and folder.stat().st_uid == os.getuid()
    return mine and folder.name.startswith("tfhpc-cluster-")


def _up(cluster: Cluster, profile: str | None, accounting: bool) -> int:
    site = sites.load(profile or "generic")
    if not cluster.daemons():
        cluster.stop()  # clears what a restart of the machine left behind
        cluster.folder.mkdir(mode=0o700)
        cluster.start(site, [job_numbers.reserve()], accounting)
    elif profile or accounting:
        raise UserError("A practice cluster is up already. First: tfhpc cluster down")
    advice = " To use it in this terminal, type:" if sys.stdout.isatty() else ""
    print(f"The practice cluster is up. Its GPUs are pretend ones.{advice}", file=sys.stderr)
    print(f"export SLURM_CONF={cluster.conf}")
    return 0


def _down(cluster: Cluster) -> int:
    was_up = bool(cluster.daemons())
    cluster.stop()
    print("The practice cluster is down." if was_up else "No practice cluster was up.")
    if os.environ.get("SLURM_CONF") == str(cluster.conf):
        print("This terminal still points at it. Type: unset SLURM_CONF")
    return 0
