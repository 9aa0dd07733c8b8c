"""A second Unix user, who tries the sockets of servers that a test has started.

Run as a program, this file becomes that user and prints what each address answers.
"""

import json
import os
import pwd
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

AS_ROOT = ["sudo", "--non-interactive"] if os.geteuid() else []
CHANNELS = ("shell", "iopub", "stdin", "control", "hb")


@contextmanager
def account():
    """Make a user, and yield its name."""
    import pytest

    name = f"tfhpc-{os.urandom(4).hex()}"
    command = ["/usr/sbin/useradd", "--no-create-home", "--shell=/bin/false", name]
    if subprocess.run(["env", *AS_ROOT, *command]).returncode:
        pytest.skip("making a Unix user needs root or sudo")
    try:
        yield name
    finally:
        subprocess.run([*AS_ROOT, "/usr/sbin/userdel", name], check=True)


@contextmanager
def accounts(count):
    """Make users who share a group, as a class does. Yield the group's name and theirs."""
    import pytest

    if os.geteuid():
        pytest.skip("acting as other Unix users needs root")
    group = f"tf{os.urandom(3).hex()}"
    names = [f"{group}-{number:02}" for number in range(count)]
    subprocess.run(["/usr/sbin/groupadd", group], check=True)
    try:
        for name in names:
            options = ["--no-create-home", f"--gid={group}", "--shell=/bin/false"]
            subprocess.run(["/usr/sbin/useradd", *options, name], check=True)
        yield group, names
    finally:
        for name in names:
            subprocess.run(["/usr/sbin/userdel", "--force", name], capture_output=True)
        subprocess.run(["/usr/sbin/groupdel", group])


def answers(addresses, user=None):
    """Return what each address says to that user, or to us: "kernel", an HTTP status or None."""
    if user is None:
        return [_answer(address) for address in addresses]
    command = [*AS_ROOT, sys.executable, "-I", __file__, user, *addresses]
    return json.loads(subprocess.check_output(command))


def kernel_addresses(connection):
    ports = [connection[f"{channel}_port"] for channel in CHANNELS]
    if connection["transport"] == "ipc":
        return [f"ipc://{connection['ip']}-{port}" for port in ports]
    return [f"tcp://{connection['ip']}:{port}" for port in ports]


def _answer(address):
    parts = urlsplit(address)
    is_unix = parts.scheme == "ipc"
    assert is_unix or parts.hostname in ("127.0.0.1", "localhost")
    with socket.socket(socket.AF_UNIX if is_unix else socket.AF_INET) as client:
        client.settimeout(120)
        try:
            client.connect(parts.path if is_unix else ("127.0.0.1", parts.port))
            if parts.scheme == "http":
                client.sendall(f"GET {parts.path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
            said = client.recv(100)
        except (PermissionError, ConnectionResetError, BrokenPipeError):
            return None
    if said.startswith(b"HTTP"):
        return int(said.split()[1])
    return "kernel" if said else None  # ZeroMQ greets whoever connects.


if __name__ == "__main__":
    entry = pwd.getpwnam(sys.argv[1])
    os.setgroups([])
    os.setgid(entry.pw_gid)
    os.setuid(entry.pw_uid)
    print(json.dumps(answers(sys.argv[2:])))
