"""How numbers flow through the layers of any model, found by tracing it (for precision.py).

A subclassed model has no diagram of its layers. But when TensorFlow traces a model, it records
every operation in a graph, without running any, and the graph can be followed in both directions.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import keras
import tensorflow as tf

from .traps import replaced


@dataclass
class Call:
    """One use of a layer, with the floating-point tensors that went in and came out."""

    layer: keras.Layer
    inputs: list[tf.Tensor]
    outputs: list[tf.Tensor]


@dataclass
class Trace:
    """A model's inputs and outputs, and the calls of Keras's own layers between them, in order."""

    inputs: list[tf.Tensor] = field(default_factory=list)
    outputs: list[tf.Tensor] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)


def trace(model: keras.Model, input_spec: Any) -> Trace:
    """Trace the model on inputs of the shapes and types in `input_spec`."""
    if not all(layer.built for layer in model._flatten_layers()):
        # Some layers create the layers inside them only when they are built.
        model(tf.nest.map_structure(_placeholder, input_spec), training=False)

    result = Trace()

    @tf.function(autograph=False)
    def forward(inputs: Any) -> None:
        result.inputs = _tensors(inputs)
        result.outputs = _tensors(model(inputs, training=False))

    with ExitStack() as stack:
        for layer in _built_in_layers(model):
            stack.enter_context(replaced(layer, "call", _recording(layer, result.calls)))
        graph = forward.get_concrete_function(input_spec).graph

    # A loop or a branch has a graph of its own, which we do not follow.
    result.calls = [
        call for call in result.calls if all(tensor.graph is graph for tensor in call.outputs)
    ]
    return result


def made_from(tensors: list[tf.Tensor], stop_at: set[str]) -> set[str]:
    """Name the tensors that are computed from these, going no further than those in `stop_at`."""

    def following(tensor: tf.Tensor) -> list[tf.Tensor]:
        return [output for operation in tensor.consumers() for output in operation.outputs]

    return _reachable(tensors, following, stop_at) - stop_at


def leading_to(tensors: list[tf.Tensor], stop_at: set[str]) -> set[str]:
    """Name the tensors that these are computed from, back to and including those in `stop_at`."""

    def preceding(tensor: tf.Tensor) -> list[tf.Tensor]:
        return list(tensor.op.inputs)

    return _reachable(tensors, preceding, stop_at)


def is_built_in(layer: keras.Layer) -> bool:
    """Say whether a layer is one of `keras.layers`, and not a model or the user's own class."""
    return type(layer).__module__.startswith("keras.src.layers.")


def _reachable(
    start: list[tf.Tensor], neighbours: Callable[[tf.Tensor], list[tf.Tensor]], stop_at: set[str]
) -> set[str]:
    found: set[str] = set()
    waiting = list(start)
    while waiting:
        tensor = waiting.pop()
        if tensor.name in found or tensor.op.type == "Shape":  # a shape holds none of the numbers
            continue
        found.add(tensor.name)
        if tensor.name not in stop_at:
            waiting += neighbours(tensor)
    return found


def _built_in_layers(parent: keras.Layer) -> set[keras.Layer]:
    """Find Keras's own layers at any depth. One with parts, such as an LSTM, counts as a whole."""
    found = set()
    for layer in parent._flatten_layers(include_self=False, recursive=False):
        if is_built_in(layer):
            found.add(layer)
        else:
            found |= _built_in_layers(layer)
    return found


def _recording(layer: keras.Layer, calls: list[Call]) -> Any:
    """Wrap a layer's `call`, so that each use is added to `calls`."""
    original = layer.call

    def call_and_record(*args: Any, **kwargs: Any) -> Any:
        outputs = original(*args, **kwargs)
        calls.append(Call(layer, _floats([args, kwargs]), _floats(outputs)))
        return outputs

    return call_and_record


def _placeholder(spec: Any) -> keras.KerasTensor:
    return keras.KerasTensor(spec.shape, spec.dtype.name)


def _tensors(structure: Any) -> list[tf.Tensor]:
    values = tf.nest.flatten(structure, expand_composites=True)
    return [value for value in values if tf.is_symbolic_tensor(value)]


def _floats(structure: Any) -> list[tf.Tensor]:
    return [tensor for tensor in _tensors(structure) if tensor.dtype.is_floating]
