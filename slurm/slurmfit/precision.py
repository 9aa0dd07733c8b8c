"""Mixed precision that rounds neither a model's inputs nor its outputs (Episodes 12 and 16).

Keras's own policy puts every layer in 16 bits. In bfloat16, the numbers near 1013 are 4 apart, so
a model of air pressure could neither read nor predict anything finer. Here the model is built in
float32, and only its inner layers compute in 16 bits, and only while it trains. Its configuration
and its variables are therefore the same on every card.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import keras
import tensorflow as tf
from keras.src.backend import get_keras_mask, set_keras_mask

from . import dataflow, devices
from .messages import Refused, note
from .traps import replaced

MIXED = ("mixed_bfloat16", "mixed_float16")
UNMIXED = ("float32", "float64", "bfloat16", "float16")


def start(requested: str | None) -> str:
    """Prepare Keras for the precision that was asked for, and return the policy's name."""
    if requested is None:
        return keras.config.dtype_policy().name

    policy = devices.policy_for(requested)
    if policy not in MIXED + UNMIXED:
        choices = ", ".join(["auto", *MIXED, *UNMIXED])
        raise Refused(f"There is no precision {requested!r}. Choose one of: {choices}.")

    for_building = "float32" if policy in MIXED else policy
    if keras.config.dtype_policy().name != for_building:
        keras.config.set_dtype_policy(for_building)
    return policy


@contextmanager
def applied(model: keras.Model, policy: str, batch_spec: Any) -> Iterator[str]:
    """Let the model's inner layers compute in a mixed policy, until the `with` ends.

    `batch_spec` is the `element_spec` of the batches that the model will train on. This yields the
    name of the policy that is really in use, which is "float32" if no layer could be mixed.
    """
    _require_policy_kept(policy)
    uses_float16 = "mixed_float16" in (policy, model.dtype_policy.name)
    if uses_float16 and model.distribute_strategy.num_replicas_in_sync > 1:
        note("in float16 each replica decides alone whether to skip a step. bfloat16 is safer.")

    if policy not in MIXED or model.dtype_policy.name != "float32":
        # There is nothing to mix, or the program has given Keras a policy itself.
        yield model.dtype_policy.name
        return

    if policy == "mixed_float16":
        _scale_the_loss(model)
    inputs, _, _ = keras.utils.unpack_x_y_sample_weight(batch_spec)
    with ExitStack() as changes:
        chosen = []
        try:
            chosen = _mix(model, policy, inputs, changes)
        except Exception as error:  # this runs the model's own code, which may raise anything
            changes.close()
            cause = str(error).strip().partition("\n")[0]
            note(f"the model trains in float32, because it cannot be traced for {policy}: {cause}")
        yield policy if chosen else "float32"


def inner_layers(trace: dataflow.Trace) -> list[keras.Layer]:
    """Choose the layers that may compute in 16 bits.

    The first layers with a kernel read numbers in the data's own units, and the last ones write
    such numbers. They stay in float32, and so does everything before and after them. A layer with
    no kernel, such as a pooling, is mixed only if its inputs are in 16 bits already.
    """
    with_kernels = [call for call in trace.calls if _has_kernel(call.layer)]
    kernel_outputs = {tensor.name for call in with_kernels for tensor in call.outputs}

    exact = list(trace.outputs)
    for call in trace.calls:
        if _contains(call.layer, keras.layers.Normalization):
            exact += call.inputs
    near_the_inputs = dataflow.made_from(trace.inputs, stop_at=kernel_outputs)
    near_the_outputs = dataflow.leading_to(exact, stop_at=kernel_outputs)

    mixed = set()
    kept = set()
    rounded: set[str] = set()  # the tensors that will be in 16 bits
    for call in trace.calls:
        inputs = {tensor.name for tensor in call.inputs}
        outputs = {tensor.name for tensor in call.outputs}
        is_inner = inputs.isdisjoint(near_the_inputs) and outputs.isdisjoint(near_the_outputs)
        gains = _has_kernel(call.layer) or (inputs and inputs <= rounded)
        if is_inner and gains and _may_be_mixed(call.layer):
            mixed.add(call.layer)
            rounded |= outputs
        else:
            kept.add(call.layer)  # a layer that is called twice must be safe both times
    return list(mixed - kept)


