"""Running a notebook in this environment's kernel, and measuring what that costs."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode

from tfhpc.private.kernels import use_private_sockets


@dataclass
class Cost:
    seconds: float = 0.0
    slowest_cell_seconds: float = 0.0
    peak_gb: float = 0.0
    cell_seconds: list[float] = field(default_factory=list)

    def __str__(self) -> str:
        return (
            f"{self.seconds:.0f} s, slowest cell {self.slowest_cell_seconds:.0f} s, "
            f"{self.peak_gb:.1f} GB"
        )


def execute(notebook: NotebookNode, folder: Path) -> Cost:
    """Fill in the notebook's outputs. Raises nbclient's CellExecutionError if a cell fails."""
    cost, finished = Cost(), threading.Event()
    cell_starts: list[float] = []

    def time_cell(**_: object) -> None:
        elapsed = time.monotonic() - cell_starts[-1]
        cost.slowest_cell_seconds = max(cost.slowest_cell_seconds, elapsed)
        cost.cell_seconds.append(round(elapsed, 1))

    def watch_memory() -> None:
        while not finished.wait(0.25):
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                sizes = [child.memory_full_info() for child in children]
                used = sum(getattr(size, "pss", size.rss) for size in sizes)  # forks share pages
                cost.peak_gb = max(cost.peak_gb, used / 1e9)

    use_private_sockets()
    client = NotebookClient(
        notebook,
        # With no folders to search, a user's own "python3" kernel cannot stand in for ours.
        km=AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[])),
        # nbval never sees what TensorFlow's C++ code logs, so it must not be stored either.
        extra_arguments=["--IPKernelApp.capture_fd_output=False"],
        resources={"metadata": {"path": str(folder)}},
        timeout=600,
        record_timing=False,
        coalesce_streams=True,
        on_cell_execute=lambda **_: cell_starts.append(time.monotonic()),
        on_cell_executed=time_cell,
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    started = time.monotonic()
    threading.Thread(target=watch_memory, daemon=True).start()
    try:
        client.execute(cleanup_kc=True, env={**os.environ, "PATH": path}, stderr=subprocess.DEVNULL)
    finally:
        finished.set()
    cost.seconds = time.monotonic() - started
    return cost
