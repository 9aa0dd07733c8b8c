"""Describing a model, a loss or any other object in a form that JSON can hold.

Keras's own objects are described by their configuration. For the user's own classes and functions
that is not enough, so their code is added, with the values that the code reads. Names are left
out, because Keras numbers them by how many layers the program happens to have made.
"""

import argparse
import dataclasses
import functools
import inspect
import math
import os
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from . import bytecode, fingerprints, reading
from .experiments import CODE
from .rows import Rows

LONG_LIST = 32  # A list that is longer than this is described by a fingerprint.
# These entries of a configuration hold names, or addresses in memory.
UNSTABLE_ENTRIES = {
    *("name", "module", "registered_name", "shared_object_id", "build_config", "compile_config"),
    *("layers", "input_layers", "output_layers"),
}
SAVING_METHODS = {"get_config", "from_config", "get_build_config", "build_from_config"}
KERAS_ATTRIBUTES = {"name", "built", "optimizer", "loss", "history", "stop_training"}
CONFIGURABLE = (
    keras.Operation,  # Every layer and model is one.
    keras.Loss,
    keras.Metric,
    keras.Optimizer,
    keras.Initializer,
    keras.Regularizer,
    keras.constraints.Constraint,
    keras.optimizers.schedules.LearningRateSchedule,
)


