"""Runs a command as if nothing stood between it and its caller: same signals, files and status."""

import ctypes
import os
import resource
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

from tfhpc.measure import proc

PASSED_ON = {
    signal.Signals[f"SIG{name}"]
    for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "URG", "XCPU")
}
GRACE = 0.2  # seconds for a sender to reach the other processes
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36


class SignalProbe:
    """An idle process that shows whether a signal was sent to every process, or only to ours.

    Ctrl+C and Slurm signal every process, while `scancel --batch` and `kill` signal only ours.
    Passing on the first kind would deliver it twice. Nobody signals a probe by its number, so it
    gets only the first kind. It has them blocked, so they stay pending and can be read in /proc.
    """

    def __init__(self, in_our_group: bool) -> None:
        self.process = subprocess.Popen(
            ["/bin/cat"],
            stdin=subprocess.PIPE,  # it ends when we do
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=not in_our_group,
        )

    def stop(self) -> set[int]:
        """End the probe, and return the signals that it got."""
        status = proc.fields(f"{self.process.pid}/status")
        pending = int(status.get("ShdPnd", "0"), 16)  # the lowest bit is signal 1
        self.process.kill()
        self.process.communicate()
        return {number for number in PASSED_ON if pending & (1 << (number - 1))}


class Command:
    """A running command. Make it before any thread, so that all inherit the blocked signals."""

    def __init__(self, arguments: Sequence[str], helpers: set[int]) -> None:
        """`helpers` is kept up to date with the numbers of the processes that are ours."""
        self.peak_memory_mib = 0.0  # of the largest single process, however briefly it lived
        self._status: int | None = None
        self._helpers = helpers
        self._received: list[tuple[float, int]] = []
        self._delivered_at: dict[int, float] = {}
        prctl = ctypes.CDLL(None).prctl
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans stay in our tree
        on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, statuses are lost
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*PASSED_ON, signal.SIGCHLD})

        def prepare() -> None:
            prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)  # the one that cannot be passed on
            signal.signal(signal.SIGCHLD, on_child)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

        # Open files stay open: MPI's launchers and `<(...)` hand some over.
        self._process = subprocess.Popen(arguments, close_fds=False, preexec_fn=prepare)
        self._probes = self._start_probes()

    def wait(self) -> int:
        """Return the exit status, or minus the number of the signal that killed the command."""
        while self._status is None:
            seconds = self._seconds_until_a_signal_is_due()
            if seconds > 0:
                self._receive(seconds)
            else:
                received_at, number = self._received.pop(0)
                self._pass_on(received_at, number)
            self._reap()
        self._process.returncode = self._status
        return self._status

    def _seconds_until_a_signal_is_due(self) -> float:
        if not self._received:
            return 3600
        received_at, _ = self._received[0]
        return received_at + GRACE - time.monotonic()

    def _receive(self, seconds: float) -> bool:
        """Wait for a signal or for a child to end, and return whether either happened."""
        info = signal.sigtimedwait({*PASSED_ON, signal.SIGCHLD}, seconds)
        if info and info.si_signo in PASSED_ON:
            self._received.append((time.monotonic(), info.si_signo))
        return bool(info)

    def _start_probes(self) -> list[SignalProbe]:
        probes = []
        with suppress(OSError):  # at the limit of processes, a signal may then arrive twice
            probes = [SignalProbe(in_our_group=True), SignalProbe(in_our_group=False)]
        self._helpers.clear()
        self._helpers.update(probe.process.pid for probe in probes)
        return probes

    def _pass_on(self, received_at: float, number: int) -> None:
        """Send a signal to the command, unless the probes show that it has had it already."""
        old_probes, self._probes = self._probes, self._start_probes()
        inside, outside = [probe.stop() for probe in old_probes] or [set(), set()]
        while self._receive(0):  # a signal that the probes saw must be dated before their answer
            pass
        # A command such as `timeout` leaves our group, and so misses Ctrl+C.
        delivered = inside if os.getpgid(self._process.pid) == os.getpgrp() else outside
        self._delivered_at |= dict.fromkeys(delivered, time.monotonic())
        if self._delivered_at.get(number, 0) < received_at:
            with suppress(PermissionError):
                os.kill(self._process.pid, number)

    def _reap(self) -> None:
        """Collect every child that has ended, which includes the command's orphans."""
        with suppress(ChildProcessError):
            while True:
                pid, status, used = os.wait4(-1, os.WNOHANG)
                if pid == 0:
                    break
                self.peak_memory_mib = max(self.peak_memory_mib, used.ru_maxrss / 1024)
                if pid == self._process.pid:
                    self._status = os.waitstatus_to_exitcode(status)


def end_like(status: int) -> int:
    """Die of the signal that killed the command, since shells and Slurm tell that from an exit."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        os.kill(os.getpid(), -status)
    return status if status >= 0 else 128 - status
