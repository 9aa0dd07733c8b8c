"""The changes to Keras 3, Keras 2 and slurmfit.

Every kind of `fit` tells a CallbackList of each step, and stops when `model.stop_training` is set.
So the trial listens there. The program's arguments and its list of callbacks stay as they are.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from . import events, inspection, program
from .shortening import WHOLE, Listener

MOMENTS = (
    *("train_begin", "epoch_begin", "train_batch_end", "epoch_end", "train_end"),
    *("test_begin", "test_batch_end", "test_end"),
)


def _listen_to_callbacks(module: ModuleType) -> None:
    def with_listener(method: Callable[..., Any], moment: str) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(callbacks: Any, *arguments: Any, **named: Any) -> Any:
            if getattr(callbacks, "model", None) is None:
                return method(callbacks, *arguments, **named)
            if "_trial_listener" not in vars(callbacks):
                callbacks._trial_listener = Listener(callbacks)
            listener = callbacks._trial_listener
            listener.before_callbacks()
            result = method(callbacks, *arguments, **named)
            getattr(listener, moment)(*arguments, **named)
            return result

        return call

    if "_has_trial_listener" in vars(module.CallbackList):  # Several modules may export the class.
        return
    module.CallbackList._has_trial_listener = True
    for moment in MOMENTS:
        method = getattr(module.CallbackList, f"on_{moment}")
        setattr(module.CallbackList, f"on_{moment}", with_listener(method, moment))


def _report_errors(owner: Any, *names: str) -> None:
    """A program may catch an error in its training, print it, and then exit with status 0."""

    def reporting(method: Callable[..., Any], name: str) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(*arguments: Any, **named: Any) -> Any:
            if name == "fit":
                inspection.check_that_epochs_end(method, arguments, named)
            try:
                result = method(*arguments, **named)
            except Exception as error:
                program.record_error(f"{name}-raised", error, events.places_in_stack())
                raise
            events.record(f"{name}-returned", f"{name}-returned")
            return result

        return call

    for name in names:
        setattr(owner, name, reporting(getattr(owner, name), name))


def _watch_model(module: ModuleType) -> None:
    _report_errors(module.Model, "fit", "save", "save_weights")


def _watch_slurmfit(module: ModuleType) -> None:
    _report_errors(module.Run, "fit", "finish")


def _note_validation_length(module: ModuleType) -> None:
    evaluate = module.evaluate

    def evaluate_with_length(model: Any, batches: Any, callbacks: Any) -> Any:
        vars(model)["_trial_validation_length"] = batches.steps
        return evaluate(model, batches, callbacks)

    module.evaluate = evaluate_with_length  # type: ignore[attr-defined]


def _finish_cut_epochs(module: ModuleType) -> None:
    """Keras 3 does not tell a PyDataset that an epoch has ended if it was cut short."""
    begin = module.PyDatasetAdapter.on_epoch_begin

    def on_epoch_begin(adapter: Any) -> None:
        if getattr(adapter, "_within_epoch", False):
            adapter.on_epoch_end()
        begin(adapter)

    module.PyDatasetAdapter.on_epoch_begin = on_epoch_begin


def _let_evaluation_stop(module: ModuleType) -> None:
    """Give Keras 2 the `stop_evaluating` of Keras 3."""
    all_steps = module.DataHandler.steps

    def steps(handler: Any) -> Iterator[int]:
        for step in all_steps(handler):
            yield step
            if getattr(handler._model, "stop_evaluating", False):
                handler._model.stop_evaluating = False
                return

    module.DataHandler.steps = steps


def _shorten_nothing(module: ModuleType) -> None:
    """Tests check what training achieves, so they would fail if it were shortened."""
    if sys.argv[0] == "-m" or "pytest" in sys.argv[0]:  # Otherwise a library has imported it.
        os.environ[WHOLE] = "1"


BY_MODULE: dict[str, Callable[[ModuleType], None]] = {
    "keras.src.callbacks.callback_list": _listen_to_callbacks,
    "keras.src.models.model": _watch_model,
    "keras.src.trainers.data_adapters.py_dataset_adapter": _finish_cut_epochs,
    "threading": program.watch_threads,
    "slurmfit.loop": _note_validation_length,
    "slurmfit.run": _watch_slurmfit,
    "_pytest.main": _shorten_nothing,
}
for _keras_2 in ("tf_keras.src", "keras.src", "keras", "tensorflow.python.keras"):
    BY_MODULE[f"{_keras_2}.callbacks"] = _listen_to_callbacks
    BY_MODULE[f"{_keras_2}.engine.training"] = _watch_model
    BY_MODULE[f"{_keras_2}.engine.data_adapter"] = _let_evaluation_stop
