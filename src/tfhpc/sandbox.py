"""Running other people's code where it can reach only the files that it is given.

The sandbox is bubblewrap's. A program in it has no network, sees no other process, and inherits no
environment variable. It cannot use Slurm, whose commands need the network and munge's socket.
"""

import errno
import os
import platform
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from tfhpc.errors import UserError

# What every program needs of the operating system. The rest of /etc describes the cluster.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys/devices/system/cpu"),
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache", "/etc/localtime"),
)
_ISOLATION = (
    "--unshare-all",  # It gets a network, a list of processes and shared memory of its own.
    *("--cap-drop", "ALL"),  # Otherwise, if root starts it, it could make folders writable.
    "--new-session",  # It cannot type into the terminal that started it.
    "--die-with-parent",
)
# For each kind of processor: the kernel's code for it, and the numbers of the system calls add_key,
# request_key and keyctl.
_KEYRING_CALLS = {
    "x86_64": (0xC000003E, (248, 249, 250)),
    "aarch64": (0xC00000B7, (217, 218, 219)),
}
_HOW_TO_GET_IT = (
    "Ask the administrators for bubblewrap, with user namespaces allowed. Or install it yourself,"
    " from the package `bubblewrap` of conda-forge, and put `bwrap` on your PATH. Or use another"
    " Linux machine that has it."
)


@dataclass(frozen=True)
class View:
    """All that a program in the sandbox can see, besides the operating system's own programs."""

    readable: Sequence[Path] = ()
    """Files and folders to show at their usual paths. Those that do not exist are left out."""

    writable: Mapping[Path, Path] = field(default_factory=dict)
    """For each path in the sandbox that can be written, the real folder behind it."""

    hidden: Sequence[Path] = ()
    """Folders to show as empty, if they lie inside one that is readable."""

    variables: Mapping[str, str] = field(default_factory=dict)
    """The whole environment."""

    folder: Path = Path("/")
    """The working folder, as a path in the sandbox."""


def require() -> None:
    """Stop, and say what to do, unless a program can be confined on this machine."""
    with tempfile.TemporaryFile() as output:
        with running(["true"], View(variables={"PATH": os.defpath}), output) as process:
            status = process.wait()
        output.seek(0)
        complaint = output.read().decode(errors="replace").strip()
    if status != 0:
        raise UserError(f"The sandbox does not work on this machine: {complaint}\n{_HOW_TO_GET_IT}")


@contextmanager
def running(
    command: Sequence[str], view: View, output: IO[bytes]
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command in the sandbox, with its output and errors going to an open file.

    When the `with` block ends, so does every process in the sandbox.
    """
    bwrap = shutil.which("bwrap")
    if not bwrap:
        raise UserError(f"There is no sandbox here, as `bwrap` is not on PATH. {_HOW_TO_GET_IT}")
    with tempfile.TemporaryFile() as call_filter:
        call_filter.write(_filter_without_keyrings())
        call_filter.seek(0)
        seccomp = ["--seccomp", str(call_filter.fileno())]
        process = subprocess.Popen(
            [bwrap, *_ISOLATION, *seccomp, *_mounts(view), "--chdir", view.folder, *command],
            # bwrap itself must not get our variables, since the program can read them in /proc.
            env=view.variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[call_filter.fileno()],
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _mounts(view: View) -> list[str]:
    """Give bwrap's options for the file system. Each mount covers those that come before it."""
    options = ["--proc", "/proc", "--dev", "/dev"]
    for inside, real in view.writable.items():
        options += ["--bind", str(real), str(inside)]
    readable = [*map(Path, _SYSTEM), *view.readable]
    covered = []
    for path in _outermost(readable):
        options += ["--ro-bind", str(path), str(path)]
        real = path.resolve()
        hidden = [folder.resolve() for folder in view.hidden]
        for folder in _outermost([folder for folder in hidden if folder.is_relative_to(real)]):
            covered.append(path / folder.relative_to(real))
    for cover in covered:
        options += ["--tmpfs", str(cover)]
        # A hidden folder may hold a readable one, as a home folder may hold a Python.
        for path in _outermost([path for path in readable if cover in path.parents]):
            options += ["--ro-bind", str(path), str(path)]
        options += ["--remount-ro", str(cover)]
    return [*options, "--remount-ro", "/"]


def _outermost(paths: list[Path]) -> list[Path]:
    """Keep the paths that exist, and that are not inside another of them."""
    kept: list[Path] = []
    for path in sorted(path.absolute() for path in paths):
        if os.path.exists(path) and not any(path.is_relative_to(outer) for outer in kept):
            kept.append(path)
    return kept


def _filter_without_keyrings() -> bytes:
    """Make a seccomp filter that closes the kernel's keyrings, where Kerberos keeps its tickets.

    No namespace hides them. The filter is a program in classic BPF: see `man 2 seccomp`.
    """
    if platform.machine() not in _KEYRING_CALLS:
        raise UserError(f"The sandbox needs an {' or '.join(_KEYRING_CALLS)} machine.")
    processor, calls = _KEYRING_CALLS[platform.machine()]
    load, jump_if_equal, jump_if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    call_field, processor_field = 0, 4
    allow = (answer, 0, 0, 0x7FFF0000)
    refuse = (answer, 0, 0, 0x00050000 | errno.ENOSYS)
    # An instruction has an operation, how many to skip if true and if false, and a value.
    # The 32-bit forms of a processor number their calls differently, so they are refused whole.
    program = [(load, 0, 0, processor_field), (jump_if_equal, 1, 0, processor), refuse]
    program += [(load, 0, 0, call_field), (jump_if_at_least, 0, 1, 0x40000000), refuse]
    for call in calls:
        program += [(jump_if_equal, 0, 1, call), refuse]
    program.append(allow)
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)
