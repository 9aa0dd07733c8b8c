"""Reads Linux's /proc, where any process may end between one read and the next."""

from pathlib import Path

Fields = dict[str, str]


def text(path: str) -> str:
    """Return a file below /proc. It is empty if the process has gone, or is not ours to read."""
    try:
        return Path("/proc", path).read_text(errors="replace")
    except OSError:
        return ""


def fields(path: str) -> Fields:
    """Return a file below /proc that has one `name: value` on each line."""
    found = {}
    for line in text(path).splitlines():
        name, _, value = line.partition(":")
        found[name] = value.strip()
    return found


def mib(found: Fields, name: str) -> float:
    """Return a field such as `2048 kB` in MiB, or 0 if it is missing."""
    return int(found.get(name, "0").split()[0]) / 1024
