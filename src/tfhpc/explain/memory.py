"""A job's memory, from Slurm's message that it was killed. log-memory.js does the same."""

import math

from tfhpc.explain.table import SHAPES

MEGABYTE = 2**20


def reached_and_allowed(text: str) -> tuple[int, int] | None:
    """Return both in megabytes. Older versions of Slurm print kilobytes, with no unit either."""
    found = SHAPES["memory_kill"].search(text)
    if not found:
        return None
    used, limit = int(found[2]), int(found[3])
    # A limit is whole megabytes. With the older wording, one under 256 MB is less likely than
    # the same number of kilobytes.
    in_bytes = limit % MEGABYTE == 0 and (found[1] == "StepId=" or limit >= 256 * MEGABYTE)
    divisor = MEGABYTE if in_bytes else 1024
    return math.ceil(used / divisor), limit // divisor


def next_request(megabytes: float) -> str:
    """Return twice what was too little, since a killed job never shows its real need."""
    twice = 2 * megabytes
    if twice > 900:
        return f"{math.ceil(twice / 1024)}G"
    return f"{math.ceil(twice / 100) * 100}M"
