"""Reading checkpoints of formats 1 and 2, which do not describe their experiment in full.

Format 1 holds the program's settings. Format 2 adds a "recipe": the optimizer's options, the batch
size and a sample of the training data. Neither says what the model or the loss was.
"""

import copy
import zlib
from contextlib import suppress
from typing import Any

import numpy as np

LOSS_SCALE_VARIABLES = 4


def upgrade_record(stored: dict[str, Any]) -> dict[str, Any]:
    """Rearrange a record into the fields of `checkpoints.Record`."""
    state = stored["state"]
    record = {"format": stored["format"], "settings": stored["settings"], "experiment": None}
    if stored["format"] == 2:
        for name in ("progress", "seconds", "replicas", "variables", "copies", "callbacks"):
            record[name] = state[name]
        record["first_format"] = state.get("first_format", 2)
        record["epochs"] = state["recipe"].pop("epochs")
        record["older"] = {"recipe": state["recipe"]}
        return record

    rows = [{"epoch": number, **row} for number, row in enumerate(state["history"], 1)]
    record["first_format"] = 1
    record["epochs"] = stored["settings"]["epochs"]
    record["progress"] = {
        "epoch": len(rows),
        "step": state.get("step", 0),
        "stopped": state.get("finished", False) and len(rows) < record["epochs"],
        "history": rows,
    }
    record["replicas"] = 1 if state.get("metrics") else 0  # Only resumable.py saved its metrics.
    record["older"] = state
    return record


def upgrade_arrays(
    record: Any, arrays: list[np.ndarray], model: Any, variables: Any
) -> tuple[Any, list[np.ndarray]]:
    """Put the arrays in today's order. Return a record that says which is which, and the arrays."""
    record = copy.copy(record)
    if record.format == 1:
        return record, _format1_arrays(arrays, record, model, variables)

    # In format 2, precision="auto" could choose float16, whose optimizer has more variables.
    if record.variables == len(variables.all) + LOSS_SCALE_VARIABLES and not record.copies:
        start, end = len(model.variables), len(model.variables) + LOSS_SCALE_VARIABLES
        wanted = arrays[:start] + arrays[end : record.variables]
        unwanted = arrays[start:end]
        # The unwanted ones stay behind the variables, so that the later arrays keep their numbers.
        arrays = wanted + unwanted + arrays[record.variables :]
        record.variables = len(wanted)
    return record, arrays


def recipe(model: Any, training: Any, seed: int, options: dict[str, Any]) -> dict[str, Any]:
    """Return what format 2 would have stored about this fit."""
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    found: dict[str, Any] = {}
    with suppress(NotImplementedError, AttributeError):  # A schedule may have no get_config.
        found = optimizer.get_config()
    if isinstance(found.get("learning_rate"), dict):
        found["schedule"] = found.pop("learning_rate").get("config")
    found |= options | {"name": None, "optimizer": type(optimizer).__name__, "seed": seed}
    if training.arrays is not None:
        found |= {"data": _samples(training.arrays), "batch_size": training.size}
    return found


def _samples(nested: Any) -> list[str]:
    """Format 2's fingerprint of each array, from up to 256 of its rows."""
    import tensorflow as tf

    from .rows import Mapped, Rows

    samples = []
    for array in tf.nest.flatten(nested):
        rows = np.linspace(0, array.shape[0] - 1, min(array.shape[0], 256)).astype(np.int64)
        sample = tf.gather(array, rows) if tf.is_tensor(array) else array[rows]
        is_mapped = isinstance(array, Rows) and isinstance(array.source, Mapped)
        if is_mapped and array.dtype.kind == "f" and array.source.array.filename:
            sample = sample.astype("float32")  # Format 2 read a .npy file as it was trained on.
        values = np.asarray(getattr(sample, "flat_values", sample)).ravel()
        if values.dtype.kind in "OSU":
            mark = str(zlib.crc32(str(values.tolist()).encode()))
        else:
            weights = np.sin(np.arange(values.size)) + 1
            mark = f"{np.nansum(np.abs(values * weights)):.6g}"
        samples.append(f"{tuple(array.shape)} #{mark}")
    return samples


def _format1_arrays(
    arrays: list[np.ndarray], record: Any, model: Any, variables: Any
) -> list[np.ndarray]:
    """Format 1 holds the model's variables, the optimizer's, and perhaps the best weights."""
    count = len(model.variables) + len(model.optimizer.variables)
    best_weights = arrays[count:]
    current, _ = variables.read()
    values = arrays[:count] + current[count:]
    if record.older.get("metrics"):
        totals = [np.asarray(total, "float32") for total in record.older["metrics"]]
        values[variables.first_metric :] = totals
    record.variables = len(values)

    # These are written as callbacks.py encodes attributes.
    rows = record.progress.history
    names = [name for name in rows[0] if name != "epoch"] if rows else []
    curves = [[name, {"list": [[row[name] for row in rows]]}] for name in names]
    history = {"epoch": {"list": [list(range(len(rows)))]}, "history": {"dict": curves}}
    record.callbacks = [("History", history)]
    if record.older.get("counters"):
        plateau, early = record.older["counters"]
        places = [{"array": len(values) + number} for number in range(len(best_weights))]
        record.callbacks.append(("ReduceLROnPlateau", plateau))
        record.callbacks.append(("EarlyStopping", early | {"best_weights": {"list": [places]}}))
    return values + best_weights
