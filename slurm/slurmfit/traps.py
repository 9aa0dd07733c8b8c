"""What Keras cannot do, or does wrongly in silence, on several replicas (Episodes 4 and 10).

`check` refuses what cannot work, and says what will differ from training on one device.
`guarded_steps` corrects what can be corrected inside the model's steps.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import keras
import tensorflow as tf
from keras.src.backend.common import global_state
from keras.src.random.seed_generator import global_seed_generator

from .messages import Refused, note

Step = Callable[[Any], Any]  # a model's train_step or test_step: from one batch to its logs
RANDOM_OPERATIONS = ("Random", "TruncatedNormal", "ParameterizedTruncatedNormal", "Multinomial")


def check(model: keras.Model, callbacks: list[Any], strategy: tf.distribute.Strategy) -> None:
    """Refuse a fit that cannot work, and point out what will differ from `model.fit`."""
    if not model.compiled:
        raise Refused("Compile the model before run.fit.")
    if any(isinstance(callback, keras.callbacks.BackupAndRestore) for callback in callbacks):
        raise Refused("run.fit does the resuming. Take BackupAndRestore out of the callbacks.")
    if type(model).fit is not keras.Model.fit:
        note("run.fit does not call this model's own fit. Do any preprocessing of it in your data.")

    replicas = strategy.num_replicas_in_sync
    if replicas > 1:
        _require_strategy(model, strategy)
        _refuse_what_keras_cannot_mirror(model, replicas)
        _note_differences_from_one_device(model, replicas)


@contextmanager
def guarded_steps(model: keras.Model, *sources: Any) -> Iterator[Callable[[], None]]:
    """Wrap the model's training and test steps in three guards, until the `with` ends.

    `sources` are the Batches that the steps will be given. Any of them may be None. This yields a
    function that has the steps traced afresh.
    """
    given = [source for source in sources if source]
    for source in given:
        if source.replicas > 1:
            _require_strategy(model, source.strategy)
    may_run_out = model.steps_per_execution > 1 or not all(source.is_counted for source in given)

    def retrace() -> None:
        model.make_train_function(force=True)
        model.make_test_function(force=True)
        if _is_one_traced_step(model):
            model.train_function = _without_checks(model.train_function)
            model.test_function = _without_checks(model.test_function)

    with ExitStack() as stack:
        for name in ("train_step", "test_step"):
            step = getattr(model, name)
            step = _sharing_one_seed_generator(step)
            step = _noting_unsaved_randomness(step)
            if may_run_out:  # this guard costs a small model a tenth of its speed
                step = _waiting_for_the_batch(step)
            stack.enter_context(replaced(model, name, step))

        # Keras keeps what it has traced. Trace the steps afresh, and put the old ones back later.
        for name in ("train_function", "test_function", "predict_function"):
            stack.callback(setattr, model, name, getattr(model, name))
        retrace()
        yield retrace


@contextmanager
def replaced(layer: keras.Layer, name: str, method: Any) -> Iterator[None]:
    """Give one layer or model another method, until the `with` ends."""
    attributes = vars(layer)
    earlier = attributes.get(name)
    attributes[name] = method
    try:
        yield
    finally:
        if earlier is None:
            del attributes[name]  # which uncovers the method of its class again
        else:
            attributes[name] = earlier


def _require_strategy(model: keras.Model, strategy: tf.distribute.Strategy) -> None:
    """Stop unless the model has a copy on each of the strategy's replicas."""
    if tf.distribute.get_strategy() is not strategy:
        raise Refused(
            "keras.backend.clear_session() makes TensorFlow forget this run's"
            f" {strategy.num_replicas_in_sync} replicas. Call it before `with slurmfit.Run(...)`,"
            " not in it, and keep run.fit and run.evaluate inside the `with`."
        )
    if model._distribute_strategy is not strategy:
        raise Refused("Build and compile the model inside `with slurmfit.Run(...)`.")


