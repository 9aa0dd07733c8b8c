"""Job numbers that a restart of the practice cluster does not repeat.

Job scripts name their logs and folders after the job's number. A repeated number would send a new
job into the folder of an old run.
"""

import os
from pathlib import Path

from tfhpc import files

_NUMBERS_FOR_ONE_START = 10_000
_MOST_STARTS = 6_000  # Slurm's numbers end near 67 million.


def reserve() -> str:
    """Return the line of slurm.conf that gives this start numbers of its own."""
    state = Path(os.getenv("XDG_STATE_HOME") or Path.home() / ".local/state")
    counter = state / "tfhpc/practice-cluster-starts"
    starts = int(counter.read_text(encoding="utf-8")) if counter.exists() else 0
    starts = starts % _MOST_STARTS + 1
    counter.parent.mkdir(parents=True, exist_ok=True)
    files.write(counter, str(starts).encode())
    return f"FirstJobId={starts * _NUMBERS_FOR_ONE_START + 1}"
