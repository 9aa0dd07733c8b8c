"""Checks for the episode on callbacks."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfhpc.checks import NotYet, ToDo, attempted, require

# Validation losses and accuracies. The first run's best epochs differ, to tell the monitors apart.
# The second run's are the same, so that no other patience makes up for the wrong monitor in both.
_RUNS = (
    ([0.9, 0.5, 0.6, 0.6] + [0.7] * 12, [0.5, 0.6, 0.7, 0.8] + [0.6] * 12),
    ([0.9, 0.6, 0.7, 0.7, 0.5] + [0.7] * 11, [0.5, 0.7, 0.6, 0.6, 0.72] + [0.6] * 11),
)


class _Scripted(keras.callbacks.Callback):
    """Dictates the validation scores, and writes the epoch's number into the weights."""

    def __init__(self, losses: list[float], accuracies: list[float]) -> None:
        super().__init__()
        self.losses, self.accuracies = losses, accuracies
        self.rates: list[float] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs.update(val_loss=self.losses[epoch], val_accuracy=self.accuracies[epoch])
        self.model.set_weights([np.full_like(w, epoch + 1) for w in self.model.get_weights()])
        self.rates.append(float(self.model.optimizer.learning_rate))


def check_run_callbacks(make_callbacks: Callable[[Path], list[Any]]) -> None:
    for losses, accuracies in _RUNS:
        with tempfile.TemporaryDirectory() as name:
            folder, script = Path(name), _Scripted(losses, accuracies)
            callbacks = [script, *_as_callbacks(make_callbacks(folder))]
            model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
            model.compile("sgd", "binary_crossentropy", metrics=["accuracy"], run_eagerly=True)
            rows = np.zeros((1, 1))
            model.fit(rows, rows, epochs=len(losses), callbacks=callbacks, verbose=0)
            _judge_run(script, folder)


def _as_callbacks(result: Any) -> list[keras.callbacks.Callback]:
    attempted(result, hint="return a list of callbacks.")
    require(
        not isinstance(result, keras.callbacks.Callback),
        "that is one callback. Return a list, with one for each of the four tasks.",
    )
    callbacks = list(result)
    for callback in callbacks:
        monitor, kind = getattr(callback, "monitor", "val_loss"), type(callback).__name__
        require(
            monitor not in ("accuracy", "loss"),
            f'{kind} monitors "{monitor}", which is measured on the training set, and goes on '
            'improving while the model overfits. Monitor "val_accuracy".',
        )
        require(
            monitor in ("val_accuracy", "val_loss"),
            f'{kind} monitors "{monitor}", but the name in the logs is "val_accuracy".',
        )
        require(
            monitor != "val_accuracy" or getattr(callback, "mode", None) != "min",
            f'{kind} has mode="min", which takes the lowest accuracy for the best.',
        )
    return callbacks


def _judge_run(script: _Scripted, folder: Path) -> None:
    best, epochs = int(np.argmax(script.accuracies)) + 1, len(script.rates)
    saved = list(folder.glob("*.keras"))
    require(len(saved) <= 1, "there is a file for each epoch. Take {epoch} out of the name.")
    require(saved == [folder / "best.keras"], "no best.keras appeared in the folder.")
    kept = keras.models.load_model(saved[0]).get_weights()[0].item()
    if kept != best:
        require(kept != epochs, "best.keras holds the last epoch. Is save_best_only set?")
        require(
            kept != np.argmin(script.losses) + 1,
            "best.keras has the lowest loss, not the best accuracy. Set monitor.",
        )
        raise NotYet(f"best.keras holds epoch {kept:.0f}, but the best val_accuracy was in {best}.")
    require(epochs < len(script.losses), "training never stopped early.")
    require(
        epochs == best + 5,
        f"the best val_accuracy came in epoch {best}, and the run ended after epoch {epochs}, not "
        f"{best + 5}. See EarlyStopping's monitor and patience.",
    )
    require(
        script.rates[-1] < script.rates[0],
        "the learning rate never fell. "
        "It needs a ReduceLROnPlateau with a shorter patience than EarlyStopping's.",
    )
    history = folder / "history.csv"
    require(history.exists(), "no history.csv appeared in the folder.")
    require(
        "learning_rate" in history.read_text().partition("\n")[0],
        "history.csv has no learning_rate. Callbacks run in order: who adds it to the logs?",
    )


def check_deadline(deadline: Callable[..., keras.callbacks.Callback]) -> None:
    read_at_end = False

    def epochs_run(limit: float, *epoch_seconds: float) -> int:
        """The last of `epoch_seconds` is the length of all later epochs too."""
        now, ending = 5000.0, False

        def clock() -> float:
            nonlocal read_at_end
            read_at_end |= ending
            return now

        callback = deadline(limit, clock=clock)
        model = keras.Sequential()
        model.stop_training = False
        callback.set_model(model)
        callback.on_train_begin({})
        for epoch in range(50):
            callback.on_epoch_begin(epoch, {})
            now += epoch_seconds[min(epoch, len(epoch_seconds) - 1)]
            ending = True
            callback.on_epoch_end(epoch, {})
            ending = False
            if model.stop_training:
                break
        return epoch + 1

    ran = epochs_run(100, 30)
    if ran == 50 and not read_at_end:
        raise ToDo("in on_epoch_end, read self.clock() and set self.model.stop_training.")
    require(ran == 3 or read_at_end, "read the time with self.clock(), which the check controls.")
    require(
        ran < 50,
        "it never stopped. self.deadline is a moment, so compare it with the moment when the next "
        "epoch would end, and set stop_training on self.model.",
    )
    require(ran <= 3, "with 100 s and epochs of 30 s it began a fourth, which ends too late.")
    require(ran == 3, f"with 100 s and epochs of 30 s it stopped after {ran}, though 3 fit.")
    ran = epochs_run(100, 8)
    require(ran == 12, f"with 100 s and epochs of 8 s it ran {ran}, not 12. Measure the epoch.")
    for lengths, fit in [((40, 8), 8), ((5, 5, 5, 5, 30), 6)]:
        ran = epochs_run(100, *lengths)
        require(
            ran == fit,
            f"with 100 s and epochs of {', '.join(map(str, lengths))}, {lengths[-1]}... s it ran "
            f"{ran}, not {fit}. Expect the next epoch to be as long as the last one.",
        )
