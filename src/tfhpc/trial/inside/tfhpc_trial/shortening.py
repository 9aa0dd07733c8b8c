"""Decides when to cut an epoch, a validation or a whole `fit` short, and times their steps.

The first two epochs get a few seconds each. Later ones get a single step, and as many of them run
as the time allows, because programs often count on having every epoch's scores and files.
"""

from __future__ import annotations

import itertools
import os
import statistics
import time
from typing import Any

from . import events, inspection

WHOLE = "TFHPC_TRIAL_WHOLE"  # With this variable set, nothing is shortened.
FEWEST_STEPS = 5  # in each of the first two epochs
EPOCH_SECONDS, VALIDATION_SECONDS, FIT_SECONDS = 4, 2, 16
# Workers must all stop at the same step, so they count and do not look at the clock.
STEPS_OF_WORKERS, EPOCHS_OF_WORKERS = 20, 3
_fit_numbers = itertools.count(1)
_numbers = itertools.count(1)


class Passes:
    """The passes through one data set: the epochs of a training, or its validations."""

    def __init__(self) -> None:
        self.count = 0
        self.steps = 0  # in the present pass
        self.all_steps = 0
        self.length: int | None = None
        self.cut = 0  # how many passes were cut short
        self.steps_in_cut_passes = 0
        self.is_cut = False
        self._step_seconds: list[float] = []
        self._first_step_ended = self._last_step_ended = 0.0

    def begin(self) -> None:
        self.count += 1
        self.steps = 0
        self.is_cut = False

    def step(self, size: int) -> None:
        """The first step of a pass is not timed. It includes compiling, or filling a buffer."""
        now = time.monotonic()
        if self.steps:
            self._step_seconds.append((now - self._last_step_ended) / size)
        else:
            self._first_step_ended = now
        self._last_step_ended = now
        self.steps += size
        self.all_steps += size

    def is_at_its_end(self) -> bool:
        return self.length is not None and self.steps >= self.length

    def cut_short(self) -> None:
        if not self.is_cut:
            self.is_cut = True
            self.cut += 1
            self.steps_in_cut_passes += self.steps

    def end(self) -> None:
        if not self.is_cut and self.steps:
            self.length = self.steps

    @property
    def seconds(self) -> float:
        return self._last_step_ended - self._first_step_ended

    def summary(self) -> dict[str, Any]:
        timed = self._step_seconds[1:] or self._step_seconds  # Keras may compile once more.
        return {
            "passes": self.count,
            "steps": self.all_steps,
            "length": self.length,
            "cut": self.cut,
            "steps_in_cut_passes": self.steps_in_cut_passes,
            "timed_steps": len(timed),
            "step_seconds": statistics.mean(timed) if timed else None,
        }


