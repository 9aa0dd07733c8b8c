"""TensorFlow's determinism, switched on only where it makes resuming exact (Episodes 8 and 12).

A GPU adds numbers in a varying order unless determinism is on. But the switch has three costs. A
pipeline with a Python function or a random step loses its parallel maps and its prefetching. A
model that is compiled under it loses XLA. And a few operations refuse to run.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import keras
import tensorflow as tf
from tensorflow.python.framework import config  # The public API can only switch it on.

from . import workers
from .messages import Refused, note

Result = TypeVar("Result")
REFUSAL = re.compile(r".*\bdeterminis(m|tic) .*", re.IGNORECASE)


def is_on() -> bool:
    return bool(config.is_op_determinism_enabled())


@contextmanager
def switched(on: bool) -> Iterator[None]:
    """Switch determinism on or off, until the `with` ends."""
    before = is_on()
    _switch(on)
    try:
        yield
    finally:
        _switch(before)


class Fallback:
    """Runs a model's steps. If an operation refuses, it gives up XLA, and then determinism.

    `retrace` makes the model's step functions anew. If determinism `is_required`, it is never
    given up.
    """

    def __init__(self, model: keras.Model, retrace: Callable[[], None], is_required: bool) -> None:
        self.model = model
        self.retrace = retrace
        self.is_required = is_required
        self.had_xla = model.jit_compile

    def run(self, steps: Callable[[], Result]) -> Result:
        """Call `steps`, and call it again after each refusal."""
        while True:
            try:
                return steps()
            except tf.errors.OpError as error:
                refusal = REFUSAL.search(error.message)
                if not refusal or not is_on():
                    raise
                self._give_way(refusal[0].strip())

    def _give_way(self, refusal: str) -> None:
        if self.model.jit_compile:
            self.model.jit_compile = False
            note(
                "XLA cannot run this model deterministically, so it is off. For XLA without exact"
                " resuming, give Run deterministic=False."
            )
        elif self.is_required or isinstance(self.model.distribute_strategy, workers.MultiWorker):
            # Several workers cannot try again, because an error ends their connection.
            raise Refused(
                f"This model cannot run deterministically. Give Run deterministic=False. {refusal}"
            )
        else:
            _switch(False)
            self.model.jit_compile = self.had_xla
            note(
                "this model cannot run deterministically, so a resumed run will be close to an"
                f" unbroken one, but may not equal it. {refusal}"
            )
        self.retrace()


def _switch(on: bool) -> None:
    if on:
        config.enable_op_determinism()
    else:
        config.disable_op_determinism()
