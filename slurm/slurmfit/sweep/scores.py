"""The numbers in a result.json, whichever program wrote it."""

import math
from typing import Any


def scores(result: dict[str, Any]) -> dict[str, Any]:
    """Return the result, with the last value of each curve that it does not state itself."""
    history = curves(result.get("history"))
    last_values = {name: values[-1] for name, values in history.items() if values}
    return last_values | result | {"history": history}


def curves(history: Any) -> dict[str, list[Any]]:
    """Return the values of each metric in order of epoch.

    A history may be Keras's dictionary of lists, a list with a dictionary for each epoch, or a
    dictionary or list of several histories, one for each stage of the training.
    """
    found: dict[str, list[Any]] = {}
    _add_values(found, history, metric=None)
    return found


def is_number(value: Any) -> bool:
    """Whether a value can be ranked. NaN, infinity, true and false cannot."""
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _add_values(found: dict[str, list[Any]], part: Any, metric: str | None) -> None:
    """Each value belongs to the metric that is named by the nearest key above it."""
    if isinstance(part, dict):
        for name, inner in part.items():
            _add_values(found, inner, name)
    elif isinstance(part, list):
        for inner in part:
            _add_values(found, inner, metric)
    elif metric is not None:
        found.setdefault(metric, []).append(part)
