"""Checks for the episode on choosing a framework."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from tfhpc.checks import NotYet, attempted, require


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
