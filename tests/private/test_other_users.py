"""Kernels and TensorBoard answer their owner, and not a second user, however they are started."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import nbformat
import psutil
import pytest
import requests
from jupyter_client import BlockingKernelClient

import other_user
from other_user import answers, kernel_addresses
from slurm_fixtures import wait_until
from tfhpc import sites
from tfhpc.paths import ROOT
from tfhpc.private import sockets
from tfhpc.workbook import kernel

pytestmark = pytest.mark.tensorflow
OPEN, CLOSED = ["kernel"] * 5, [None] * 5


@pytest.fixture(scope="module")
def stranger():
    with other_user.account() as name:
        yield name


@pytest.fixture
def top(tmp_path):
    """A copy, in a folder whose path is too long for a socket."""
    folder = tmp_path / ("long " * 25 + "workbook")
    (folder / "runs").mkdir(parents=True)
    (folder / ".venv").symlink_to(sys.prefix)
    kernel.install(folder, sites.load())
    return folder


@contextmanager
def jupyter(top, **variables):
    """Start JupyterLab as `make lab` and the set-up page do, with no option about privacy."""
    token, runtime = secrets.token_hex(), top / "runtime"
    variables |= {"JUPYTER_RUNTIME_DIR": runtime, "TMPDIR": top, "JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--ip=127.0.0.1", "--allow-root"]
    with subprocess.Popen(command, cwd=top, env=os.environ | variables) as server:
        try:
            wait_until(lambda: list(runtime.glob("jpserver-*-open.html")), "JupyterLab")
            port = json.loads(next(runtime.glob("jpserver-*.json")).read_text())["port"]
            with requests.Session() as web:
                web.trust_env = False
                web.headers["Authorization"] = f"token {token}"
                url = f"http://127.0.0.1:{port}"
                yield SimpleNamespace(web=web, url=url, runtime=runtime, pid=server.pid)
        finally:
            server.terminate()


def start_kernel(lab, name):
    number = lab.web.post(f"{lab.url}/api/kernels", json={"name": name}).json()["id"]
    return number, json.loads((lab.runtime / f"kernel-{number}.json").read_text())


def is_ready(client):
    try:
        client.wait_for_ready(timeout=120)
    except RuntimeError:  # A kernel that is still starting has no heartbeat, so it seems dead.
        return False
    return True


def run(connection, code):
    """Run code as the kernel's owner, and return all that it shows."""
    client, shown = BlockingKernelClient(), []
    client.load_connection_info(connection)
    client.start_channels()
    try:
        wait_until(lambda: is_ready(client), "the kernel")
        reply = client.execute_interactive(code, timeout=300, output_hook=shown.append)
    finally:
        client.stop_channels()
    assert reply["content"]["status"] == "ok", reply["content"]
    outputs = [message["content"] for message in shown]
    return "".join(one.get("text") or "".join(one.get("data", {}).values()) for one in outputs)


def tensorboard_ports(lab):
    ports = []
    for process in psutil.Process(lab.pid).children(recursive=True):
        if "--logdir" in " ".join(process.cmdline()):
            ports += [c.laddr for c in process.net_connections() if c.status == "LISTEN"]
    return ports


def test_the_environments_own_jupyter(top, stranger):
    with jupyter(top) as lab:
        folders = []
        for name in ("python3", "tfhpc"):
            _, connection = start_kernel(lab, name)
            assert run(connection, "print(6 * 7)") == "42\n"
            assert connection["transport"] == "ipc"
            assert answers(kernel_addresses(connection)) == OPEN
            assert answers(kernel_addresses(connection), stranger) == CLOSED
            folders.append(Path(connection["ip"]).parent)

        # These options come from other people's guides, and would open it to the whole cluster.
        magic = "%tensorboard --logdir runs --bind_all --load_fast true"
        frame = run(connection, f"%load_ext tensorboard\n{magic}")
        path, port, secret = re.search(r'URL\("(/proxy/(\d+)/(\w+)/)"', frame).groups()
        assert "tb-webapp" in lab.web.get(lab.url + path).text
        assert tensorboard_ports(lab) == [("127.0.0.1", int(port))]
        direct = [f"http://127.0.0.1:{port}/", f"http://127.0.0.1:{port}/{secret}/"]
        assert answers(direct) == [404, 200]
        assert answers([*direct, lab.url + path], stranger) == [None, None, 302]
        (published,) = top.glob(".tensorboard-info/*")
        assert secret not in published.read_text()
    assert not any(folder.exists() for folder in folders)


def test_a_clusters_own_jupyter_which_has_none_of_our_settings(top, stranger):
    with jupyter(top, JUPYTER_NO_CONFIG="1") as lab:
        _, usual = start_kernel(lab, "python3")
        run(usual, "pass")
        assert answers(kernel_addresses(usual), stranger) == OPEN  # So this test can tell.

        number, connection = start_kernel(lab, "tfhpc")
        assert connection["transport"] == "tcp"
        code = "import ipykernel; print(ipykernel.get_connection_info())"
        for _ in range(2):
            inner = json.loads(run(connection, code))
            for addresses in (kernel_addresses(connection), kernel_addresses(inner)):
                assert answers(addresses) == OPEN
                assert answers(addresses, stranger) == CLOSED
            assert run(connection, "print('x' * 5_000_000)") == "x" * 5_000_000 + "\n"
            assert "tfhpc-tensorboard" in run(connection, "%env TENSORBOARD_BINARY")
            assert lab.web.post(f"{lab.url}/api/kernels/{number}/restart").ok
            assert not Path(inner["ip"]).parent.exists()


@pytest.mark.parametrize(
    "code",
    [
        "from tfhpc.book.kernel import execute; execute(nbformat.read(path, 4), path.parent)",
        "from notebook_job import *; execute(read(path), path.parent, path.with_stem('copy'))",
        "from regression import run_nbval; run_nbval([path], path.with_name('junit.xml'))",
    ],
    ids=["tfhpc sync", "notebook.sbatch", "regression.sbatch"],
)
def test_notebooks_that_programs_run(top, stranger, code):
    cell = f"""import ipykernel, json, pathlib, other_user
addresses = other_user.kernel_addresses(ipykernel.get_connection_info(unpack=True))
found = [other_user.answers(addresses, user) for user in (None, {stranger!r})]
_ = pathlib.Path("found.json").write_text(json.dumps(found))"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    nbformat.write(notebook, top / "trial.ipynb")
    start = "import nbformat, pathlib; path = pathlib.Path('trial.ipynb').resolve()"
    variables = {"PYTHONPATH": f"{ROOT}/slurm:{ROOT}/tests/support", "TMPDIR": top}

    command = [sys.executable, "-c", f"{start}\n{code}"]
    subprocess.run(command, cwd=top, env=os.environ | variables, check=True)

    assert json.loads((top / "found.json").read_text()) == [OPEN, CLOSED]


@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_the_owner_is_known_over_either_kind_of_socket(host):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(family) as client:
        client.connect((host, server.getsockname()[1]))
        with server.accept()[0] as connection:
            assert sockets.is_from_owner(connection)
            client.close()  # Linux lists a closed socket as root's.
            assert not sockets.is_from_owner(connection)
