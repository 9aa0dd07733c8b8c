"""Checks for the episode on reproducibility."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfhpc.checks import NotYet, attempted, require


def check_seed_everything(start_run: Callable[[int], Any]) -> None:
    runs = [start_run(seed) for seed in (1, 1, 2, 0, 0)]
    attempted(*runs)
    require(
        all(isinstance(r, tuple | list) and len(r) == 2 and hasattr(r[0], "weights") for r in runs),
        "return both the model and the order, as the starter does: return model, order.",
    )
    weights = [np.concatenate([w.ravel() for w in model.get_weights()]) for model, _ in runs]
    orders = [np.asarray(order) for _, order in runs]
    require(
        all(o.ndim == 1 and sorted(o) == list(range(100)) for o in orders),
        "order must still be the numbers 0 to 99, shuffled, as from permutation(100).",
    )
    for first, second in ((0, 1), (3, 4)):
        require(
            np.array_equal(weights[first], weights[second]),
            "one seed gave two different sets of initial weights. Seed Keras's layers as "
            "train() does, before you build the model.",
        )
        require(
            np.array_equal(orders[first], orders[second]),
            "the weights repeat, but the order does not. default_rng() ignores every global seed, "
            "so pass it the seed.",
        )
    require(
        not np.array_equal(weights[0], weights[2]) and not np.array_equal(orders[0], orders[2]),
        "seeds 1 and 2 share their weights or their order. Use the seed argument for both.",
    )


def check_real_difference(standard_errors_apart: Callable[..., Any]) -> None:
    samples = [
        ([0.80, 0.82, 0.81, 0.85], [0.78, 0.79, 0.80, 0.77]),
        ([0.70, 0.74, 0.71], [0.75, 0.73, 0.78, 0.74, 0.76]),
    ]
    for a, b in samples:
        result = standard_errors_apart(np.array(a), np.array(b))
        attempted(result)
        require(np.ndim(result) == 0, "return one number. The gap is between the two means.")
        result = abs(float(result))
        gap = abs(np.mean(a) - np.mean(b))
        error = np.sqrt(np.var(a, ddof=1) / len(a) + np.var(b, ddof=1) / len(b))
        mistakes = {
            "this is the gap alone. Divide it by its standard error.": gap,
            "this is the standard error alone. Divide the gap between the means by it.": error,
            "the square root is missing from the standard error.": gap / error**2,
            "divide each variance by its own number of runs.": (
                gap / np.sqrt(np.var(a, ddof=1) + np.var(b, ddof=1))
            ),
            "nearly. NumPy's default underestimates the variance of a few runs: pass ddof=1.": (
                gap / np.sqrt(np.var(a) / len(a) + np.var(b) / len(b))
            ),
        }
        for hint, wrong in mistakes.items():
            require(not np.isclose(result, wrong, rtol=0.003), hint)
        right = gap / error
        require(
            abs(result - right) < 0.006,  # allows rounding to two decimals
            f"for {a} and {b} the answer is {right:.2f}, and yours is {result:.2f}.",
        )


def check_tpu_multiply(tpu_matmul: Callable[..., Any]) -> None:
    import tensorflow as tf

    def rounded(values: np.ndarray, dtype: Any = tf.bfloat16) -> np.ndarray:
        return values.astype(dtype.as_numpy_dtype).astype(np.float32)

    a, b = np.random.default_rng(0).normal(size=(2, 32, 32)).astype(np.float32)
    with tf.device("CPU:0"):
        result = tpu_matmul(a.copy(), b.copy())
    attempted(result)
    result = np.asarray(result).astype(np.float32)
    right = rounded(a) @ rounded(b)
    require(result.shape == right.shape, "return the matrix product, a @ b.")
    mistakes = {
        "this is the float32 product. Round the inputs to bfloat16 first.": a @ b,
        "* multiplies element by element. The matrix product is @.": rounded(a) * rounded(b),
        "the order matters in a matrix product: a comes first.": rounded(b) @ rounded(a),
    }
    for hint, wrong in mistakes.items():
        require(not np.allclose(result, wrong, atol=1e-4), hint)
    if np.allclose(result, rounded(a, tf.half) @ rounded(b, tf.half), atol=5e-3):
        # float16 and TF32 round alike, but only TF32 can hold a number as small as these.
        with tf.device("CPU:0"):
            used = "TF32" if np.any(tpu_matmul(a * 2.0**-40, b.copy())) else "float16"
        raise NotYet(f"that is {used}, and a TPU uses bfloat16.")
    require(
        not np.array_equal(result, rounded(result)),
        "the result was rounded to bfloat16. Only the inputs are: the sum stays in float32.",
    )
    require(
        np.allclose(result, right, atol=1e-4),
        "round both inputs to bfloat16, and nothing else. Then multiply them with @.",
    )
