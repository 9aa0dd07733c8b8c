"""What Slurm tells a program about its job, and how the program hears Slurm's warning."""

import atexit
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOPPED = 75  # The exit status for "saved but not finished: run me again".
SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)

_received: set[int] = set()


def number() -> str:
    """The job's number, which a requeue does not change, or "local" outside a job."""
    return os.getenv("SLURM_JOB_ID", "local")


def restarts() -> int:
    """How many times Slurm has requeued the job."""
    return int(os.getenv("SLURM_RESTART_COUNT") or 0)


def is_warned() -> bool:
    """Whether Slurm's warning, SIGTERM or Ctrl-C has come."""
    return bool(_received)


def stop() -> None:
    """End the program with the status that makes launch.sh requeue the job."""
    _received.clear()
    raise SystemExit(STOPPED)


@contextmanager
def catching_signals() -> Iterator[None]:
    """Only take note of a signal, so that training can save between two steps."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {kind: signal.signal(kind, _take_note) or signal.SIG_DFL for kind in SIGNALS}
    try:
        yield
    finally:
        # Slurm's warning stays caught. Otherwise it would kill a program that has finished
        # training, and launch.sh would requeue it. A later run in this program still heeds it.
        if before[signal.SIGUSR1] in (signal.SIG_DFL, _take_note):
            del before[signal.SIGUSR1]
            ignore_warning_at_exit()
        for kind, handler in before.items():
            signal.signal(kind, handler)
            _received.discard(kind)


def ignore_warning_at_exit() -> None:
    """Keep the warning from killing a program as it exits, when Python has dropped its handlers."""
    atexit.unregister(_ignore_warning)
    atexit.register(_ignore_warning)


def _take_note(kind: int, _frame: object) -> None:
    if kind == signal.SIGINT and _received:
        raise KeyboardInterrupt
    _received.add(kind)


def _ignore_warning() -> None:
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
