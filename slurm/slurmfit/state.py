"""Every variable that training changes, read and put back on each replica (Episodes 8 and 10)."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.src.backend import Variable  # In Keras 3.6, keras.Variable is only a subclass of it.
from keras.src.backend.common import global_state
from keras.src.random.seed_generator import global_seed_generator  # For unseeded keras.random.

from . import workers
from .messages import Refused

SEED_SPACING = 1_000_003  # The distance between the seeds of two replicas.
ANOTHER_MODEL = "The checkpoint is of another model. Choose another --out for this one."


class Variables:
    """The variables of a model, its optimizers, its random numbers and its metrics.

    Make this after the first step, since Keras creates many variables when it first needs them.
    """

    def __init__(self, model: keras.Model, callbacks: list[Any]) -> None:
        self.strategy = model.distribute_strategy
        attributes = [value for owner in (model, *callbacks) for value in vars(owner).values()]

        optimizers = [model.optimizer] if model.optimizer else []
        for value in attributes:  # A GAN, for example, keeps two optimizers as attributes.
            if isinstance(value, keras.optimizers.Optimizer) and value not in optimizers:
                optimizers.append(value)
        of_optimizers = [variable for optimizer in optimizers for variable in optimizer.variables]
        loose = [value for value in attributes if isinstance(value, Variable | tf.Variable)]

        # model.variables is model.weights plus the random state of layers such as Dropout.
        listed = [*model.variables, *of_optimizers, *loose, global_seed_generator().state]
        self.first_metric = len(listed)
        listed += model.metrics_variables
        # Optimizers in a list or a dict come last, because older checkpoints lack them.
        self.least_count = len(listed)
        for optimizer in _optimizers_in_containers(attributes):
            if optimizer not in optimizers:
                of_optimizers += optimizer.variables
                listed += optimizer.variables
        self.all = [_in_tensorflow(variable) for variable in listed]

        # The replicas agree on what the gradients update. In the rest, each goes its own way.
        shared = {id(_in_tensorflow(v)) for v in [*model.trainable_variables, *of_optimizers]}
        self.unshared = [number for number, v in enumerate(self.all) if id(v) not in shared]

    def read(self) -> tuple[list[np.ndarray], dict[int, np.ndarray]]:
        """Return the first replica's values, and all replicas' values where those differ."""
        values = [first_value(variable) for variable in self.all]
        copies = {}
        if self.strategy.num_replicas_in_sync > 1:
            stacks = workers.every_copy(self.strategy, [self.all[n] for n in self.unshared])
            for number, stack in zip(self.unshared, stacks, strict=True):
                if (stack != stack[0]).any():
                    copies[number] = stack
        return values, copies

    def assign(self, arrays: Sequence[np.ndarray], count: int, copies: dict[int, int]) -> None:
        """Put back what `read` returned, one variable at a time, so as to need little memory.

        The first `count` arrays are the values. `copies` gives, for some variables, the number of
        the array that holds all the replicas' values.
        """
        if count not in (len(self.all), self.least_count):
            raise Refused(ANOTHER_MODEL)
        for number, variable in enumerate(self.all[:count]):
            stored = arrays[copies.get(number, number)]
            for replica, local in _local_copies(self.strategy, variable):
                _assign(local, stored[replica] if number in copies else stored)
            del stored  # before the next one is read


def first_value(variable: Any) -> np.ndarray:
    """Return a variable's value on this worker's first replica, without asking the others."""
    copies = tf.distribute.get_strategy().experimental_local_results(_in_tensorflow(variable))
    return np.asarray(tf.convert_to_tensor(copies[0]))  # Unlike .numpy(), this makes no copy.


def set_seed(seed: int, strategy: tf.distribute.Strategy) -> None:
    """Seed Python, NumPy, TensorFlow and Keras."""
    keras.utils.set_random_seed(seed)
    with strategy.scope():  # Every replica needs a copy of the generator's state.
        generator = keras.random.SeedGenerator(seed)
    global_state.set_global_attribute("global_seed_generator", generator)


def give_replicas_own_seeds(model: keras.Model) -> None:
    """Move the replicas' seeds apart, or each would drop the same units of its part of a batch."""
    for variable in [*model.variables, global_seed_generator().state]:
        if variable.name != "seed_generator_state":
            continue
        for replica, local in _local_copies(model.distribute_strategy, _in_tensorflow(variable)):
            local.assign_add(np.array([replica * SEED_SPACING, 0], local.dtype.as_numpy_dtype))


def average_statistics(model: keras.Model) -> None:
    """Give all replicas the same BatchNorm statistics, for validation and for the saved model."""
    strategy = model.distribute_strategy
    names = ("moving_mean", "moving_variance")
    moving = [_in_tensorflow(variable) for variable in model.variables if variable.name in names]
    for variable, stack in zip(moving, workers.every_copy(strategy, moving), strict=True):
        if (stack != stack[0]).any():
            for _, local in _local_copies(strategy, variable):
                local.assign(stack.mean(axis=0))


def _assign(variable: tf.Variable, value: Any) -> None:
    value = np.asarray(value)
    if value.shape != tuple(variable.shape):
        raise Refused(ANOTHER_MODEL)
    if value.dtype.kind == "V":  # NumPy's files hold a bfloat16 as two plain bytes.
        value = value.view(variable.dtype.as_numpy_dtype)
    variable.assign(value)


def _optimizers_in_containers(attributes: list[Any]) -> list[Any]:
    found = []
    for value in attributes:
        if isinstance(value, dict):
            value = list(value.values())
        if isinstance(value, list | tuple):
            found += [item for item in value if isinstance(item, keras.optimizers.Optimizer)]
    return found


def _in_tensorflow(variable: Any) -> Any:
    """Return TensorFlow's variable, which a variable of Keras wraps."""
    return variable.value if isinstance(variable, Variable) else variable


def _local_copies(strategy: tf.distribute.Strategy, variable: Any) -> Iterator[tuple[int, Any]]:
    """Return this worker's copies of a variable, each with its replica's number."""
    copies = strategy.experimental_local_results(variable)
    return zip(workers.my_replicas(strategy), copies, strict=False)
