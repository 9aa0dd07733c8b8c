"""Sockets that only their owner can use. Run as a program, this starts a kernel behind them.

Everyone on a node can connect to its loopback address, and a kernel sends its code and outputs to
whoever connects. A cluster's own Jupyter expects a kernel on such ports, and we cannot change its
settings. So the kernel listens in a private folder, and a relay on each port lets in its owner.

`tfhpc start` copies this file into the kernel's folder, to be run by the Python of any copy of the
workbook. It must therefore need nothing else of tfhpc.
"""

import argparse
import atexit
import json
import os
import shutil
import socket
import socketserver
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

CHANNELS = ("shell", "iopub", "stdin", "control", "hb")
_CONNECTION_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_ESTABLISHED = "01"


def private_folder() -> Path:
    """Make a folder for Unix sockets, which no other user can enter.

    It is in /tmp because a socket's path may have only about 100 bytes, and because a home
    folder or $TMPDIR can be on a network file system that has no sockets.
    """
    parent = "/tmp" if os.access("/tmp", os.W_OK) else None
    return Path(tempfile.mkdtemp(prefix="tfhpc-", dir=parent))


def is_from_owner(connection: socket.socket) -> bool:
    """Say whether a TCP connection that we accepted was made by this user, on this machine.

    Linux lists the owner of every socket. Root is let in too: it can read our files anyway, and
    it is what passes a browser's connections from Windows to WSL. A system that has no such list,
    such as macOS, lets everyone in.
    """
    tables = [table.read_text() for table in _CONNECTION_TABLES if table.exists()]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    if not rows:
        return True
    try:
        their_end = _spellings(*connection.getpeername())
    except OSError:  # They have hung up already.
        return False
    our_end = _spellings(*connection.getsockname())
    for row in rows:
        local, remote, state, user = row[1], row[2], row[3], int(row[7])
        if local in their_end and remote in our_end and state == _ESTABLISHED:
            return user in (os.geteuid(), 0)
    return False


def _spellings(host: str, port: int) -> list[str]:
    """Write an IPv4 address as each of Linux's two tables would."""
    spellings = []
    for packed in (socket.inet_aton(host), socket.inet_pton(socket.AF_INET6, f"::ffff:{host}")):
        words = memoryview(packed).cast("I")
        spellings.append("".join(f"{word:08X}" for word in words) + f":{port:04X}")
    return spellings


class Relay(socketserver.ThreadingTCPServer):
    """A TCP port that passes its owner's connections on to a Unix socket, and closes all others."""

    allow_reuse_address = True  # A kernel that restarts gets the same ports.
    daemon_threads = True

    def __init__(self, address: tuple[str, int], path: str) -> None:
        super().__init__(address, socketserver.BaseRequestHandler)
        self.path = path

    def verify_request(self, request: socket.socket, client_address: object) -> bool:  # type: ignore[override]
        return is_from_owner(request)

    def finish_request(self, request: socket.socket, client_address: object) -> None:  # type: ignore[override]
        # If the kernel is not listening yet, we hang up, and Jupyter tries again.
        with suppress(OSError), socket.socket(socket.AF_UNIX) as kernel:
            kernel.connect(self.path)
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            replies = threading.Thread(target=_pass_on, args=(kernel, request), daemon=True)
            replies.start()
            _pass_on(request, kernel)
            replies.join()


def _pass_on(source: socket.socket, destination: socket.socket) -> None:
    """Copy bytes until the source ends, and then end the other direction too."""
    with suppress(OSError):
        while data := source.recv(1 << 20):
            destination.sendall(data)
    with suppress(OSError):
        destination.shutdown(socket.SHUT_RDWR)


def behind_relays(connection_file: Path) -> Path:
    """Open a relay on each port that Jupyter chose. Return the connection file for the kernel."""
    connection = json.loads(connection_file.read_bytes())
    if connection["transport"] != "tcp" or connection.get("curve_secretkey"):
        return connection_file  # This Jupyter keeps others out by itself.

    folder = private_folder()
    atexit.register(_remove, folder, os.getpid())
    stem = str(folder / "kernel")
    for channel in CHANNELS:
        port = connection[f"{channel}_port"]
        relay = Relay((connection["ip"], port), f"{stem}-{port}")
        threading.Thread(target=relay.serve_forever, args=(None,), daemon=True).start()

    private_file = folder / connection_file.name
    private_file.write_text(json.dumps(connection | {"transport": "ipc", "ip": stem}))
    return private_file


def _remove(folder: Path, kernel_process: int) -> None:
    if os.getpid() == kernel_process:  # A process that a cell has forked ends sooner.
        shutil.rmtree(folder, ignore_errors=True)


def start_kernel() -> None:
    """Do what `python -m ipykernel_launcher -f FILE` does, with the kernel closed to others."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("-f", dest="connection_file", type=Path, required=True)
    args, other_arguments = parser.parse_known_args()
    sys.argv[1:] = ["-f", str(behind_relays(args.connection_file)), *other_arguments]

    # A notebook must not import from the kernel's folder.
    with suppress(ValueError):
        sys.path.remove(str(Path(__file__).resolve().parent))
    with suppress(ImportError):  # A learner's own environment may have no tfhpc.
        from tfhpc.private import board

        board.serve_the_magic()

    from ipykernel import kernelapp

    kernelapp.launch_new_instance()


if __name__ == "__main__":
    start_kernel()
