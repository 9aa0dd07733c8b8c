"""Debian's Apache as the portal's proxy. It needs no rights, and reads nothing in /etc."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from slurm_fixtures import wait_until

HERE = Path(__file__).parent
APACHE, MODULES = Path("/usr/sbin/apache2"), Path("/usr/lib/apache2/modules")


def require_apache():
    if not APACHE.exists():
        pytest.skip("apache2-bin is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as trial:
        return trial.getsockname()[1]


@contextmanager
def serve(card, app_port, preserve_host="Off"):
    """Yields the portal's origin. It shows `card` at /card.html, and proxies the app's port."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "card.html").write_text(card)
        shutil.copy(HERE / "node.lua", folder)
        for path in (folder, *folder.iterdir()):
            path.chmod(0o755)  # root's Apache serves as nobody
        values = {"FOLDER": name, "PORT": str(port), "APP_PORT": str(app_port)}
        env = os.environ | values | {"PRESERVE_HOST": preserve_host}
        command = [APACHE, "-d", MODULES, "-f", HERE / "apache.conf", "-DFOREGROUND"]
        # It signals its whole process group when it stops.
        with subprocess.Popen(command, env=env, start_new_session=True) as apache:
            try:
                wait_until(lambda: (folder / "pid").exists() or apache.poll(), "Apache")
                assert apache.poll() is None, "Apache did not start"
                yield f"http://127.0.0.1:{port}"
            finally:
                apache.terminate()
                if (folder / "errors").exists():
                    print((folder / "errors").read_text())