class Describer:
    """Describes each object once, since objects can refer to each other in a circle.

    With `arrays_only`, text and whole numbers are left out. That is for a data pipeline, whose
    folders and numbers of threads can differ between jobs, and whose batches are read anyway.
    """

    def __init__(self, arrays_only: bool = False) -> None:
        self.arrays_only = arrays_only
        self._seen: dict[int, Any] = {}

    def describe(self, value: Any, mentioned: set[str] | None = None) -> Any:
        """`mentioned` is the names in the code that uses the value, and so the parts that count."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, os.PathLike):  # A path may hold the job's number.
            return None
        if isinstance(value, str | int):
            return None if self.arrays_only else value
        if isinstance(value, float):
            return value if math.isfinite(value) else str(value)
        if isinstance(value, np.ndarray | Rows) or _is_constant_tensor(value):
            return self._array(value)
        if isinstance(value, dict | list | tuple | set | frozenset):
            return self._container(value)
        if callable(value) and not isinstance(value, CONFIGURABLE):
            value = _unwrapped(value)
        if id(value) in self._seen:
            return {"class": _name(value), "described": "earlier"}
        self._seen[id(value)] = value  # Keeping it stops Python from using its id again.
        return self._object(value, mentioned or set())

    def code_of_class(self, kind: type) -> dict[str, Any]:
        """The methods and constants of a class and its parents, as far as the user wrote them."""
        if id(kind) in self._seen or not is_own(kind):
            return {}
        self._seen[id(kind)] = kind
        return {name: self.describe(member) for name, member in _own_members(kind).items()}

    def _object(self, value: Any, mentioned: set[str]) -> Any:
        if isinstance(value, functools.partial):
            return {"partial": self.describe([value.func, value.args, value.keywords])}
        if inspect.ismethod(value):
            method = self.describe(value.__func__)
            return {"method": method, "of": self.describe(value.__self__)}
        if inspect.isfunction(value):
            return self._function(value)
        if inspect.isclass(value):
            del self._seen[id(value)]
            return {"class": value.__name__, **self.code_of_class(value)}

        found = {"class": _name(value)}
        if isinstance(value, CONFIGURABLE):
            found |= self._keras_object(value)
        if is_own(value) or isinstance(value, argparse.Namespace | types.SimpleNamespace):
            found |= self.code_of_class(type(value))
            found |= self._attributes(value, mentioned | names_in_class(type(value)))
        return found

    def _function(self, function: types.FunctionType) -> Any:
        if not is_own(function):
            return function.__name__
        code = function.__code__
        used = {"defaults": function.__defaults__, **(function.__kwdefaults__ or {})}
        for name in sorted(bytecode.globals_read(code) & function.__globals__.keys()):
            used[name] = function.__globals__[name]
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if name != "__class__" and cell != types.CellType():  # An empty cell has no value yet.
                used[name] = cell.cell_contents
        mentioned = bytecode.names(code)
        uses = {name: self._used(value, mentioned) for name, value in used.items()}
        return {"function": function.__name__, CODE: bytecode.checksum(code), "uses": uses}

    def _used(self, value: Any, mentioned: set[str]) -> Any:
        """Two functions can read different parts of one module, or of the program's options."""
        if isinstance(value, types.ModuleType | argparse.Namespace | types.SimpleNamespace):
            self._seen.pop(id(value), None)
        return self.describe(value, mentioned)

    def _keras_object(self, value: Any) -> dict[str, Any]:
        config = _config(value)
        if isinstance(value, keras.Optimizer) and callable(value._learning_rate):
            config["learning_rate"] = {"schedule": value._learning_rate}
        found = {name: self.describe(entry) for name, entry in config.items()}
        if isinstance(value, keras.Layer):
            for number, layer in enumerate(_inner_layers(value), 1):
                found[f"layer {number} ({_name(layer)})"] = self.describe(layer)
        if isinstance(value, keras.Function):
            found["connections"] = self._connections(value)
        # A configuration gives only the name of the user's own activation or regularizer.
        for name, attribute in vars(value).items():
            is_described = isinstance(attribute, keras.Layer) or name in KERAS_ATTRIBUTES
            if callable(attribute) and not is_described and is_own(_unwrapped(attribute)):
                found[name] = self.describe(attribute)
        return found

    def _connections(self, model: keras.Model) -> list[Any]:
        """What each step of a functional model does to which tensors, by number and not by name."""
        numbers = {id(tensor): number for number, tensor in enumerate(model.inputs)}
        layers = _inner_layers(model)

        def numbered(value: Any) -> Any:
            if isinstance(value, keras.KerasTensor):
                return f"tensor {numbers.get(id(value))}"
            return repr(value) if isinstance(value, slice) else value

        steps = []
        for depth in sorted(model._nodes_by_depth, reverse=True):
            for node in model._nodes_by_depth[depth]:
                operation = node.operation
                if isinstance(operation, keras.Layer):
                    operation = f"layer {layers.index(operation) + 1}"
                arguments = [node.arguments.args, node.arguments.kwargs]
                steps.append(self.describe([operation, tf.nest.map_structure(numbered, arguments)]))
                for tensor in node.outputs:
                    numbers.setdefault(id(tensor), len(numbers))
        return [*steps, [numbered(tensor) for tensor in model.outputs]]

    def _attributes(self, value: Any, mentioned: set[str]) -> dict[str, Any]:
        attributes = dict(getattr(value, "__dict__", {}))
        if dataclasses.is_dataclass(value):
            mentioned = mentioned | (attributes.keys() - {"epochs", "out"})
        names = sorted((attributes.keys() & mentioned) - KERAS_ATTRIBUTES)
        # A layer's inner layers have been described already, by their numbers.
        if isinstance(value, keras.Layer):
            names = [name for name in names if not isinstance(attributes[name], keras.Layer)]
        return {name: self.describe(attributes[name], mentioned) for name in names}

    def _container(self, items: Any) -> Any:
        if isinstance(items, set | frozenset):
            items = sorted(items, key=str)
        if len(items) > LONG_LIST:
            leaves = list(_leaves(items))
            if not any(map(callable, leaves)):
                return self._fingerprint(leaves, len(items))
        if isinstance(items, dict):
            return {_key(key): self.describe(item) for key, item in items.items()}
        return [self.describe(item) for item in items]

    def _fingerprint(self, leaves: list[Any], length: int) -> Any:
        """Summarise a long list, such as a vocabulary, or pairs of a file and its label."""
        kinds: list[Any] = [int | np.integer, float | np.floating]
        if not self.arrays_only:
            kinds.append(str)
        pieces = [np.array([leaf for leaf in leaves if isinstance(leaf, kind)]) for kind in kinds]
        pieces += [leaf for leaf in leaves if isinstance(leaf, np.ndarray) and not _is_text(leaf)]
        return fingerprints.of_array(pieces, [length])

    def _array(self, array: Any) -> Any:
        if self.arrays_only and _is_text(array):
            return None
        if not tf.is_tensor(array) and array.dtype == object:
            return self.describe(np.asarray(array).tolist())
        return reading.of_array(array, every_row=False)