def _refuse_what_keras_cannot_mirror(model: keras.Model, replicas: int) -> None:
    major, minor = keras.__version__.split(".")[:2]
    if (int(major), int(minor)) < (3, 10):
        raise Refused(
            f"Keras {keras.__version__} gets losses and metrics wrong on {replicas} replicas. A"
            " newer one works on the same TensorFlow: pip install 'keras>=3.10'"
        )
    if model.steps_per_execution > 1:
        raise Refused(
            f"Keras cannot use steps_per_execution on {replicas} replicas. Compile with"
            " steps_per_execution=1 where run.replicas > 1."
        )
    if _optimizer_option(model, "gradient_accumulation_steps"):
        raise Refused(
            f"Keras cannot use gradient_accumulation_steps on {replicas} replicas. Leave it out,"
            " and raise batch_size: the replicas share each batch."
        )


def _note_differences_from_one_device(model: keras.Model, replicas: int) -> None:
    for option in ("clipnorm", "global_clipnorm", "clipvalue"):
        if _optimizer_option(model, option):
            note(f"{option} clips each replica's gradients apart, so this run is not one device's.")

    if type(model).train_step is not keras.Model.train_step:
        note(
            f"your train_step runs on each of {replicas} replicas, whose gradients are added."
            f" Keras's losses divide by {replicas} for you, so multiply again what you log. A mean"
            f" that you take yourself must be divided by {replicas}, or the updates are too large."
        )

    for layer in model._flatten_layers():
        is_batch_norm = isinstance(layer, keras.layers.BatchNormalization)
        if is_batch_norm and layer.trainable and not layer.synchronized:
            note(
                "BatchNormalization sees one replica's part of a batch, and its statistics are"
                " averaged after each epoch. With synchronized=True it equals one device."
            )


def _optimizer_option(model: keras.Model, name: str) -> Any:
    """Return an option of the model's optimizer, which a LossScaleOptimizer may have wrapped."""
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    return getattr(optimizer, name, None)


def _is_one_traced_step(model: keras.Model) -> bool:
    """Whether Keras's own step functions are in use, and each call of one is a single graph."""
    makers = ("make_train_function", "make_test_function")
    is_keras = all(getattr(type(model), name) is getattr(keras.Model, name) for name in makers)
    return is_keras and model.steps_per_execution == 1 and not model.run_eagerly


def _without_checks(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a quicker form of a step function, which raises OutOfRangeError at the data's end.

    Given a Dataset's iterator, Keras wraps each step's logs, and unwraps them with two more calls
    of TensorFlow. Given one of Python's iterators, it does not.
    """

    @tf.function(autograph=False, reduce_retracing=True)
    def quick(iterator: Any) -> Any:
        return function(iter([iterator.get_next()]))

    def step(iterator: Any) -> Any:
        is_dataset = isinstance(iterator, tf.data.Iterator | tf.distribute.DistributedIterator)
        return quick(iterator) if is_dataset else function(iterator)

    return step


def _sharing_one_seed_generator(step: Step) -> Step:
    """Make unseeded `keras.random` calls use the generator that checkpoints save.

    Each replica is traced in a thread of its own, where Keras would make a new generator.
    """
    generator = global_seed_generator()

    @tf.autograph.experimental.do_not_convert
    def guarded(batch: Any) -> Any:
        global_state.set_global_attribute("global_seed_generator", generator)
        return step(batch)

    return guarded


def _noting_unsaved_randomness(step: Step) -> Step:
    """Say so if the traced step draws random numbers that no checkpoint can repeat."""

    @tf.autograph.experimental.do_not_convert
    def guarded(batch: Any) -> Any:
        logs = step(batch)
        operations = tf.compat.v1.get_default_graph().get_operations()
        if any(operation.type.startswith(RANDOM_OPERATIONS) for operation in operations):
            note(
                "the model draws from tf.random, whose state cannot be saved, so a resumed run"
                " will not equal an unbroken one. Use keras.random with a SeedGenerator."
            )
        return logs

    return guarded


def _waiting_for_the_batch(step: Step) -> Step:
    """Run no part of the step until its batch has arrived.

    Otherwise, when the data runs out, the parts that need no data, such as counting the step,
    would still run.
    """

    @tf.autograph.experimental.do_not_convert
    def guarded(batch: Any) -> Any:
        values = tf.nest.flatten(batch, expand_composites=True)
        tensors = [value for value in values if tf.is_tensor(value)]
        with tf.control_dependencies(tensors):
            return step(batch)

    return guarded