def _mix(model: keras.Model, policy: str, inputs: Any, changes: ExitStack) -> list[keras.Layer]:
    """Switch the inner layers to the policy, and return them. Closing `changes` undoes it."""
    trace = dataflow.trace(model, inputs)
    chosen = inner_layers(trace)

    for layer in chosen:
        for part in layer._flatten_layers():
            changes.callback(setattr, part, "dtype_policy", part.dtype_policy)
            part.dtype_policy = policy

    # A `call` that the user wrote may add a layer's output to a float32 tensor, which TensorFlow
    # refuses for two different types. So such code is given float32 only.
    for layer in _called_by_handwritten_code(model):
        changes.enter_context(replaced(layer, "call", _returning_float32(layer.call)))

    dataflow.trace(model, inputs)  # if a layer cannot work in 16 bits, find out before training
    total = len({call.layer for call in trace.calls})
    note(f"{len(chosen)} of the model's {total} layers train in {policy}, and the rest in float32.")
    return chosen


def _has_kernel(layer: keras.Layer) -> bool:
    """Say whether a layer multiplies by a matrix of weights, as Dense, Conv2D and LSTM do."""
    return any("kernel" in weight.name or weight.name == "embeddings" for weight in layer.weights)


def _contains(layer: keras.Layer, kind: type) -> bool:
    return any(isinstance(part, kind) for part in layer._flatten_layers())


def _may_be_mixed(layer: keras.Layer) -> bool:
    """Rule out preprocessing, code that the user wrote, and layers with a dtype of their own."""
    # A layer that was given no dtype shares the very object that is Keras's global policy.
    if layer.dtype_policy is not keras.config.dtype_policy():
        return False
    for part in layer._flatten_layers():
        if not dataflow.is_built_in(part) or isinstance(part, keras.layers.Lambda):
            return False
        if ".preprocessing." in type(part).__module__:
            return False
    return True


def _called_by_handwritten_code(model: keras.Model) -> set[keras.Layer]:
    """Return the layers inside subclassed models and layers, as opposed to functional ones."""
    found = set()
    for parent in model._flatten_layers():
        if not type(parent).__module__.startswith("keras."):
            found.update(parent._flatten_layers(include_self=False, recursive=False))
    return found


def _returning_float32(call: Any) -> Any:
    """Wrap a layer's `call`, so that it widens any 16-bit output."""

    def widen(value: Any) -> Any:
        if not tf.is_tensor(value) or value.dtype not in (tf.bfloat16, tf.float16):
            return value
        wide = tf.cast(value, tf.float32)
        set_keras_mask(wide, get_keras_mask(value))
        return wide

    def call_and_widen(*args: Any, **kwargs: Any) -> Any:
        return tf.nest.map_structure(widen, call(*args, **kwargs))

    return call_and_widen


def _scale_the_loss(model: keras.Model) -> None:
    """Keep small gradients from vanishing in float16, as `compile` does under that policy."""
    if model.optimizer is None or isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer):
        return
    model.optimizer = keras.optimizers.LossScaleOptimizer(model.optimizer)


def _require_policy_kept(policy: str) -> None:
    """Stop if Keras has gone back to float32 from a policy, such as float64, that it was given."""
    if policy in UNMIXED and policy != "float32" and keras.config.dtype_policy().name == "float32":
        raise Refused(
            f"This run is in {policy}, but Keras has gone back to float32, as it does after"
            " keras.backend.clear_session(). Call that before `with slurmfit.Run(...)`, not in it."
        )
