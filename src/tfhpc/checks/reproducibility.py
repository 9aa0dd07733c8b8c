"""Checks for the episode on reproducibility."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tfhpc.checks import NotYet, ToDo, attempted, require


def check_seed_everything(start_run: Callable[[int], Any]) -> None:
    runs = [start_run(seed) for seed in (1, 1, 2, 0, 0)]
    attempted(*runs)
    require(
        all(isinstance(r, tuple | list) and len(r) == 2 and hasattr(r[0], "weights") for r in runs),
        "return both the model and the order: return model, order.",
    )
    require(
        all(model.weights for model, _ in runs),
        "the model has no weights yet. Begin it with keras.Input, and give it a Dense layer.",
    )
    weights = [np.concatenate([w.ravel() for w in model.get_weights()]) for model, _ in runs]
    orders = [np.asarray(order) for _, order in runs]
    require(
        all(o.ndim == 1 and sorted(o) == list(range(100)) for o in orders),
        "order must be the numbers 0 to 99, shuffled, as from permutation(100).",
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


def check_repeatable_run(start_run: Callable[[int], Any]) -> None:
    # TensorFlow's public interface can switch determinism on, but cannot read it or switch it off.
    from tensorflow.python.framework import config

    was_enabled = config.is_op_determinism_enabled()
    config.disable_op_determinism()
    try:
        check_seed_everything(start_run)
        require(
            config.is_op_determinism_enabled(),
            "this repeats on a CPU, but a GPU would still add numbers in any order. Make "
            "TensorFlow's operations deterministic too.",
        )
    finally:
        if was_enabled:
            config.enable_op_determinism()
        else:
            config.disable_op_determinism()


def check_seed_spread(compare_rates: Callable[..., Any]) -> None:
    rates, seeds = [0.01, 0.2], [3, 7, 8, 20]
    calls = []

    def accuracy(seed: int, rate: float) -> float:
        return 0.5 + rate + seed * (0.01 + rate / 100)

    # The batch comes second, as in the episode, so that a rate that is not named goes astray.
    def train(seed: int, batch: int = 32, rate: float = 0.03) -> float:
        calls.append((seed, rate))
        return accuracy(seed, rate)

    summary = compare_rates(train, list(rates), list(seeds))
    attempted(summary, hint="return the dictionary.")
    require(
        sorted(calls) == sorted((seed, rate) for seed in seeds for rate in rates),
        "call train(seed=seed, rate=rate) once for each of the given rates and seeds.",
    )
    require(
        isinstance(summary, dict) and set(summary) == set(rates),
        "return a dictionary whose keys are the rates.",
    )
    for rate in rates:
        require(np.shape(summary[rate]) == (2,), "give each rate a pair: (mean, deviation).")
        mean, deviation = summary[rate]
        accuracies = [accuracy(seed, rate) for seed in seeds]
        require(
            np.isclose(mean, np.mean(accuracies), atol=1e-3),
            f"the first number for the rate {rate} is not the mean of its own accuracies. Does "
            "each rate start with an empty list?",
        )
        require(
            not np.isclose(deviation, np.std(accuracies), atol=1e-3),
            "NumPy's default underestimates the standard deviation of a few runs. Pass ddof=1.",
        )
        require(
            np.isclose(deviation, np.std(accuracies, ddof=1), atol=1e-3),
            f"the second number for the rate {rate} is not its accuracies' standard deviation.",
        )


def check_record_run(record_run: Callable[..., Any]) -> None:
    import keras
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as name:
        data_file = Path(name, "data.bin")
        data_file.write_bytes(bytes(range(256)))
        folder = Path(name, "run")
        record = _recorded(record_run, folder, {"seed": 3, "rate": 0.1}, data_file)
        wanted = {
            "val_accuracy": (0.75, "the accuracy that you are given"),
            "settings": ({"seed": 3, "rate": 0.1}, "the dictionary that you are given"),
            "data_sha256": (
                hashlib.sha256(data_file.read_bytes()).hexdigest(),
                "the hexdigest() of the file's contents, not of its name",
            ),
        }
        for key, (value, description) in wanted.items():
            require(record.get(key) == value, f'"{key}" should be {description}.')
        versions = {"tensorflow": tf.__version__, "keras": keras.__version__}
        require(
            isinstance(record.get("versions"), dict)
            and versions.items() <= record["versions"].items(),
            '"versions" should be a dictionary, with the __version__ of "tensorflow" and "keras".',
        )
        _require_record_is_kept(record_run, folder, data_file)
        empty_folder = Path(name, "another run")
        empty_folder.mkdir()
        _recorded(record_run, empty_folder, {"data": data_file}, data_file)


def _recorded(
    record_run: Callable[..., Any], folder: Path, settings: dict[str, Any], data_file: Path
) -> dict[str, Any]:
    """Have a run recorded in a folder that holds no result, and return the record."""
    try:
        record_run(folder, 0.75, settings, data_file)
    except (FileNotFoundError, FileExistsError):
        raise NotYet(
            "the folder may be missing, or may exist with no result in it. For both cases, use "
            "folder.mkdir(parents=True, exist_ok=True)."
        ) from None
    except TypeError as error:
        require(
            "Path is not JSON" not in str(error),
            "the settings hold a path, which JSON has no type for. Give json.dumps default=str.",
        )
        raise
    if not folder.exists():
        raise ToDo("make the folder, and write result.json in it.")
    require((folder / "result.json").exists(), "write the record to result.json, in the folder.")
    try:
        record = json.loads((folder / "result.json").read_bytes())
    except ValueError:
        record = None
    require(isinstance(record, dict), "write a dictionary to result.json, with json.dumps().")
    return record


def _require_record_is_kept(record_run: Callable[..., Any], folder: Path, data_file: Path) -> None:
    before = (folder / "result.json").read_bytes()
    refused = False
    try:
        record_run(folder, 0.5, {"seed": 4}, data_file)
    except FileExistsError:
        refused = True
    require(
        (folder / "result.json").read_bytes() == before,
        "a second run in the same folder replaced the first one's record. Test whether result.json "
        "exists before you write it.",
    )
    require(refused, "the second run was not recorded, and nobody was told. Raise FileExistsError.")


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
