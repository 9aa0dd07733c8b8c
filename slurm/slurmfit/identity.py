"""Which parts of a call of `run.fit` make it one experiment and not another.

The folder, the number of epochs and the hardware are not among them, nor are comments.
"""

import inspect
import platform
from typing import Any

import keras
import tensorflow as tf

from . import bytecode, reading, state
from .batches import Batches
from .describing import Describer, constructor_arguments, is_own, names_in_class
from .experiments import CODE, Experiment

STEERING_CALLBACKS = (
    keras.callbacks.EarlyStopping,
    keras.callbacks.LearningRateScheduler,
    keras.callbacks.ReduceLROnPlateau,
    keras.callbacks.SwapEMAWeights,
)
# A callback of the user's own that mentions none of these names only watches the training.
STEERING_NAMES = {
    *("stop_training", "learning_rate", "trainable", "set_weights", "load_weights"),
    *("assign", "assign_add", "assign_sub"),
}


class Identifier:
    """Describes each fit of one run."""

    def __init__(self, seed: int, precision: str | None) -> None:
        self.seed = seed
        self.precision = precision  # As it was asked for, so "auto" is the same on every card.
        self._pipelines: dict[int, tuple[Any, Any]] = {}
        self._is_first_fit = True

    def identify(
        self,
        model: keras.Model,
        training: Batches,
        validation: Batches | None,
        callbacks: list[Any],
        options: dict[str, Any],
    ) -> Experiment:
        """Describe a fit that is about to begin. `options` are its other arguments."""
        describe = Describer().describe
        compiled = model._compile_config.config
        parts = {
            "seed": self.seed,
            "precision": self.precision or keras.config.dtype_policy().name,
            "model": describe(model),
            "optimizer": describe(getattr(model.optimizer, "inner_optimizer", model.optimizer)),
        }
        for name in ("loss", "loss_weights", "metrics", "weighted_metrics"):
            parts[name] = describe(compiled[name])
        parts["callbacks"] = [describe(_choices(c)) for c in callbacks if _steers(c)]
        parts["training data"] = self._data(training)
        parts["validation data"] = self._data(validation) if validation else None
        if training.arrays is not None:
            parts["batch_size"] = training.size
        parts |= describe(options)
        if self._is_first_fit:  # This tells one pretrained model from another.
            parts["starting weights"] = [_weights(variable) for variable in model.weights]
        self._is_first_fit = False

        python = ".".join(platform.python_version_tuple()[:2])
        return Experiment(parts, {"python": python, "keras": keras.__version__})

    def data_in_full(self, training: Batches, validation: Batches | None) -> dict[str, Any]:
        """Describe the data as `identify` does, but from every row, even of a large file."""
        parts = {"training data": training, "validation data": validation}
        return {name: self._data(data, every_row=True) for name, data in parts.items() if data}

    def _data(self, batches: Batches, every_row: bool = False) -> dict[str, Any]:
        if batches.arrays is not None:
            x, y, weights = keras.utils.unpack_x_y_sample_weight(batches.arrays)
            inputs = _arrays(x, every_row)
            parts = {"inputs": inputs, "labels": _arrays(y), "weights": _arrays(weights)}
            return {"class": "arrays", **parts}

        source = batches.x
        if id(source) not in self._pipelines:  # An earlier fit may have shuffled a PyDataset.
            self._pipelines[id(source)] = (source, reading.of_pipeline(batches))
        _, fingerprint = self._pipelines[id(source)]
        return {"class": "a pipeline", "batches": fingerprint, "source": _code_of(source)}


def _arrays(nested: Any, every_row: bool = True) -> Any:
    if nested is None:
        return None
    return tf.nest.map_structure(lambda array: reading.of_array(array, every_row), nested)


def _weights(variable: Any) -> Any:
    """Initializers and `adapt` round differently on each card, so the margin is wide."""
    return reading.of_array(state.first_value(variable), sums=4, rounding=0.01)


def _code_of(source: Any) -> Any:
    """The user's code behind a pipeline, which also shows a change to a random augmentation."""
    describer = Describer(arrays_only=True)
    if inspect.isgenerator(source):
        return {CODE: bytecode.checksum(source.gi_code)}
    if isinstance(source, keras.utils.PyDataset):
        return describer.code_of_class(type(source))
    return describer.describe(source) if callable(source) else None


def _steers(callback: Any) -> bool:
    """Whether a callback can change what the model learns."""
    names = names_in_class(type(callback))
    for function in _functions(callback).values():
        names |= bytecode.names(function.__code__)
    return isinstance(callback, STEERING_CALLBACKS) or bool(names & STEERING_NAMES)


def _choices(callback: Any) -> dict[str, Any]:
    """A callback's class and the arguments that it was made with, but not what it has learnt."""
    arguments = constructor_arguments(callback)
    arguments.pop("verbose", None)
    kind = type(callback)
    return {"class": kind.__name__, "code": kind, **arguments, **_functions(callback)}


def _functions(callback: Any) -> dict[str, Any]:
    """The user's functions that a callback holds, as LambdaCallback does."""
    attributes = vars(callback).items()
    return {name: f for name, f in attributes if inspect.isfunction(f) and is_own(f)}
