"""Checks for the episode on a first model in Keras."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from tfhpc.checks import NotYet, attempted, require

# Keras's own words for these slips point away from the fix.
_WIRING_HINTS = {
    "Only input tensors may be passed": "a layer was passed where its output belongs. Make each"
    " layer, then call it: Dense(32)(x), Concatenate()([a, b]).",
    "too many positional arguments": "a layer takes its inputs as one list: Concatenate()([a, b]).",
    "not connected to `inputs`": "the model needs both inputs, in a list: first the photo, then"
    " the measurements.",
    "(None, 28, 28, 32)": "Dense got the square photo. Give it `flat`, the photo as one row.",
}


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0, 255, shape).astype("float32")


def _are_probabilities(outputs: np.ndarray) -> bool:
    return bool((outputs >= 0).all() and np.allclose(outputs.sum(axis=1), 1, atol=1e-3))


def check_climate_network(build: Callable[[int], Any]) -> None:
    require(not isinstance(build, keras.Model), "give check the function, without calling it.")
    model = build(5)
    attempted(model, hint="build the model, compile it, and end with `return model`.")
    require(isinstance(model, keras.Model), "return the model itself.")
    require(
        model.built and model.input_shape == (None, 32, 32, 3),
        "begin with keras.Input((32, 32, 3)), the shape of one tile.",
    )
    _require_three_convolutions(model)
    tiles = _noise(20, 32, 32, 3)
    outputs = np.asarray(model(tiles))
    require(
        outputs.ndim == 2,
        "the model gives maps, and should give one row of logits for each tile. Put"
        " GlobalAveragePooling2D() after the convolutions.",
    )
    require(
        outputs.shape[1] == 5,
        f"build_model(5) gives {outputs.shape[1]} outputs. End with Dense(class_count).",
    )
    require(
        _activation(model.layers[-1]) in ("linear", "softmax"),
        "logits can have any size or sign, so give the last layer no activation.",
    )
    require(model.compiled, "the model must be compiled before it is returned.")
    labels = np.arange(20) % 5
    _require_matching_loss(model, labels, outputs)
    scores = model.test_on_batch(tiles, labels, return_dict=True)
    require("accuracy" in scores, 'give compile() the argument metrics=["accuracy"].')


def _activation(layer: Any) -> str:
    return layer.activation.__name__ if hasattr(layer, "activation") else "linear"


def _require_three_convolutions(model: Any) -> None:
    convolutions = [layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D)]
    filters = [layer.filters for layer in convolutions]
    require(
        filters == [16, 32, 64],
        f"use three Conv2D layers, with 16, 32 and 64 filters. Yours have {filters}.",
    )
    own_layers = (keras.layers.ReLU, keras.layers.Activation)
    activations = sum(isinstance(layer, own_layers) for layer in model.layers)
    activations += sum(_activation(layer) != "linear" for layer in convolutions)
    require(activations >= 3, 'give each convolution activation="relu".')
    values = _noise(2, 32, 32, 3)
    for layer in model.layers[: model.layers.index(convolutions[0])]:
        if not isinstance(layer, keras.layers.InputLayer):
            values = layer(values)
    require(
        np.abs(values).max() < 10,
        "the first convolution gets pixels from 0 to 255. Put a Rescaling layer before it.",
    )


def check_match_the_loss(build: Callable[[], Any]) -> None:
    require(not isinstance(build, keras.Model), "give check the function, without calling it.")
    model = build()
    attempted(model, hint="end the function with `return net`.")
    require(model.compiled, "the model must be compiled before it is returned.")
    images, labels = _noise(20, 28, 28, 1), np.arange(20) % 10
    outputs = np.asarray(model(images))
    require(outputs.shape == (20, 10), "keep ten outputs, one for each class.")
    _require_matching_loss(model, labels, outputs, are_logits=bool((outputs < 0).any()))


def _require_matching_loss(
    model: Any, labels: np.ndarray, outputs: np.ndarray, are_logits: bool = True
) -> None:
    require(model.loss is not None, "give compile() a loss.")
    loss = keras.losses.get(model.loss[0] if isinstance(model.loss, list | tuple) else model.loss)
    name = getattr(loss, "name", None) or loss.__name__
    require(
        name not in ("categorical_crossentropy", "binary_crossentropy", "mean_squared_error"),
        "the labels are class numbers, so the loss must be the sparse cross-entropy.",
    )
    is_softmax = _are_probabilities(outputs)
    require(
        is_softmax or are_logits,
        "these outputs are never negative and do not add up to 1, so they are neither logits nor"
        " probabilities. Give the last layer softmax or no activation.",
    )
    log_probabilities = (
        np.log(outputs) if is_softmax else np.asarray(keras.ops.log_softmax(outputs))
    )
    expected = -log_probabilities[np.arange(len(labels)), labels].mean()
    # A plain array has lost the hidden logits with which Keras rescues a second softmax.
    measured = np.mean(loss(labels, outputs))
    require(
        np.isclose(measured, expected, rtol=1e-3),
        "the model ends in softmax, but the loss is told to expect logits. Keep one of the two."
        if is_softmax
        else "the last layer gives logits, but the loss does not treat them as logits."
        " Use SparseCategoricalCrossentropy(from_logits=True).",
    )


def check_two_inputs(build: Callable[[], Any]) -> None:
    try:
        model = build()
    except (TypeError, ValueError) as error:
        for words, hint in _WIRING_HINTS.items():
            if words in str(error):
                raise NotYet(hint) from error
        raise
    attempted(model)
    require(isinstance(model, keras.Model), "return keras.Model(inputs=..., outputs=...).")
    require(
        [tuple(tensor.shape[1:]) for tensor in model.inputs] == [(28, 28, 1), (3,)],
        "the model needs both inputs, in a list: first the photo, then the measurements.",
    )
    photos, measurements = _noise(4, 28, 28, 1), _noise(4, 3) / 255
    outputs = np.asarray(model([photos, measurements]))
    require(outputs.shape == (4, 10), "end with a Dense layer of ten units, one for each class.")
    require(
        not np.allclose(outputs, model([photos, measurements + 1])),
        "changing the measurements changes nothing. Does the last layer get the joined tensor?",
    )
    require(
        not np.allclose(outputs, model([255 - photos, measurements])),
        "changing the photo changes nothing. Does the last layer get the joined tensor?",
    )
    require(not _are_probabilities(outputs), "these are probabilities. Leave out the softmax.")
    extremes = np.asarray(model([_noise(64, 28, 28, 1), _noise(64, 3) - 128]))
    require(
        (extremes < 0).any(),
        "these outputs are never negative, but logits can be. Give the last layer no activation.",
    )
    _require_the_stated_layers(model, photos, measurements)


def _require_the_stated_layers(model: Any, photos: np.ndarray, measurements: np.ndarray) -> None:
    """Work the model out by hand from its weights, so that any spelling of it passes."""
    kernels = [np.asarray(weight) for weight in model.weights if len(weight.shape) == 2]
    require(len(kernels) > 1, "no hidden layer is used. Is it that layer's output that you join?")
    require(
        len(kernels) == 2,
        f"this has {len(kernels)} Dense layers. Use one for the photo and one for the logits, and"
        " join the measurements as they are, with Concatenate.",
    )
    hidden, last = kernels
    require(len(hidden) == 784, "the hidden layer should get `flat` alone. Join after it.")
    require(hidden.shape[1] == 32, f"the hidden layer has {hidden.shape[1]} units. Give it 32.")
    require(len(last) == 35, "join the hidden layer's 32 values and the 3 measurements, no more.")
    for weight in model.weights:
        if weight.name == "bias":
            weight.assign(np.zeros(weight.shape))
    sums = photos.reshape(-1, 784) / 255 @ hidden
    outputs = np.asarray(model([photos, measurements]))

    def joins(features: np.ndarray) -> bool:
        orders = ([features, measurements], [measurements, features])
        return any(np.allclose(outputs, np.hstack(both) @ last, atol=0.01) for both in orders)

    require(not joins(sums), 'the model is linear. Give the hidden layer activation="relu".')
    require(
        joins(np.maximum(sums, 0)),
        'the sizes are right. Now give the hidden layer activation="relu", and the last one none.',
    )


def check_class_recall(recall: Callable[[np.ndarray], Any]) -> None:
    matrix = np.array([[8, 1, 1], [10, 25, 5], [0, 4, 1]])
    answer = recall(matrix)
    attempted(answer)
    require(
        np.shape(answer) == (3,),
        "return an array or list with one number for each class: three for a 3 x 3 matrix.",
    )
    found = matrix.diagonal()
    require(
        not np.allclose(answer, found / matrix.sum(axis=0)),
        "you divided by the column totals, which gives another score, precision. A true class is"
        " a row, so divide by the total of each row.",
    )
    expected = found / matrix.sum(axis=1)
    require(
        not np.allclose(answer, 100 * expected, atol=0.6),
        "those are percentages. Return fractions from 0 to 1.",
    )
    require(
        np.allclose(answer, expected, atol=0.006),  # rounding to two places is fine
        "divide each class's correct predictions (the diagonal) by the total of its own row.",
    )
