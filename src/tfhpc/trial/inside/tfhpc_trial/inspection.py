"""Looks at a training run for faults that raise no error."""

from __future__ import annotations

import inspect
import math
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import events

_INFINITE = -1  # as a Dataset's cardinality
_found: set[str] = set()


def check_that_epochs_end(fit: Callable[..., Any], arguments: Any, named: Any) -> None:
    """A trial cuts each epoch short, and so would hide one that never ends."""
    with suppress(Exception):  # Then `fit` itself will say what is wrong with its arguments.
        given = inspect.signature(fit).bind(*arguments, **named).arguments
        for data, steps in (("x", "steps_per_epoch"), ("validation_data", "validation_steps")):
            if not given.get(steps) and _never_ends(given.get(data)):
                message = (
                    f"The data repeats for ever and {steps} is not given, so no epoch can end."
                )
                fault("endless-epoch", message)


def _never_ends(data: Any) -> bool:
    if inspect.isgenerator(data):
        source = inspect.getsource(data.gi_code)  # type: ignore[attr-defined]
        loops_for_ever = re.search(r"\bwhile (True|1):", source)
        return bool(loops_for_ever) and not re.search(r"\b(break|return|raise)\b", source)
    return hasattr(data, "cardinality") and int(data.cardinality()) == _INFINITE


def check_loss(logs: Any, name: str) -> None:
    """Reading the loss also waits for a GPU to finish its step, which makes the timing true."""
    with suppress(TypeError, ValueError, KeyError):
        loss = float(logs[name])
        if not math.isfinite(loss):
            report_loss("loss" if name == "loss" else "validation loss", loss)


def report_loss(what: str, loss: float) -> None:
    message = (
        f"The {what} became {loss}. Look for NaN or very large values in the data, for a logarithm"
        " or a division in the loss, and at the learning rate."
    )
    fault("nan-loss", message)


def check_monitors(callbacks: list[Any], names: set[str]) -> None:
    """Keras only warns of a callback that waits for a score which is never there."""
    for callback in callbacks:
        monitor = getattr(callback, "monitor", None)
        is_used = getattr(callback, "save_best_only", True)
        is_keras = "keras" in type(callback).__module__
        if is_keras and is_used and isinstance(monitor, str) and monitor not in names:
            message = (
                f"{type(callback).__name__} never acts, because it monitors {monitor!r}. The"
                f" scores of this training are: {', '.join(sorted(names))}."
            )
            fault("missing-monitor", message, quoted=monitor)


def fault(name: str, message: str, quoted: str = "") -> None:
    """If a line of the program has `monitor="QUOTED"`, the fault is on that line."""
    places = events.places_in_stack()
    if places and quoted:
        with suppress(OSError), open(places[-1]["file"], errors="replace") as source:
            pattern = re.compile(f"monitor *= *[\"']{re.escape(quoted)}[\"']")
            lines = [number for number, line in enumerate(source, 1) if pattern.search(line)]
            places += [events.place(places[-1]["file"], line) for line in lines[:1]]
    if name not in _found:
        _found.add(name)
        events.record("fault", fault=name, message=message, places=places)


def devices(model: Any) -> dict[str, Any]:
    """Return what TensorFlow trains this model on, or nothing for another backend."""
    tf = sys.modules.get("tensorflow")
    strategy = getattr(model, "distribute_strategy", None)
    if tf is None or strategy is None:
        return {}
    kinds = " ".join(kind.__name__ for kind in type(strategy).__mro__)
    # The class behind MultiWorkerMirroredStrategy is called CollectiveAllReduceStrategy.
    has_workers = bool(re.search("Collective|ParameterServer", kinds))
    return {
        "gpus": len(tf.config.get_visible_devices("GPU")),
        "visible": os.getenv("CUDA_VISIBLE_DEVICES"),
        "has_workers": has_workers,
        "is_distributed": has_workers or bool(re.search("Mirrored|CentralStorage", kinds)),
        "replicas": strategy.num_replicas_in_sync,
    }
