"""Checks for the episode on choosing a framework."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from tfhpc.checks import NotYet, attempted, require


def check_translate_model(build_model: Callable[[], Any]) -> None:
    import tensorflow as tf

    with tf.device("CPU:0"):  # A GPU rounds more coarsely.
        model = build_model()
        attempted(model, hint="build the model, and return it.")
        require(isinstance(model, keras.Model), "return a model, such as keras.Sequential([...]).")
        require(
            model.built and model.input_shape == (None, 32, 32, 3),
            "begin with keras.Input((32, 32, 3)). Keras puts the channels last.",
        )
        shapes = [tuple(weight.shape) for weight in model.weights]
        _require_same_layers(shapes)
        random = np.random.default_rng(0)
        weights = [random.normal(size=shape) for shape in shapes]
        images = random.uniform(0, 255, size=(2, 32, 32, 3)).astype("float32")
        model.set_weights(weights)
        outputs = np.array(model(images, training=False))

    def is_like(expected: np.ndarray) -> bool:
        return outputs.shape == expected.shape and np.allclose(outputs, expected, 1e-3, 1e-3)

    require(
        not np.allclose(outputs.sum(axis=-1), 1),
        "your model ends with softmax, but the PyTorch model returns logits.",
    )
    require(
        not is_like(_climate_net(images, weights)),
        "the pixels are never divided by 255. Add a Rescaling layer.",
    )
    require(
        is_like(_climate_net(images / 255, weights)),
        "with the same weights, your model gives other outputs. It needs Rescaling(1 / 255), a"
        " convolution with strides=2, relu and no padding, the mean of each channel, and a Dense"
        " layer with no activation.",
    )


def _require_same_layers(shapes: list[tuple[int, ...]]) -> None:
    require(
        len(shapes) == 4, "use one Conv2D layer and one Dense layer, as the PyTorch model does."
    )
    require(
        shapes[0] == (5, 5, 3, 16),
        "in Conv2d(3, 16, 5), the 3 is the size of the input, which Keras works out. The layer has"
        " 16 filters of 5 by 5 pixels.",
    )
    require(
        shapes[2] == (16, 9),
        "Linear(16, 9) turns 16 numbers into 9. Use GlobalAveragePooling2D, and then Dense(9).",
    )


def _climate_net(images: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    """Calculate the logits of the exercise's PyTorch model, in NumPy."""
    filters, filter_biases, dense, dense_biases = weights
    windows = np.lib.stride_tricks.sliding_window_view(images, (5, 5), axis=(1, 2))
    convolved = np.einsum("nyxirc,rcio->nyxo", windows[:, ::2, ::2], filters) + filter_biases
    means = np.maximum(convolved, 0).mean(axis=(1, 2))
    return means @ dense + dense_biases


def check_port_weights(to_torch: Callable[[np.ndarray], Any]) -> None:
    dense, conv = np.arange(12).reshape(4, 3), np.arange(72).reshape(3, 3, 2, 4)
    for kind, kernel, expected in [
        ("dense", dense, dense.T),
        ("convolution", conv, np.einsum("rcio->oirc", conv)),
    ]:
        try:
            answer = to_torch(kernel.copy())
        except AttributeError as error:
            if error.name == "permute":
                raise NotYet("permute is PyTorch's name. A NumPy array has transpose.") from None
            raise
        attempted(answer)
        require(
            np.shape(answer) == expected.shape,
            f"a {kind} kernel of shape {kernel.shape} should become {expected.shape}, and yours"
            f" is {np.shape(answer)}. Give transpose the old axes' numbers, in their new order.",
        )
        require(
            not np.array_equal(answer, kernel.reshape(expected.shape)),
            "reshape keeps the numbers in their old order. Move the axes with transpose.",
        )
        require(
            np.array_equal(answer, expected),
            f"the {kind} kernel has the right shape, but its numbers are in the wrong places."
            " Are rows and columns swapped?",
        )


def check_any_backend(loss: Callable[[Any, Any], Any]) -> None:
    try:
        placeholder = loss(keras.Input((2,)), keras.Input((2,)))
    except AttributeError as error:
        raise NotYet(
            f"{error}. Use the functions in keras.ops, which have NumPy's names: keras.ops.mean(x)."
        ) from None
    except (ValueError, TypeError, NotImplementedError) as error:
        if "KerasTensor" not in str(error):  # an ordinary slip, such as a misspelt argument
            raise
        raise NotYet(
            "this would not run on every backend. Is a tf or np call left in it?"
            " Take each function from keras.ops."
        ) from None
    attempted(placeholder)
    y_true = keras.ops.convert_to_tensor([[0.0, 0.0], [1.0, 1.0], [2.0, 0.0]])
    y_pred = keras.ops.convert_to_tensor([[1.0, 7.0], [3.0, -1.0], [2.0, 0.0]])
    values = keras.ops.convert_to_numpy(loss(y_true, y_pred))
    require(values.shape == (3,), "return one value for each example: keep axis=-1.")
    require(
        np.allclose(values, [5, 2, 0], atol=1e-3),
        "it is portable, but its values have changed. Square, take the mean, then the root.",
    )
