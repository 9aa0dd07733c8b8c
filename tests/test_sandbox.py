"""What a program in the sandbox can and cannot reach. Each test sets up all that is tried."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from programs import program
from tfhpc import sandbox
from tfhpc.errors import UserError

NOBODY = 65534
PYTHON = "/usr/bin/python3"  # The tests' own Python may be closed to other users.

# It prints what it could do.
TRIES = """
import ctypes, glob, json, os, socket, sys
top, port, name, key, keyctl = sys.argv[1:]

def connect(family, address):
    socket.socket(family).connect(address)

def read_key():
    content = ctypes.create_string_buffer(20)
    ctypes.CDLL(None).syscall(int(keyctl), 11, int(key), content, 20)
    assert content.value == b"ticket"

def read_variable_of_a_process():
    found = False
    for path in glob.glob("/proc/*/environ"):
        try:
            found = found or name.encode() in open(path, "rb").read()
        except OSError:
            pass
    assert found

tries = {
    "read a shown file": lambda: open(f"{top}/shown/file").read(),
    "read a shown file in a hidden folder": lambda: open(f"{top}/shown/hidden/lib/file").read(),
    "write in its folder": lambda: open("result", "w").write("done"),
    "change a shown file": lambda: open(f"{top}/shown/file", "a").write("x"),
    "read a private file": lambda: open(f"{top}/private").read(),
    "read a hidden file": lambda: open(f"{top}/shown/hidden/file").read(),
    "follow a link to a private file": lambda: open(f"{top}/shown/link").read(),
    "write beside its folder": lambda: open(f"{top}/new", "w"),
    "read a variable": lambda: os.environ["OUR_TOKEN"],
    "read a variable of a process": read_variable_of_a_process,
    "reach a port": lambda: connect(socket.AF_INET, ("127.0.0.1", int(port))),
    "reach a socket file": lambda: connect(socket.AF_UNIX, f"{top}/socket"),
    "reach an abstract socket": lambda: connect(socket.AF_UNIX, "\\0" + name),
    "read a key": read_key,
}
done = {}
for what, attempt in tries.items():
    try:
        attempt()
        done[what] = True
    except (OSError, KeyError, AssertionError):
        done[what] = False
print(json.dumps(done))
"""

# It makes a keyring of its own, and then runs the tries twice: in the sandbox, and outside it.
OWNER = """
import ctypes, platform, subprocess, sys
from pathlib import Path
from tfhpc import sandbox
tries, top, *arguments = sys.argv[1:]
add_key, keyctl = {"x86_64": (248, 250), "aarch64": (217, 219)}[platform.machine()]
call = ctypes.CDLL(None).syscall
call(keyctl, 1, None)
key = call(add_key, b"user", b"ours", b"ticket", 6, -3)
command = [sys.executable, "-c", tries, top, *arguments, str(key), str(keyctl)]
view = sandbox.View(
    readable=[Path(top, "shown"), Path(top, "shown/hidden/lib"), Path(top, "missing")],
    hidden=[Path(top, "shown/hidden")],
    writable={Path("/work"): Path(top, "work")},
    folder=Path("/work"),
)
sandbox.require()
with sandbox.running(command, view, sys.stdout.buffer) as process:
    process.wait()
subprocess.run(command, check=True)
"""


@pytest.fixture(autouse=True)
def _bubblewrap():
    program("bwrap")


@pytest.mark.parametrize("user", ["this user", "nobody"])
def test_a_program_reaches_only_what_it_is_shown(user):
    name = secrets.token_hex(8)
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(f"{folder}/socket", family=socket.AF_UNIX),
        socket.create_server(f"\0{name}", family=socket.AF_UNIX),
    ):
        top = Path(folder)
        for subfolder in ("shown/hidden/lib", "work", "src/tfhpc"):
            (top / subfolder).mkdir(parents=True)
        for file in ("private", "shown/file", "shown/hidden/file", "shown/hidden/lib/file"):
            (top / file).write_text("text")
        (top / "shown/link").symlink_to(top / "private")
        # Copying only these two also shows that the module needs nothing else.
        for module in ("sandbox.py", "errors.py"):
            shutil.copy(Path(sandbox.__file__).with_name(module), top / "src/tfhpc")
        who = {}
        if user == "nobody" and os.geteuid() == 0:
            who = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in (top, *top.rglob("*")):
                os.lchown(path, NOBODY, NOBODY)
        variables = {"PYTHONPATH": str(top / "src"), "PATH": os.environ["PATH"], "OUR_TOKEN": name}
        command = [PYTHON, "-c", OWNER, TRIES, folder, str(server.getsockname()[1]), name]
        done = subprocess.run(command, env=variables, cwd=top, capture_output=True, **who)
        assert done.returncode == 0, done.stderr.decode()
        assert (top / "work/result").read_text() == "done"
    inside, outside = map(json.loads, done.stdout.splitlines())
    assert [what for what, could in outside.items() if not could] == []
    assert [what for what, could in inside.items() if could] == [
        "read a shown file",
        "read a shown file in a hidden folder",
        "write in its folder",
    ]


def test_every_process_ends_with_the_sandbox():
    reader, writer = os.pipe()
    command = ["sh", "-c", "setsid sh -c 'echo started; exec sleep 600' & sleep 600"]
    with open(reader, "rb") as output:
        view = sandbox.View(variables={"PATH": os.defpath})
        with open(writer, "wb") as end, sandbox.running(command, view, end):
            assert output.readline() == b"started\n"
        assert output.read() == b""  # A pipe ends only when no process holds it.


def test_a_missing_or_refused_sandbox_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=r"no sandbox here.*Ask the administrators"):
        sandbox.require()
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(UserError, match="bwrap: no namespaces\nAsk the administrators"):
        sandbox.require()
