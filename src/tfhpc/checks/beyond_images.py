"""Checks for the episode on tables, time series and text."""

import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from tfhpc.checks import NotYet, ToDo, attempted, require

_WINDOWS_AN_AIRPORT = 8683  # as in the episode's table, so that an answer may use its hours


def check_time_split(split: Callable) -> None:
    start = np.tile(np.arange(_WINDOWS_AN_AIRPORT), 3)
    attempted(answer := split(start.copy()), hint="return the two arrays.")
    require(len(answer) == 2, "return two arrays: one for training, and one for validation.")
    train, held = (start[np.asarray(rows)] for rows in answer)
    require(len(train) and len(held), f"one side has no windows. The hours end at {start.max()}.")
    require(
        train.max() < held.min(),
        "some training windows start after a validation window. Cut at an hour, not at a row.",
    )
    require(
        train.max() + 48 <= held.min(),
        "the last training windows reach into the validation's hours. Leave a gap of 48.",
    )
    require(
        0.15 < len(held) / len(start) < 0.25,
        f"that holds out {len(held) / len(start):.0%} of the windows, and not about a fifth.",
    )
    require(len(train) > 0.7 * len(start), "train on all the earlier windows, of every airport.")


def check_impute(impute: Callable) -> None:
    import pandas as pd

    training = pd.DataFrame(
        {"wind": [1, 2, np.nan, 3, 400], "pressure": [990, 1000, 1004, 1030, np.nan], "rain": 0.5}
    )
    rows = pd.DataFrame(
        {"wind": [7, np.nan, 9], "pressure": [np.nan, np.nan, 1020], "rain": 0.0}, index=[5, 6, 7]
    )
    given = rows.copy()
    attempted(result := impute(given, training.copy()), hint="return the new DataFrame.")
    require(isinstance(result, pd.DataFrame), "return a DataFrame, with its columns' names.")
    require(given.equals(rows), "that changes the caller's rows. Work on rows.copy().")
    require(len(result) == len(rows), "return one row for each of `rows`, and drop none.")
    for name in [*rows, *rows.add_suffix("_missing")]:
        require(name in result, f"the result has no column {name}. Every column needs both.")

    values = result[list(rows)].to_numpy(float)
    require(not np.isnan(values).any(), "some values are still missing. Use fillna().")
    require(
        not np.allclose(values, rows.fillna(training.mean())),
        "that is the mean, which one wrong reading can move a long way. Use the median.",
    )
    for others in (rows, pd.concat([training, rows])):
        require(
            not np.allclose(values, rows.fillna(others.median())),
            "that median comes partly or wholly from `rows`. Take it from training_rows alone.",
        )
    require(
        np.allclose(values, rows.fillna(training.median())),
        "fill each missing value with its own column's median, and keep the other values.",
    )
    was_missing = rows.isna().add_suffix("_missing")
    require(
        np.array_equal(result[list(was_missing)].to_numpy(float), was_missing),
        "the _missing columns should be 1 where `rows` had NaN. Call isna() before you fill them.",
    )


def check_read_hdf5(batches: Callable) -> None:
    import h5py
    import keras

    x = np.arange(70 * 30_000, dtype="float32").reshape(70, -1)
    y = np.arange(70, dtype="float32")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "check.h5"))
        with h5py.File(path, "w") as file:
            file["x"], file["y"] = x, y
        # Elsewhere, a new process cannot find a class that a notebook defined.
        reader = batches(path, 16, workers=2, use_multiprocessing=sys.platform == "linux")
        _require_light(reader, x.nbytes)
        require(reader.workers == 2, "pass the options on, with super().__init__(**options).")
        if type(reader).__getitem__ is keras.utils.PyDataset.__getitem__:
            raise ToDo("write __len__ and __getitem__.")
        count = len(reader)
        require(count == 5, f"70 rows make 5 batches of up to 16, and your reader has {count}.")
        require(len(batches(path, 10)) == 7, "70 rows make exactly 7 batches of 10.")
        labels = np.concatenate([reader[number][1] for number in range(count)])
        require(np.array_equal(labels, y), "the batches' y are not the file's, each row once.")
        _require_light(reader, x.nbytes)  # It may have opened or read something since it was made.
        require(
            _memory_for_one_batch(batches, path) < x.nbytes / 2,
            'to give one batch, the reader loads most of x. file["x"][:] reads the whole array: '
            'use len(file["x"]) to count the rows, and file["x"][first:last] to read some.',
        )
        same = keras.Sequential([keras.Input(x.shape[1:]), keras.layers.Identity()])
        same.compile(run_eagerly=True)
        delivered = same.predict(reader, verbose=0)  # through Keras's own workers
        require(np.array_equal(delivered, x), "the batches' x are not the file's, each row once.")


def _require_light(reader: Any, bytes_in_x: int) -> None:
    """Require that the reader can be sent to a worker, and that x does not go with it."""
    try:
        packed = cloudpickle.dumps(vars(reader))
    except TypeError:
        raise NotYet(
            "the reader keeps something open, so it cannot be sent to a worker. Keep the path, "
            "and open the file where you read it."
        ) from None
    require(len(packed) < bytes_in_x / 2, "the reader holds all of x in memory.")


def _memory_for_one_batch(batches: Callable, path: str) -> int:
    """Return the most bytes in use while a new reader counts its batches and reads a small one."""
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        reader = batches(path, 4)
        reader[len(reader) // 4]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        if not was_tracing:
            tracemalloc.stop()
    return peak - before
