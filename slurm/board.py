"""Serve TensorBoard on this node's loopback address, and print the tunnel that reaches it."""

import argparse
import getpass
import os
import shlex
import signal
import socket
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

from tfhpc.errors import UserError
from tfhpc.private import board
from training import job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default="runs", help="default: runs")
    parser.add_argument("--login", help="the name that you give ssh to reach the cluster")
    args = parser.parse_args()
    if not args.folder.is_dir():
        raise UserError(
            f"There is no folder {args.folder}. Name the --out folder of a run that has started."
        )
    # TensorBoard has no password, and everyone on this node can reach 127.0.0.1. This server
    # answers only you, and only under a secret path.
    arguments = ["--logdir", str(args.folder.resolve()), "--port", "0"]  # 0 means any free port.
    address = urlsplit(board.configured(arguments, board.new_secret()).launch())
    stop = threading.Event()
    for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    print(f"TensorBoard is serving {args.folder} on 127.0.0.1:{address.port}.")
    if "SLURM_JOB_ID" in os.environ:
        print("On your own computer, run this and leave it running:")
        print(f"  {tunnel_command(address.port, args.login)}")
    print(f"Open {address.geturl()}")
    while not stop.is_set():
        time.sleep(0.5)
    print("TensorBoard has stopped.")


def tunnel_command(port: int | None, login: str | None) -> str:
    """Return an ssh command that jumps through the login node, so that it ends on this node."""
    login = login or os.environ.get("TFHPC_LOGIN") or os.environ.get("SLURM_SUBMIT_HOST", "LOGIN")
    node = os.environ.get("SLURMD_NODENAME") or socket.gethostname()
    user = getpass.getuser()
    jump = login if "@" in login else f"{user}@{login}"
    return shlex.join(["ssh", "-N", "-J", jump, "-L", f"{port}:127.0.0.1:{port}", f"{user}@{node}"])


if __name__ == "__main__":
    job.run(main)
