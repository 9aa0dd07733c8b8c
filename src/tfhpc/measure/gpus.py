"""The job's own GPUs, through NVIDIA's management library (NVML)."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pynvml

from tfhpc import hardware
from tfhpc.measure.allocation import Allocation
from tfhpc.measure.usage import Card


class Gpus:
    """`cards` are the ones that can be read. If one is missing, `problem` says why."""

    def __init__(self, allocation: Allocation) -> None:
        self.cards: list[Card] = []
        self.problem: str | None = None
        self._handles: list[Any] = []
        # Outside Slurm, a program may use every card unless the variable says otherwise.
        unrestricted = allocation.job is None and "CUDA_VISIBLE_DEVICES" not in os.environ
        if allocation.pretend:
            self.problem = hardware.NO_REAL_GPU
        elif allocation.gpus or unrestricted:
            try:
                pynvml.nvmlInit()
                self._find(allocation.gpus)
            except pynvml.NVMLError as error:
                self.problem = f"NVIDIA's driver says: {error}" if allocation.gpus else None

    def read(self) -> tuple[list[float | None], list[float | None]]:
        """Return each card's use in per cent, and its memory in MiB. A MIG slice reports no use."""
        percents, memory_mib = [], []
        for handle in self._handles:
            use = _ask(pynvml.nvmlDeviceGetUtilizationRates, handle)
            memory = _ask(pynvml.nvmlDeviceGetMemoryInfo, handle)
            percents.append(None if use is None else use.gpu)
            memory_mib.append(None if memory is None else memory.used / 2**20)
        return percents, memory_mib

    def _find(self, granted: tuple[str, ...]) -> None:
        reachable = {}
        for index in range(pynvml.nvmlDeviceGetCount()):
            handle = _ask(pynvml.nvmlDeviceGetHandleByIndex, index)
            if handle is not None:
                reachable[str(index)] = handle
        if len(reachable) == len(granted) and all(name.isdigit() for name in granted):
            # A cgroup hides the other cards, so these are the job's, whatever their numbers.
            reachable = dict(zip(granted, reachable.values(), strict=True))
        for name in granted or reachable:
            handle = _handle(name, reachable)
            if handle is None:
                self.problem = f"NVIDIA's driver shows no GPU {name}"
                continue
            self.cards.append(_card(name, handle))
            self._handles.append(handle)


def _card(name: str, handle: Any) -> Card:
    # The start of a UUID is enough, but slices named as MIG-GPU-UUID/1/0 differ only at the end.
    short_name = name if "/" in name else name[:12]
    model = _ask(pynvml.nvmlDeviceGetName, handle) or "unknown model"
    memory = _ask(pynvml.nvmlDeviceGetMemoryInfo, handle)
    return Card(short_name, model, None if memory is None else memory.total / 2**20)


def _handle(name: str, reachable: dict[str, Any]) -> Any:
    if name.startswith("GPU-"):  # CUDA accepts the beginning of a UUID, and NVML does not
        for handle in reachable.values():
            if (_ask(pynvml.nvmlDeviceGetUUID, handle) or "").startswith(name):
                return handle
    if name.isdigit():
        return reachable.get(name)
    return _ask(pynvml.nvmlDeviceGetHandleByUUID, name)


def _ask(question: Callable[[Any], Any], subject: Any) -> Any:
    """Return the driver's answer, or None if it has none."""
    with suppress(pynvml.NVMLError):
        return question(subject)
    return None
