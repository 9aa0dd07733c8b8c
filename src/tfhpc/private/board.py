"""TensorBoard for its owner alone.

TensorBoard has no password, and everyone on a node can reach 127.0.0.1. This one answers only
under a secret path. An address can leak through a job's log or a saved notebook, so it also
refuses every connection that another user makes.

TensorBoard is imported inside the functions, because every kernel loads this module.
"""

import argparse
import os
import secrets
import socket
import sys
import sysconfig
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_runtime_dir

from tfhpc.private.sockets import is_from_owner

COMMAND = "tfhpc-tensorboard"


def configured(arguments: list[str], secret: str) -> Any:
    """Return TensorBoard's program for these command-line arguments, ready for `launch()`."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # TensorBoard imports TensorFlow to read the logs.
    from tensorboard import default, program

    board = program.TensorBoard(default.get_plugins(), server_class=partial(_server, secret=secret))
    board.configure([COMMAND, *arguments])
    # These overrule the arguments. The fast loader would open a second port, with no check.
    board.flags.host = "127.0.0.1"
    board.flags.bind_all = False
    board.flags.load_fast = "false"
    return board


def _server(application: Any, flags: argparse.Namespace, secret: str) -> Any:
    """Return the web server. It does not use --path_prefix, which TensorBoard publishes in /tmp."""
    from tensorboard import program
    from werkzeug.exceptions import NotFound
    from werkzeug.middleware.dispatcher import DispatcherMiddleware

    class PrivateServer(program.WerkzeugServer):
        def verify_request(self, request: socket.socket, client_address: object) -> bool:
            return is_from_owner(request)

        def get_url(self) -> str:
            return f"http://localhost:{self.server_port}/{secret}{flags.path_prefix}/"

    under_secret = DispatcherMiddleware(NotFound(), {f"/{secret}": application})
    return program.with_port_scanning(PrivateServer)(under_secret, flags)


def new_secret() -> str:
    return secrets.token_hex(16)


def own_secret() -> str:
    """Return the secret that this user's notebooks share, since they reuse each other's servers."""
    path = Path(jupyter_runtime_dir(), "tfhpc-tensorboard-secret")
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A temporary file is private. Of two kernels that start together, the first link wins.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
            file.write(new_secret())
            file.flush()
            os.link(file.name, path)
    return path.read_text()


def serve_the_magic() -> None:
    """Make `%tensorboard` start this server, here and in the kernels that this process starts."""
    os.environ["TENSORBOARD_BINARY"] = str(Path(sysconfig.get_path("scripts"), COMMAND))
    with suppress(OSError):  # With a full home folder, notebooks must still run.
        ending = f"/{own_secret()}/"
        address = os.environ.get("TENSORBOARD_PROXY_URL", "http://localhost:%PORT%/")
        if not address.endswith(ending):
            os.environ["TENSORBOARD_PROXY_URL"] = address.rstrip("/") + ending


def main() -> int:
    """Run `tfhpc-tensorboard`, which takes the arguments of `tensorboard`."""
    from tensorboard.plugins.base_plugin import FlagsError

    try:
        return int(configured(sys.argv[1:], own_secret()).main())
    except (FlagsError, OSError) as error:
        print(f"{COMMAND}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
