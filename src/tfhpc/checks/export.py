"""Checks for the episode on exporting models."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfhpc import data
from tfhpc.checks import NotYet, attempted, require

_UNTRACEABLE = "this cannot be traced, so it cannot be exported."
_TRACING_SLIPS = {  # words of the error, and the mistake that they show
    "has no attribute 'max'": "the largest value in each row is tf.reduce_max(..., axis=1).",
    "has no attribute 'numpy'": f"{_UNTRACEABLE} There are no values yet for .numpy() to fetch.",
    "Cannot convert a symbolic": f"{_UNTRACEABLE} NumPy needs values: use tf's functions.",
    "list indices must be": f"{_UNTRACEABLE} Replace list indexing by tf.gather.",
    "cannot be interpreted as an integer": f"{_UNTRACEABLE} Replace list indexing by tf.gather.",
    "as a Python `bool`": f"{_UNTRACEABLE} Replace `if` by tf.where.",
    "Iterating over a symbolic": f"{_UNTRACEABLE} Treat all rows at once, with axis=1.",
}


def check_admit_doubt(name_or_unsure: Callable[..., Any]) -> None:
    # AutoGraph warns when it cannot find a function's source, and this task has no use for it.
    function = tf.function(lambda x: name_or_unsure(x, ["cat", "dog", "fox"]), autograph=False)
    try:
        traced = function.get_concrete_function(tf.TensorSpec([None, 3]))
    except (AttributeError, NotImplementedError, TypeError) as error:
        for words, hint in _TRACING_SLIPS.items():
            require(words not in str(error), hint)
        raise
    require(
        not any("PyFunc" in operation.type for operation in traced.graph.get_operations()),
        "an export cannot hold the Python that tf.py_function or tf.numpy_function calls."
        " Use tf.gather and tf.where.",
    )
    # Two rows lie close to 0.6, one on each side, so that no other threshold passes.
    probabilities = [[0.1, 0.8, 0.1], [0.599, 0.201, 0.2], [0.1, 0.299, 0.601], [0.3, 0.3, 0.4]]
    try:
        answer = traced(tf.math.log(probabilities) + 5)
    except tf.errors.InvalidArgumentError as error:
        if "broadcastable" not in error.message:
            raise
        raise NotYet(
            "the shapes in tf.where do not match. Give axis=1 to both tf.argmax and tf.reduce_max."
        ) from None
    attempted(answer, hint="return the strings from your function.")
    require(not isinstance(answer, dict), "return the strings alone, not a dictionary.")
    require(np.shape(answer) == (4,), "return one string for each row: reduce along axis=1.")
    require(answer.dtype == tf.string, "return class names, not class numbers: use tf.gather.")
    chosen = [word.decode() for word in answer.numpy()]
    require(
        set(chosen) <= {"cat", "dog", "fox", "unsure"},
        'return only "unsure" and words from the argument class_names.',
    )
    require(
        chosen != ["unsure", "cat", "unsure", "fox"],
        'this is the wrong way round: "unsure" is for the rows below 0.6.',
    )
    require(
        chosen == ["dog", "unsure", "fox", "unsure"],
        'a row is "unsure" when its own largest probability (axis=1, and not the logit) is below'
        " 0.6. Otherwise it gets that class's name.",
    )


def check_to_int8(to_int8: Callable[[np.ndarray], Any]) -> None:
    for largest in (-2, 3):
        weights = np.append(np.random.default_rng(0).uniform(-1, 1, 500), largest).astype("float32")
        _judge_int8(to_int8(weights.copy()), weights, abs(largest) / 127)


def _judge_int8(answer: Any, weights: np.ndarray, step: float) -> None:
    attempted(answer)
    stored, scale = answer
    require(np.shape(stored) == weights.shape, "return the whole array first, then the scale.")
    require(np.asarray(stored).dtype == np.int8, 'convert the result with astype("int8").')
    require(not np.isclose(scale, -step), "the scale must be positive: use np.abs.")
    require(
        not np.isclose(scale, 1 / step),
        "your scale is upside down: stored * scale must give the weights back.",
    )
    require(
        np.isclose(scale, step),
        "the scale is the largest magnitude divided by 127, and that weight may be negative or"
        " positive.",
    )
    require(
        np.abs(stored * scale - weights).max() <= 0.501 * scale,
        "some values are more than half a step out. Divide by the scale and round, then convert.",
    )


def check_calibrate(calibration_images: Callable[[np.ndarray], Any]) -> None:
    (images, labels), _ = data.load("fashion-sample")
    answer = calibration_images(images[np.argsort(labels, kind="stable")])
    attempted(answer)
    require(not isinstance(answer, list | tuple), "return one array, not a list: use np.stack.")
    chosen = np.asarray(answer)
    require(
        chosen.shape[1:] == images.shape[1:] and 100 <= len(chosen) <= 500,
        f"return one array of 100 to 500 images, each 28 x 28 x 1. Yours has shape {chosen.shape}.",
    )
    require(chosen.dtype == np.float32, "the model's input is float32, so these must be too.")
    require(
        chosen.max() > 200,
        "the model rescales for itself, so it will be given pixels from 0 to 255.",
    )
    label_of = {x.astype("float32").tobytes(): y for x, y in zip(images, labels, strict=True)}
    seen = Counter(label_of.get(image.tobytes()) for image in chosen)
    require(None not in seen, "choose from the images that you were given, without changing them.")
    require(
        len(seen) == len(set(labels)),
        f"the range is right, but these cover only {len(seen)} of the 10 classes."
        " Draw from the whole array.",
    )
    require(
        max(seen.values()) <= 0.3 * len(chosen),
        f"{max(seen.values())} of these are of one class. Draw evenly from the whole array.",
    )
    different = len(np.unique(chosen, axis=0))
    require(  # drawing with replacement repeats a few, which does no harm
        different >= 0.9 * len(chosen),
        f"only {different} of these images are different. Repeats show the converter nothing.",
    )
