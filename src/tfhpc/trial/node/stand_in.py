"""Takes the place of srun, sbatch and the like in the view. It asks the node's broker to act."""

import json
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tfhpc.trial.folder import TrialFolder
from tfhpc.trial.node import node_name, relay

PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


@contextmanager
def address_in(folder: str) -> Iterator[str]:
    """Yield a name for the broker's socket. Its own path may be over the limit of 107 bytes."""
    handle = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{handle}/socket"
    finally:
        os.close(handle)


def run(folder: TrialFolder, command: list[str]) -> int:
    # A script may have emptied the environment, so the node is the one whose socket is here.
    nodes = [folder.read(f"nodes/{node_name()}"), *folder.read_all("nodes")]
    node = next(one for one in nodes if one and os.path.exists(one["sockets"]))
    is_step = command[0] == "srun"
    if is_step:
        relay.catch_up(folder)
    request = {"command": command, "variables": dict(os.environ), "folder": os.getcwd()}
    with socket.socket(socket.AF_UNIX) as broker:
        with address_in(node["sockets"]) as address:
            broker.connect(address)
        socket.send_fds(broker, [b"."], [0, 1, 2])
        broker.sendall(json.dumps(request).encode() + b"\n")
        for number in PASSED_ON:
            signal.signal(number, lambda received, _: broker.send(bytes([received])))
        status = broker.recv(1)
    if is_step:
        relay.catch_up(folder)
    if not status:
        print(f"tfhpc try: {command[0]} got no answer.", file=sys.stderr)
    return status[0] if status else 1
