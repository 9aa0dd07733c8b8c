"""Checks for the episode on setting up."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tfhpc.checks import NotYet, attempted, require

_FORCE_GROWTH = "TF_FORCE_GPU_ALLOW_GROWTH"


class _Device(NamedTuple):
    name: str
    device_type: str


class _Zeros(NamedTuple):
    shape: tuple[int, ...]


class _Machine:
    """Follows TensorFlow's rules for configuring devices, so that no GPU is needed."""

    float32 = "float32"

    def __init__(self, gpus: int) -> None:
        self.growth = {_Device(f"/physical_device:GPU:{n}", "GPU"): False for n in range(gpus)}
        self.started = False
        listing = dict.fromkeys(("list_physical_devices", "get_visible_devices"), self.devices)
        experimental = SimpleNamespace(
            set_memory_growth=self.set_memory_growth, get_memory_growth=self.growth.get, **listing
        )
        self.config = SimpleNamespace(experimental=experimental, **listing)

    def devices(self, device_type: str | None = None) -> list[_Device]:
        require(device_type != "gpu", 'TensorFlow finds no "gpu" devices. Write "GPU" in capitals.')
        devices = (_Device("/physical_device:CPU:0", "CPU"), *self.growth)
        return [device for device in devices if device_type in (None, device.device_type)]

    def set_memory_growth(self, device: Any, enable: bool | None = None) -> None:
        require(not isinstance(device, list), "set_memory_growth takes one GPU at a time.")
        require(
            isinstance(device, _Device),
            "set_memory_growth takes an item from the list of devices, not its number or name.",
        )
        require(device in self.growth, 'only GPUs have memory growth. List the "GPU" devices.')
        require(enable is not None, "set_memory_growth needs a second argument, True.")
        require(
            not self.started,
            "memory growth comes too late: the first tensor has already started the runtime.",
        )
        self.growth[device] = bool(enable)

    def zeros(self, shape: Any, dtype: Any = None, name: str | None = None) -> _Zeros:
        if not self.started and os.environ.get(_FORCE_GROWTH) == "true":
            self.growth.update(dict.fromkeys(self.growth, True))
        self.started = True
        return _Zeros(tuple(np.ravel(shape).tolist()))


@contextmanager
def _without_forced_growth() -> Iterator[None]:
    """Let only the answer's own setting of the variable count, and undo it afterwards."""
    before = os.environ.pop(_FORCE_GROWTH, None)
    try:
        yield
    finally:
        os.environ.pop(_FORCE_GROWTH, None)
        if before is not None:
            os.environ[_FORCE_GROWTH] = before


def _start(start_up: Callable[[Any], Any], machine: _Machine) -> Any:
    with _without_forced_growth():
        try:
            return start_up(machine)
        except IndexError:
            hint = f"it fails on a machine with {len(machine.growth)} GPUs. Loop over the list."
            raise NotYet(hint) from None
        except AttributeError as error:
            if not isinstance(error.obj, _Machine | SimpleNamespace):
                raise
            raise NotYet(
                f"the imitation of tf has no {error.name} there. You need only tf.zeros, "
                "tf.config.list_physical_devices and tf.config.experimental.set_memory_growth."
            ) from None


def check_memory_growth(start_up: Callable[[Any], Any]) -> None:
    for gpus in (1, 2, 0):
        machine = _Machine(gpus)
        weights = _start(start_up, machine)
        require(gpus or weights is not None, "with no GPU, it returns no weights.")
        attempted(weights, hint="make the weights with tf.zeros(10), and return them.")
        require(
            any(machine.growth.values()) or not gpus,
            "memory growth is never turned on. Set it to True before the first tensor.",
        )
        require(
            all(machine.growth.values()),
            "with two GPUs, only one gets memory growth. Set it for each, and return after that.",
        )
        require(isinstance(weights, _Zeros), "return the weights that tf.zeros(10) makes.")
        require(
            weights.shape == (10,),
            f"it returns zeros of shape {weights.shape}. Return ten of them, with tf.zeros(10).",
        )
