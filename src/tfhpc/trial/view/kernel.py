"""The system calls for mounts and namespaces, which Python 3.10 does not wrap."""

import ctypes
import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path

NEW_MOUNTS, NEW_USERS, NEW_PROCESSES = 0x20000, 0x10000000, 0x20000000
READ_ONLY, REMOUNT, BIND, RECURSIVE, PRIVATE = 1, 32, 4096, 16384, 1 << 18
# A user may not clear these flags of a mount, so each change to it must repeat them.
FLAGS = {"nosuid": 2, "nodev": 4, "noexec": 8}
_SET_PARENT_DEATH_SIGNAL = 1
_libc = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True)
class Mount:
    path: Path
    kind: str
    is_writable: bool
    flags: int


def mounts() -> dict[Path, Mount]:
    """Return the last mount that was made at each path."""
    found = {}
    for line in os.fsdecode(Path("/proc/self/mountinfo").read_bytes()).split("\n")[:-1]:
        fields = line.split(" ")
        path = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), fields[4]))
        options = fields[5].split(",")
        kind = fields[fields.index("-") + 1]
        flags = sum(FLAGS.get(option, 0) for option in options)
        found[path] = Mount(path, kind, "rw" in options, flags)
    return found


def mount(
    source: str | Path, target: str | Path, kind: str = "", flags: int = 0, options: str = ""
) -> None:
    names = [os.fsencode(name) for name in (source, target, kind)]
    _check(_libc.mount(*names, ctypes.c_ulong(flags), os.fsencode(options)), f"mount {target}")


def unshare(kinds: int) -> None:
    _check(_libc.unshare(kinds), "unshare")


def enter(namespace: int) -> None:
    _check(_libc.setns(namespace, 0), "setns")


def die_with_parent() -> None:
    _check(_libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0), "prctl")


def _check(result: int, action: str) -> None:
    if result != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{action}: {os.strerror(number)}")
