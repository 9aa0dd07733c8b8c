"""Acts for the stand-ins, outside the view. Only what cannot change real work is really done."""

import json
import os
import select
import shutil
import socket
import subprocess
import threading
from pathlib import Path
from typing import Any

from tfhpc.errors import UserError
from tfhpc.scheduler import srun
from tfhpc.trial.folder import TrialFolder
from tfhpc.trial.node.stand_in import address_in

QUESTIONS = ("squeue", "sinfo", "sacct", "sstat", "sshare", "sprio", "seff")
ORDERS = ("sbatch", "salloc", "scancel", "strigger", "scrontab", "mail", "mailx", "sendmail")
# The job would go wrong without these, and they would write outside the view.
IMPOSSIBLE = ("sbcast", "sgather", "ssh", "scp", "sftp", "pdsh", "clush")
COMMANDS = ("srun", "scontrol", "sacctmgr", *QUESTIONS, *ORDERS, *IMPOSSIBLE)

# With these, Slurm itself would run a program or write a file, outside the view.
UNSAFE_OPTIONS = (
    *("prolog", "epilog", "task-prolog", "task-epilog", "multi-prog", "bcast"),
    *("container", "jobid", "clusters", "no-allocate"),
)
UNSAFE_VARIABLES = (
    *("SLURM_PROLOG", "SLURM_EPILOG", "SLURM_TASK_PROLOG", "SLURM_TASK_EPILOG", "SLURM_BCAST"),
    *("SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SRUN_OUTPUT", "SRUN_ERROR", "SRUN_CONTAINER"),
    *("SLURM_CONTAINER", "SLURM_REMOTE_CWD", "SLURM_JOBID", "SLURM_CLUSTERS", "BASH_ENV"),
)
DONE_IN_THE_VIEW = ("output", "error", "input", "chdir", "open-mode")


class Broker:
    def __init__(self, folder: TrialFolder, sockets: Path) -> None:
        self._folder = folder
        self._is_local = folder.plan().is_local
        self._listener = socket.socket(socket.AF_UNIX)
        with address_in(str(sockets)) as address:
            self._listener.bind(address)
        self._listener.listen(256)

    def start(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection:
            _, streams, _, _ = socket.recv_fds(connection, 1, 3)
            try:
                request = json.loads(connection.makefile("rb").readline())
                status = self._act(request, streams, connection)
            except UserError as error:
                self._folder.add_event("impossible", reason=str(error))
                os.write(streams[2], f"tfhpc try: {error}\n".encode())
                status = 1
            finally:
                for stream in streams:
                    os.close(stream)
            connection.send(bytes([status]), socket.MSG_NOSIGNAL)

    def _act(self, request: dict[str, Any], streams: list[int], caller: socket.socket) -> int:
        name, *arguments = request["command"]
        if name == "srun":
            command, variables = self._step(arguments, request)
            return _run(command, variables, streams, caller)
        if name in IMPOSSIBLE:
            raise UserError(f"A trial cannot run {name}, which could change real files.")
        if _only_asks(name, arguments) and shutil.which(name):
            return _run([name, *arguments], dict(os.environ), streams, caller)

        what = " ".join([name, *arguments[:1]]) if name == "scontrol" else name
        self._folder.add_event("skipped", command=what)
        os.write(streams[2], f"tfhpc try: {what} is not run in a trial.\n".encode())
        if name == "sbatch":  # A script may read the new job's number.
            os.write(
                streams[1], b"0\n" if "--parsable" in arguments else b"Submitted batch job 0\n"
            )
        return 0

    def _step(
        self, arguments: list[str], request: dict[str, Any]
    ) -> tuple[list[str], dict[str, str]]:
        """Return a call of srun whose tasks join the view before they run the user's command."""
        options, command = srun.read_call(arguments)
        for name in options:
            if any(name.startswith(one) or one.startswith(name) for one in UNSAFE_OPTIONS):
                raise UserError(f"A trial cannot confine srun --{name}.")
        if ":" in command:
            raise UserError("A trial cannot confine a heterogeneous step of srun.")
        given = request["variables"]
        variables = {name: given[name] for name in given if name not in UNSAFE_VARIABLES}
        if not command:  # as in srun --version
            return ["srun", *srun.written(options)], dict(os.environ)

        step = {name: options.pop(name, None) for name in DONE_IN_THE_VIEW}
        start = os.path.join(request["folder"], step.pop("chdir") or "")
        name = os.urandom(8).hex()
        self._folder.write(f"steps/{name}", {**step, "command": command, "folder": start})
        task = [str(self._folder.launcher), "task", name]
        if self._is_local:
            return task, variables
        # Without the job's number, srun would ask for a new job.
        variables["SLURM_JOB_ID"] = os.environ["SLURM_JOB_ID"]
        if "SLURM_CONF" in os.environ:
            variables["SLURM_CONF"] = os.environ["SLURM_CONF"]
        return ["srun", *srun.written(options), "--", *task], variables


def _only_asks(name: str, arguments: list[str]) -> bool:
    words = [word for word in arguments if not word.startswith("-")]
    return name in QUESTIONS or (name not in ORDERS and words[:1] in (["show"], ["list"]))


def _run(
    command: list[str], variables: dict[str, str], streams: list[int], caller: socket.socket
) -> int:
    """Run a command with the caller's streams, and pass on the signals that the caller gets."""
    process = subprocess.Popen(
        command,
        executable=shutil.which(command[0]),  # The caller's PATH leads to the stand-ins.
        env=variables,
        cwd="/",
        stdin=streams[0],
        stdout=streams[1],
        stderr=streams[2],
    )
    while process.poll() is None:
        if select.select([caller], [], [], 0.05)[0]:
            if number := caller.recv(1):
                process.send_signal(number[0])
            else:
                process.terminate()
                process.wait()
    return process.returncode if process.returncode >= 0 else 128 - process.returncode
