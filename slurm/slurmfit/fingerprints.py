"""Short summaries of data, which change if one label does.

The same program gives slightly different floats on another processor, and a requeued job may land
on one. So floats are compared by sums, which allow for rounding, and all else by checksums.
"""

import math
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

ARRAY = "#array"  # The keys under which the two kinds of fingerprint are stored.
BATCHES = "#batches"
SUMS = 256  # With more sums, each covers fewer values, and shows a smaller change in one.
ROUNDING = 2e-6  # This is about 16 times the rounding error of a float32.

Fingerprint = dict[str, Any]


def of_array(
    pieces: Iterable[np.ndarray], shape: list[Any], sums: int = SUMS, rounding: float = ROUNDING
) -> Fingerprint:
    """Summarise an array, which is given in pieces so that it need not fit in memory."""
    checksum = 0
    totals = np.zeros(sums)
    squares = np.zeros(sums)
    chance = np.random.RandomState(0)  # This older generator is the same in every NumPy.
    for piece in pieces:
        if not _is_float(piece):
            checksum = zlib.crc32(_as_bytes(piece), checksum)
            continue
        values = piece.astype(np.float64).ravel()
        missing = ~np.isfinite(values)
        checksum = zlib.crc32(np.flatnonzero(missing).tobytes(), checksum)
        values[missing] = 0
        table = np.pad(values, (0, -len(values) % sums)).reshape(-1, sums)
        # Each value counts with a weight of its own, so that two changes do not cancel out.
        weights = chance.uniform(1, 2, len(table)) * chance.choice([-1, 1], len(table))
        totals += np.einsum("r,rs->s", weights, table)
        squares += np.einsum("rs,rs->s", table, table)

    used = np.flatnonzero(squares)
    end = used[-1] + 1 if len(used) else 0
    margins = [float(f"{margin:.2g}") for margin in rounding * np.sqrt(squares[:end])]
    summary = {"checksum": checksum, "totals": totals[:end].tolist(), "margins": margins}
    return {ARRAY: {"shape": shape, **summary}}


class RowSums:
    """A summary of some rows that does not depend on their order, since pipelines shuffle."""

    def __init__(self) -> None:
        self.checksum = 0
        self.total = 0.0  # Of the floats, and of their sizes.
        self.size = 0.0

    def add(self, columns: list[np.ndarray]) -> None:
        """Add a batch. Each column, such as the images or the labels, has a row per example."""
        rows = [0] * max(map(len, columns), default=0)
        for column in columns:
            for number in range(len(column)):
                rows[number] = zlib.crc32(_as_bytes(column[number : number + 1]), rows[number])
            if _is_float(column):
                values = np.nan_to_num(column.astype(np.float64), posinf=0, neginf=0)
                self.total += float(values.sum())
                self.size += float(np.abs(values).sum())
        # Without the square, two rows could swap their labels and leave the sum as it was.
        self.checksum += sum(row**2 for row in rows)

    def summary(self) -> dict[str, Any]:
        """Return the sums so far."""
        return {"checksum": self.checksum % 2**63, "total": self.total, "size": self.size}


def explain(before: dict[str, Any], now: dict[str, Any]) -> str:
    """Say how the data behind two fingerprints differs, or return "" if it does not."""
    if before["shape"] != now["shape"]:
        return f"the shape was {before['shape']} and is now {now['shape']}"
    if "readings" in before:
        return _explain_batches(before, now)
    if before["checksum"] == now["checksum"] and len(before["totals"]) == len(now["totals"]):
        gaps = np.abs(np.subtract(before["totals"], now["totals"]))
        # A value near zero is often a difference, and carries the rounding of larger values.
        typical = np.median(before["margins"]) if before["margins"] else 0
        if (gaps <= np.maximum(before["margins"], typical)).all():
            return ""
    return "the values have changed"


def _explain_batches(before: dict[str, Any], now: dict[str, Any]) -> str:
    """Compare the two readings as far as both of them got."""
    same_processor = before["processor"] == now["processor"]
    for stage in reversed(before["readings"]):
        old, new = before["readings"][stage], now["readings"].get(stage, {})
        if "rows" in old and "rows" in new and old["rows"] != new["rows"]:
            return f"there were {old['rows']} rows, and there are now {new['rows']}"
        for part in ("labels", "examples"):
            if part in old and part in new and not _same(old[part], new[part], same_processor):
                return f"the {part} have changed"
    return ""


def _same(old: dict[str, Any], new: dict[str, Any], same_processor: bool) -> bool:
    if same_processor or not old["size"]:
        return old["checksum"] == new["checksum"]
    margin = old["size"] * ROUNDING / 10  # Over many values, most of the rounding cancels out.
    return all(math.isclose(old[key], new[key], abs_tol=margin) for key in ("total", "size"))


def _is_float(array: np.ndarray) -> bool:
    return "float" in array.dtype.name


def _as_bytes(array: np.ndarray) -> bytes:
    if array.dtype.kind in "OSU":  # The bytes of an array of objects are only their addresses.
        return repr(array.tolist()).encode()
    return array.tobytes()
