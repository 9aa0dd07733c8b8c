"""One keeper on each node holds that node's view. The first also runs the script, and ends it."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tfhpc import scheduler
from tfhpc.errors import UserError
from tfhpc.trial.folder import Plan, TrialFolder
from tfhpc.trial.node import node_name
from tfhpc.trial.node.broker import Broker
from tfhpc.trial.node.relay import Relay
from tfhpc.trial.view import CannotConfine, Layout, View

PAUSE = 0.2
# Through these, a program could have work done for it outside the view.
SOCKETS = (
    *("munge/*.socket*", "slurm*/sack.socket", "user/*/bus", "user/*/systemd/private"),
    *("docker.sock", "user/*/docker.sock", "user/*/podman/podman.sock"),
)


def run(folder: TrialFolder, is_first: bool) -> int:
    if not is_first and folder.read(f"nodes/{node_name()}"):
        return 0  # srun starts a keeper on the first node too.
    plan = folder.plan()
    nodes = 1 if plan.is_local else int(os.getenv("SLURM_JOB_NUM_NODES", "1"))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with ExitStack() as stack:
        sockets = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tfhpc-broker-")))
        holder = 0
        if plan.is_confined:
            relay = Relay(folder, Path(plan.folder)) if nodes > 1 else None
            try:
                holder = stack.enter_context(View(_layout(folder, plan, sockets), relay)).holder
            except CannotConfine as error:
                folder.add_event("unconfined", node=node_name(), reason=str(error))
                return 1
        stack.callback(signal.signal, signal.SIGTERM, signal.SIG_IGN)
        stack.callback(_end_descendants, spared=holder)
        Broker(folder, sockets).start()
        has_relay = plan.is_confined and nodes > 1
        details = {"holder": holder, "sockets": str(sockets), "has_relay": has_relay}
        folder.write(f"nodes/{node_name()}", details)
        if not is_first:
            while not folder.read("ended"):
                time.sleep(PAUSE)
            return 0
        if nodes > 1 and not _start_other_keepers(folder, nodes, stack):
            return 1
        _run_script(folder, plan)
    return 0


def _start_other_keepers(folder: TrialFolder, nodes: int, stack: ExitStack) -> bool:
    """Return whether every node has its view."""
    size = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"]
    options = ["--overlap", "--mpi=none", "--wait=0", "--kill-on-bad-exit=0", "--export=ALL"]
    command = ["srun", *size, *options, str(folder.launcher), "keeper"]
    # Those of the job that submitted the trial would not suit this one.
    variables = {name: text for name, text in os.environ.items() if "SLURM_CPU_BIND" not in name}
    step = subprocess.Popen(command, stdin=subprocess.DEVNULL, env=variables)

    def let_them_tidy_up() -> None:
        with suppress(subprocess.TimeoutExpired):
            step.wait(timeout=20)

    stack.callback(let_them_tidy_up)
    while len(folder.read_all("nodes")) < nodes:
        if step.poll() is not None or folder.read("stop"):
            return False
        time.sleep(PAUSE)
    return True


def _run_script(folder: TrialFolder, plan: Plan) -> None:
    command = [str(folder.script), *plan.arguments]
    folder.write("steps/batch", {"command": command, "folder": plan.folder})
    began = time.time()
    folder.write("began", {"time": began, "node": node_name()})
    script = subprocess.Popen([folder.launcher, "task", "batch"])
    while script.poll() is None and time.time() < began + plan.seconds and not folder.read("stop"):
        time.sleep(PAUSE)
    folder.write("ended", {"time": time.time(), "status": script.poll()})


def _end_descendants(spared: int) -> None:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.pid != spared:
                process.kill()


def _layout(folder: TrialFolder, plan: Plan, sockets: Path) -> Layout:
    replaced = dict.fromkeys(_sockets_to_close(plan), Path(os.devnull))
    for stand_in in folder.stand_ins.iterdir():
        if program := shutil.which(stand_in.name):
            replaced[Path(program).resolve()] = stand_in
    return Layout(Path(plan.folder), _places_named(folder, plan), [folder.path, sockets], replaced)


def _sockets_to_close(plan: Plan) -> list[Path]:
    """Without munge's socket, no program in the view can give Slurm an order."""
    sockets = [path for pattern in SOCKETS for path in Path("/run").glob(pattern)]
    if not plan.is_local:
        with suppress(UserError):
            sockets += map(Path, scheduler.authentication_sockets())
    return [path for path in sockets if path.is_socket()]


def _places_named(folder: TrialFolder, plan: Plan) -> list[Path]:
    """Return the paths in the script, its arguments, the programs beside it and the variables."""
    texts = [*plan.arguments, os.path.expandvars(folder.script.read_text(errors="replace"))]
    for pattern in ("*.py", "*.y*ml", "*.toml", "*.sh"):
        for path in Path(plan.folder).glob(pattern):
            with suppress(OSError), path.open(errors="replace") as file:
                texts.append(file.read(100_000))
    named = re.findall(r"(?<![\w/.}:])(?:/|\.\./)[\w.+@/-]+", "\n".join(texts))
    values = [text for text in os.environ.values() if text.startswith("/") and ":" not in text]
    return [Path(plan.folder, name) for name in (*plan.arguments, *named, *values)]
