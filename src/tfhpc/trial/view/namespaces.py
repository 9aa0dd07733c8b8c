"""Makes a view, keeps it alive, and lets other processes of the machine join it."""

import os
import resource
import shutil
import signal
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from tfhpc.trial.view import kernel, layers, mounting
from tfhpc.trial.view.mounting import Layout as Layout

# It is given the layers' changes, as the path at which each folder's can be read in the view.
Resident = Callable[[dict[Path, Path]], None]
_READY = "ready"


class CannotConfine(Exception):
    """This machine cannot make the view. The message says why."""


class View:
    """`with View(layout) as view:` makes a view, whose `holder` can be passed to `join`.

    When the block ends, so does every process in the view, and what they wrote is deleted. Enter
    it before starting any thread. `resident` runs in the view for as long as it exists.
    """

    def __init__(self, layout: Layout, resident: Resident | None = None) -> None:
        self._layout = layout
        self._resident = resident
        self.holder = 0

    def __enter__(self) -> "View":
        self._store = _make_store()
        try:
            near = layers.search([self._layout.folder, *self._layout.near])
            self._layers = layers.choose(kernel.mounts(), near, self._store)
            layers.prepare(self._layers, near)
            self.holder, answer = _in_namespaces(self._hold)
            if answer != _READY:
                raise CannotConfine(answer)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        if self.holder:
            os.kill(self.holder, signal.SIGTERM)
            os.waitpid(self.holder, 0)
        _delete(self._store)

    def _hold(self, report_ready: Callable[[], None]) -> None:
        """Be the first process of the view. When it ends, the kernel ends all the others."""
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        store = os.open(self._store, os.O_PATH)
        mounting.arrange(self._layout, self._layers, self._store)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Orphans come to us, and need no waiting.
        report_ready()
        if self._resident:
            hidden = Path(f"/proc/self/fd/{store}")
            self._resident(
                {one.folder: hidden / one.changes.relative_to(self._store) for one in self._layers}
            )
        while True:
            signal.pause()


def join(holder: int) -> None:
    """Move into a view. The process must have no threads, and it is replaced by a child.

    Only a child can enter a process namespace. The parent waits, and exits as the child does.
    """
    names = ("user", "mnt", "pid_for_children")
    namespaces = [os.open(f"/proc/{holder}/ns/{name}", os.O_RDONLY) for name in names]
    for namespace in namespaces:
        kernel.enter(namespace)
        os.close(namespace)
    if child := os.fork():
        # Slurm signals every process of a task, so the child needs nothing passed on.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(status if status >= 0 else 128 - status)
    kernel.die_with_parent()


def _make_store() -> Path:
    """Make the folder for the layers, on the first of this node's disks that can hold them."""
    places = [os.getenv("SLURM_TMPDIR"), os.getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"]
    answers = []
    for place in filter(None, places):
        try:
            store = Path(tempfile.mkdtemp(prefix="tfhpc-view-", dir=place)).resolve()
        except OSError:
            continue

        def test(report_ready: Callable[[], None], store: Path = store) -> None:
            mounting.try_a_layer(store)
            report_ready()

        tester, answer = _in_namespaces(test)
        os.waitpid(tester, 0)
        if answer == _READY:
            (store / "cover").mkdir()
            return store
        answers.append(answer)
        _delete(store)
    raise CannotConfine(answers[0] if answers else "no temporary folder can be written to")


def _in_namespaces(action: Callable[[Callable[[], None]], None]) -> tuple[int, str]:
    """Start `action` in new namespaces. Return our child, and that it is ready or why it is not."""
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with open(reader) as answer:
            return child, answer.read() or "the process that makes the view was killed"

    def answer_with(text: str) -> None:
        os.write(writer, text.encode(errors="replace"))
        os.close(writer)

    try:
        kernel.die_with_parent()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGCHLD})
        _unshare()
        if first := os.fork():
            os.close(writer)
            _end_when_asked(first)
        kernel.die_with_parent()
        action(lambda: answer_with(_READY))
    except OSError as error:
        answer_with(str(error).removeprefix(f"[Errno {error.errno}] "))
    finally:
        os._exit(0)


def _unshare() -> None:
    user, group = os.getuid(), os.getgid()
    try:
        kernel.unshare(kernel.NEW_USERS | kernel.NEW_MOUNTS | kernel.NEW_PROCESSES)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    except OSError as error:
        reason = f"user namespaces are not allowed ({error.strerror})"
        raise OSError(error.errno, reason) from None


def _end_when_asked(first: int) -> NoReturn:
    signal.sigwait({signal.SIGTERM, signal.SIGCHLD})
    os.kill(first, signal.SIGKILL)
    os.waitpid(first, 0)  # This returns when every process of the view has gone.
    os._exit(0)


def _delete(store: Path) -> None:
    """The job, and the kernel too, leave folders that even their owner may not open."""
    for parent, names, _ in os.walk(store):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink():
                with suppress(OSError):
                    folder.chmod(0o700)
    shutil.rmtree(store, ignore_errors=True)
