"""Writing CSV files in which a user's names stay text when a spreadsheet opens them."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from slurmfit import files

FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table, with four decimals for each fraction."""
    with files.replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([_cell(name) for name in header])
        for row in rows:
            writer.writerow([_cell(value) for value in row])


def path_cell(name: str) -> str:
    """Return a path that still opens, and that no spreadsheet takes for a formula or a date."""
    if name.startswith(("/", "./", "../")):
        return name
    # "[" is for the rows of an array, which are named like test[7].
    looks_like_a_path = name[0].isalpha() and any(mark in name for mark in "./[")
    return name if looks_like_a_path else f"./{name}"


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS):
        return f"'{value}"
    if isinstance(value, float | np.floating):
        return f"{value:.4f}"
    return value
