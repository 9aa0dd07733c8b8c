"""How long a training step takes, and how much of it is spent waiting for input (Episode 9)."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

MARKER = "train"  # the name of the event that we record around each call of the training step
WAIT = re.compile(r"IteratorGetNext(AsOptional)?Op::DoCompute")
# An operation is recorded as "its/name:Type". The type may have oneDNN's prefix.
OPERATION = re.compile(r"[^:]+:_?(?:Mkl)?(?:Native)?(?P<type>\w+)")


class Profile(NamedTuple):
    """Times are in milliseconds per step, also where Keras runs several steps in one call."""

    steps: list[float]
    waits: list[float]  # the part of each step that was spent waiting for its batch
    operations: list[tuple[str, float]]  # summed over threads, largest first

    @property
    def input_share(self) -> float:
        return sum(self.waits) / sum(self.steps)

    def __str__(self) -> str:
        top = ", ".join(f"{name} {ms:.2f}" for name, ms in self.operations[:3])
        return (
            f"Profile: {np.mean(self.steps):.2f} ms per step, {self.input_share:.0%} of it waiting"
            f" for input\nTop operations (ms per step): {top}"
        )


class Profiler(keras.callbacks.Callback):
    """A callback that lets `skip` steps pass, traces about `steps` more, and prints what it found.

    It works with any `fit`. The result is in `profile`. Name a `folder` to keep the trace, which
    XProf can open.
    """

    # Slots are not saved in a checkpoint, so a resumed job profiles afresh.
    __slots__ = (
        "calls",
        "finished",
        "folder",
        "marker",
        "profile",
        "scratch",
        "skip",
        "steps",
        "steps_in_call",
        "trace_folder",
        "traced_calls",
        "tracing",
    )

    def __init__(self, folder: str | Path | None = None, steps: int = 30, skip: int = 10) -> None:
        super().__init__()
        self.folder = folder
        self.steps = steps
        self.skip = skip

    def on_train_begin(self, logs: Any = None) -> None:
        self.profile: Profile | None = None
        self.calls = 0
        self.traced_calls = 0
        self.tracing = False
        self.finished = False
        self.scratch = tempfile.TemporaryDirectory()
        self.trace_folder = Path(self.folder or self.scratch.name)
        task = os.getenv("SLURM_PROCID", "0")
        if task != "0":
            self.trace_folder /= f"task{task}"

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self.finished:
            return
        steps_at_once = self.model.steps_per_execution
        if not self.tracing and self.calls * steps_at_once >= self._steps_to_skip():
            self._start()
        self.calls += 1

        self.steps_in_call = steps_at_once
        if self.params.get("steps"):  # the last call of an epoch may be shorter
            self.steps_in_call = min(steps_at_once, self.params["steps"] - batch)
        # XProf finds the steps by `step_num` and `_r`. The marker's clock starts here.
        self.marker = tf.profiler.experimental.Trace(MARKER, step_num=batch, _r=1, steps=0)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self.finished:
            return
        # The steps are counted only now, because the data might have run out instead.
        self.marker.set_metadata(steps=self.steps_in_call)
        self.marker.__exit__(None, None, None)

        if self.tracing:
            self.traced_calls += 1
        if self.traced_calls > max(3, self.steps / self.model.steps_per_execution):
            self._finish()

    def on_train_end(self, logs: Any = None) -> None:
        if not self.finished:
            self._finish()

    def _steps_to_skip(self) -> int:
        """Skip at most half of a short fit, but always the first step, which builds the graph."""
        epoch_length = self.params.get("steps") or self.skip
        half_of_the_fit = epoch_length * self.params.get("epochs", 1) // 2
        return max(1, min(self.skip, half_of_the_fit))

    def _start(self) -> None:
        try:
            tf.profiler.experimental.start(str(self.trace_folder))
            self.tracing = True
        except tf.errors.OpError as error:
            self._finish(f"{error.message} End it with tf.profiler.experimental.stop().")

    def _finish(self, problem: str = "There were too few steps.") -> None:
        """Stop tracing, and print the profile or, if there is none, the problem."""
        self.finished = True
        try:
            if self.tracing:
                tf.profiler.experimental.stop()
            if self.traced_calls:
                self.profile = read(self.trace_folder)
        except (OSError, ValueError, tf.errors.OpError) as error:  # training must go on
            problem = f"The trace in {self.trace_folder} cannot be used: {error}"
        self.scratch.cleanup()

        if self.profile:
            print(f"\n{self.profile}", flush=True)
        else:
            print(f"\nNo profile. {problem}", flush=True)


class Event(NamedTuple):
    """Something that a trace recorded. Times are in milliseconds."""

    start: float
    end: float
    name: str
    steps: int = 0  # for a marker, the number of training steps inside it


@dataclass
class Events:
    """The events of a trace, by their kind."""

    markers: list[Event] = field(default_factory=list)
    waits: list[Event] = field(default_factory=list)
    operations: list[Event] = field(default_factory=list)


def read(folder: str | Path) -> Profile:
    """Return the profile of the newest trace in a folder."""
    newest = max(Path(folder).glob("plugins/profile/*/*.xplane.pb"))
    events = _read_events(newest)
    if not events.markers:
        raise ValueError("This profile has no steps. Pass callbacks=[Profiler()] to fit.")
    markers = sorted(events.markers)
    if len(markers) > 1:
        del markers[0]  # the tracer's own start disturbs the first

    step_times = []
    wait_times = []
    operation_times: defaultdict[str, float] = defaultdict(float)
    total_steps = 0
    for marker in markers:
        waits = _during(marker, events.waits)
        # Each step waits once. Data of unknown length may end before all of a call's steps.
        steps = min(marker.steps, len(waits)) if waits else marker.steps
        duration = marker.end - marker.start
        step_times.append(duration / steps)
        wait_times.append(min(_time_covered(waits), duration) / steps)
        for operation in _during(marker, events.operations):
            operation_times[operation.name] += operation.end - operation.start
        total_steps += steps

    slowest_first = sorted(operation_times.items(), key=lambda pair: pair[1], reverse=True)
    operations = [(name, ms / total_steps) for name, ms in slowest_first if ms]
    return Profile(step_times, wait_times, operations)


def _read_events(path: Path) -> Events:
    events = Events()
    for event, on_gpu in _recorded(path):
        if event.name == MARKER:
            if event.steps:
                events.markers.append(event)
        elif WAIT.fullmatch(event.name):
            events.waits.append(event)
        elif on_gpu:
            events.operations.append(event._replace(name=f"GPU: {event.name[:40]}"))
        else:
            operation = OPERATION.fullmatch(event.name)
            if operation and "IteratorGetNext" not in operation["type"]:
                events.operations.append(event._replace(name=operation["type"]))
    return events


def _recorded(path: Path) -> Iterator[tuple[Event, bool]]:
    """Yield each event of the CPU's threads and the GPUs' streams, and whether a GPU ran it.

    A trace has a "plane" for each device, and in it a "line" for each thread or stream.
    """
    for plane in XSpace.FromString(path.read_bytes()).planes:
        for line in plane.lines:
            on_gpu = "GPU" in plane.name and line.name.startswith("Stream")
            if not on_gpu and plane.name != "/host:CPU":
                continue
            for event in line.events:
                name = plane.event_metadata[event.metadata_id].name
                start = line.timestamp_ns / 1e6 + event.offset_ps / 1e9
                end = start + event.duration_ps / 1e9
                steps = _steps_in_marker(plane, event) if name == MARKER else 0
                yield Event(start, end, name, steps), on_gpu


def _steps_in_marker(plane: Any, event: Any) -> int:
    """Return the last count that was attached to a marker. A marker with none is one step."""
    steps = 1
    for statistic in event.stats:
        if plane.stat_metadata[statistic.metadata_id].name == "steps":
            steps = statistic.int64_value
    return steps


def _during(marker: Event, events: list[Event]) -> list[Event]:
    return [event for event in events if marker.start <= event.start < marker.end]


def _time_covered(events: list[Event]) -> float:
    """Add up the events' times, counting an overlap once, since replicas wait side by side."""
    total = 0.0
    covered_until = 0.0
    for event in sorted(events):
        if event.end > covered_until:
            total += event.end - max(event.start, covered_until)
            covered_until = event.end
    return total