def is_own(value: Any) -> bool:
    """Whether the user wrote this function, class or module, or the class of this object."""
    if inspect.ismethod(value):
        value = value.__func__
    if isinstance(value, functools.partial):
        value = value.func
    if inspect.isfunction(value):
        return not bytecode.is_library(value.__code__.co_filename)
    if not inspect.ismodule(value):
        kind = value if inspect.isclass(value) else type(value)
        if kind.__module__ == "__main__" or kind.__module__ not in sys.modules:
            return True
        value = sys.modules[kind.__module__]
    return not bytecode.is_library(getattr(value, "__file__", None) or "<frozen>")


def names_in_class(kind: type) -> set[str]:
    """The attributes and variables that the user's own methods of a class mention."""
    names: set[str] = set()
    for member in _own_members(kind).values():
        function = _unwrapped(member)
        if inspect.isfunction(function):
            names |= bytecode.names(function.__code__)
    return names


def constructor_arguments(value: Any) -> dict[str, Any]:
    """The attributes of an object that are named after parameters of its class."""
    parameters = inspect.signature(type(value).__init__).parameters
    return {name: attribute for name, attribute in vars(value).items() if name in parameters}


def _own_members(kind: type) -> dict[str, Any]:
    members = {}
    for parent in reversed(kind.__mro__):
        if not is_own(parent):
            continue
        for name, member in vars(parent).items():
            member = member.fget if isinstance(member, property) else member
            is_wanted = callable(member) or not name.startswith("_")
            if dataclasses.is_dataclass(parent):  # Python wrote its __init__, from the defaults.
                is_wanted = callable(member) and not name.startswith("__")
            if is_wanted and name not in SAVING_METHODS:
                # A method that a subclass overrides can still be reached, through super().
                members[f"{parent.__name__}.{name}"] = member
    return members


def _unwrapped(value: Any) -> Any:
    """The user's function inside a library's decorator, such as tf.function or staticmethod."""
    while not is_own(value) and not inspect.isclass(value) and hasattr(value, "__wrapped__"):
        value = value.__wrapped__
    return value


def _config(value: Any) -> dict[str, Any]:
    if isinstance(value, keras.Sequential | keras.Function):  # Its layers are described one by one.
        return {"trainable": getattr(value, "trainable", True)}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Keras warns that it could not load a lambda again.
            config = value.get_config()
    except Exception:  # The user's own get_config may be missing or wrong, and `fit` needs none.
        config = constructor_arguments(value)
    if isinstance(value, keras.Layer):
        config = config | {"trainable": value.trainable, "dtype": value.dtype_policy.name}
    return _without_unstable_entries(config)


def _without_unstable_entries(config: Any) -> Any:
    if isinstance(config, dict):
        if config.get("class_name") == "__lambda__":  # This holds a file's name and line numbers.
            return "a lambda"
        kept = [key for key in config if key not in UNSTABLE_ENTRIES]
        return {key: _without_unstable_entries(config[key]) for key in kept}
    if isinstance(config, list | tuple):
        return [_without_unstable_entries(item) for item in config]
    return config


def _inner_layers(layer: keras.Layer) -> list[keras.Layer]:
    if isinstance(layer, keras.Model):
        return list(layer.layers)
    return layer._flatten_layers(include_self=False, recursive=False)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _is_text(array: Any) -> bool:
    return array.dtype == tf.string if tf.is_tensor(array) else array.dtype.kind in "OSU"


def _is_constant_tensor(value: Any) -> bool:
    return isinstance(value, tf.Tensor) and not tf.is_symbolic_tensor(value)


def _key(key: Any) -> str:
    return str(key) if isinstance(key, str | int | float | tuple | np.generic) else _name(key)


def _name(value: Any) -> str:
    if inspect.isroutine(value) or inspect.isclass(value) or isinstance(value, np.ufunc):
        return value.__name__
    if isinstance(value, tf.DType | np.dtype):
        return value.name
    if isinstance(value, tf.Variable):  # Its class depends on the number of replicas.
        return "Variable"
    return type(value).__name__
