"""Settings for every Jupyter program of the environment, which has this file in etc/jupyter."""

import os
import sys

from tfhpc.private import board, kernels

kernels.use_private_sockets()

# Your browser reaches TensorBoard through Jupyter, so that one tunnel or portal serves both.
os.environ.setdefault("TENSORBOARD_PROXY_URL", "/proxy/%PORT%/")
board.serve_the_magic()

launcher_button = {
    "command": [sys.executable, "-m", board.__name__, "--logdir=runs", "--port={port}"],
    "mappath": lambda path: f"/{board.own_secret()}{path}",
    "timeout": 180,
    "launcher_entry": {"title": "TensorBoard"},
}
c = get_config()  # type: ignore[name-defined]  # noqa: F821
c.ServerProxy.servers.update({"tensorboard": launcher_button})
