"""Checks for the profiling episode."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfhpc.checks import attempted, require
from tfhpc.checks.pipelines import require_new_batches, two_epochs


def check_fix_the_input(better_pipeline: Callable[..., Any]) -> None:
    count, calls = 192, []

    def prepare(image: np.ndarray) -> np.ndarray:
        calls.append(np.asarray(image))
        return 255 - np.asarray(image)

    labels = np.arange(count)
    images = np.broadcast_to(labels[:, None, None, None], (count, 28, 28, 1)).astype(np.uint8)
    result = better_pipeline(images, labels, prepare)
    for given in calls:
        require(given.ndim <= 3, "prepare takes one image at a time. Loop over the images.")
        require(np.ptp(given) == 0, "use your function's arguments, not the notebook's arrays.")
    epochs = two_epochs(result, count, 64)
    for batch, rows in epochs[0] + epochs[1]:
        require(
            batch.shape[1:] == (28, 28, 1) and np.array_equal(batch[:, 0, 0, 0], 255 - rows),
            "the batches must hold the prepared images, each with its own label.",
        )
    require(
        len(calls) <= count,
        f"two epochs of {count} images called prepare {len(calls)} times. Prepare them all first,"
        " and make the dataset from the result.",
    )
    first, second = ({frozenset(rows) for _, rows in batches} for batches in epochs)
    require(
        first != second or all(max(rows) - min(rows) < len(rows) for rows in first),
        "the batches are mixed, but every epoch repeats them. Shuffle single images, after any"
        " cache() and before batch(). unbatch() turns batches back into single images.",
    )
    require_new_batches(epochs)


def check_rate_schedule(schedule: Callable[..., Any]) -> None:
    for peak, epochs, steps_per_epoch in [(0.01, 20, 100), (0.5, 15, 80)]:
        rate = schedule(peak, epochs, steps_per_epoch)
        attempted(rate, hint="return the schedule from your function.")
        require(callable(rate), "return a schedule, such as CosineDecay, and not one number.")
        steps = epochs * steps_per_epoch
        start, top, middle, end = (float(rate(int(at * steps))) / peak for at in (0, 0.1, 0.55, 1))
        require(
            middle > 0.01,
            "the rate is zero halfway through. A schedule counts steps: how many are in the run?",
        )
        require(start < 0.05, "the rate should start near zero.")
        require(abs(top - 1) < 0.05, "a tenth of the way through, the rate should be at its peak.")
        require(
            float(rate(int(0.075 * steps))) / peak < 0.95,
            "the rate peaks too early. The warm-up should take a tenth of all the steps.",
        )
        require(end < 0.005, "the rate has not reached zero at the end. Decay follows the warm-up.")