class Listener:
    """Follows one CallbackList, which is one `fit` or one `evaluate`."""

    def __init__(self, callbacks: Any) -> None:
        self._callbacks = callbacks
        self._name = f"training-{next(_numbers)}"
        self._training, self._validation = Passes(), Passes()
        self._is_fit = False
        self._may_shorten = WHOLE not in os.environ
        self._share = 1.0  # of the usual time
        self._has_cut_epoch = False
        self._epochs_left_out = 0
        self._epoch_seconds: list[float] = []  # without their timed steps
        self._scores: set[str] = set()
        self._began = self._reported = self._epoch_began = 0.0
        self._devices = inspection.devices(self._model)
        in_group = self._devices.get("has_workers", False)
        sizes = [os.getenv(name, "1") for name in ("SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE")]
        self._is_worker = in_group or "TF_CONFIG" in os.environ or sizes != ["1", "1"]

    @property
    def _model(self) -> Any:
        return self._callbacks.model

    @property
    def _plan(self) -> dict[str, Any]:
        return getattr(self._callbacks, "params", None) or {}

    def before_callbacks(self) -> None:
        """We set `stop_training` to end one epoch only. The program must never see that."""
        if self._has_cut_epoch:
            self._has_cut_epoch = False
            self._model.stop_training = False

    def train_begin(self, logs: Any = None) -> None:
        self._is_fit = True
        self._share = 1 / next(_fit_numbers)  # A program may fit many models.
        self._training.length = self._plan.get("steps") or None
        self._report("running")

    def epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._training.begin()
        self._epoch_began = time.monotonic()

    def train_batch_end(self, batch: int, logs: Any = None) -> None:
        inspection.check_loss(logs, "loss")
        self._training.step(max(1, batch + 1 - self._training.steps))
        self._began = self._began or time.monotonic()
        is_stopping = getattr(self._model, "stop_training", False)
        if not is_stopping and self._has_had_enough(self._training, EPOCH_SECONDS):
            self._training.cut_short()
            self._model.stop_training = self._has_cut_epoch = True
        if time.monotonic() > self._reported + 2:
            self._report("running")

    def test_begin(self, logs: Any = None) -> None:
        self._validation.begin()
        if not self._is_fit:
            self._validation.length = self._plan.get("steps") or None
        elif self._validation.length is None:
            self._validation.length = _validation_length(self._model)

    def test_batch_end(self, batch: int, logs: Any = None) -> None:
        self._validation.step(max(1, batch + 1 - self._validation.steps))
        if self._has_had_enough(self._validation, VALIDATION_SECONDS):
            self._validation.cut_short()
            self._model.stop_evaluating = True

    def test_end(self, logs: Any = None) -> None:
        self._validation.end()
        if not self._is_fit and self._validation.cut:
            self._report("ended")

    def epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._scores.update(logs or {})
        inspection.check_loss(logs, "loss")
        inspection.check_loss(logs, "val_loss")
        if not self._training.is_cut and not self._model.stop_training:
            self._check_length_of_epoch(epoch, logs)
        self._training.end()
        seconds = time.monotonic() - self._epoch_began
        self._epoch_seconds.append(seconds - self._training.seconds - self._validation.seconds)
        remaining = (self._plan.get("epochs") or 0) - epoch - 1
        if remaining > 0 and not self._model.stop_training and self._is_time_to_stop():
            self._epochs_left_out = remaining
            self._model.stop_training = True

    def train_end(self, logs: Any = None) -> None:
        if self._scores:
            inspection.check_monitors(self._callbacks.callbacks, self._scores)
        self._lengthen_history()
        self._report("ended")

    def _check_length_of_epoch(self, epoch: int, logs: Any) -> None:
        steps, planned = self._training.steps, self._plan.get("steps") or 0
        # slurmfit may resume after the last step of an epoch, and then it has that epoch's loss.
        is_resumed = self._training.count == 1 and not steps and (logs or {}).get("loss")
        if (not steps or steps < planned - 1) and not is_resumed:
            message = (
                f"The data ran out at step {steps + 1} of epoch {epoch + 1}. A generator can be"
                " read only once, and a Dataset with steps_per_epoch needs repeat()."
            )
            inspection.fault("ran-out-of-data", message)

    def _has_had_enough(self, passes: Passes, seconds: float) -> bool:
        if not self._may_shorten or passes.is_at_its_end():
            return False
        if self._is_worker:
            return passes.steps >= STEPS_OF_WORKERS
        if passes.count <= 2:
            return passes.steps >= FEWEST_STEPS and passes.seconds > seconds * self._share
        return time.monotonic() > self._began + FIT_SECONDS * self._share / 2

    def _is_time_to_stop(self) -> bool:
        if not self._may_shorten:
            return False
        # With validation_freq, the first validation may be many epochs away.
        monitors = [getattr(one, "monitor", "") for one in self._callbacks.callbacks]
        wants_validation = any(str(monitor).startswith("val_") for monitor in monitors)
        if wants_validation and not self._validation.count and self._training.count < 25:
            return False
        if self._is_worker:
            return self._training.count >= EPOCHS_OF_WORKERS
        is_late = time.monotonic() > self._began + FIT_SECONDS * self._share
        return self._training.count >= 2 and is_late

    def _lengthen_history(self) -> None:
        """Repeat the last scores, so that plot(range(EPOCHS), history["loss"]) still works."""
        history: Any = getattr(self._model, "history", None)
        if not self._epochs_left_out or not getattr(history, "epoch", None):
            return
        for scores in history.history.values():
            scores += scores[-1:] * self._epochs_left_out
        first = history.epoch[-1] + 1
        history.epoch += range(first, first + self._epochs_left_out)

    def _report(self, state: str) -> None:
        self._reported = time.monotonic()
        later_epochs = self._epoch_seconds[1:]
        events.record(
            "training",
            self._name,
            state=state,
            is_fit=self._is_fit,
            places=events.places_in_stack(),
            epochs=self._plan.get("epochs"),
            epochs_left_out=self._epochs_left_out,
            seconds_between_epochs=statistics.median(later_epochs) if later_epochs else 0,
            training=self._training.summary(),
            validation=self._validation.summary(),
            may_stop_early=any(hasattr(one, "stopped_epoch") for one in self._callbacks.callbacks),
            # Tests choose their devices on purpose, so those say nothing about waste.
            devices=self._devices if self._may_shorten else {},
        )


def _validation_length(model: Any) -> int | None:
    """`fit` tells no callback how long its validation is, but keeps the reader on the model."""
    keras_3 = getattr(getattr(model, "_eval_epoch_iterator", None), "num_batches", None)
    keras_2 = getattr(getattr(model, "_eval_data_handler", None), "inferred_steps", None)
    return keras_3 or keras_2 or getattr(model, "_trial_validation_length", None)
