"""Reading the curves of a run that may still be training, from its history.csv."""

import csv
import math
from contextlib import suppress
from pathlib import Path

# If this variable is set, `run.fit` writes history.csv after each epoch, and not only as it saves.
EVERY_EPOCH = "SLURMFIT_HISTORY_EVERY_EPOCH"


def read(folder: Path) -> dict[str, list[float]]:
    """Return each metric's value in each epoch, over all of a run's fits. A gap is NaN."""
    later_fits = sorted(folder.glob("fit-[0-9]*"), key=lambda fit: (len(fit.name), fit.name))
    rows = [row for fit in [folder, *later_fits] for row in _rows(fit / "history.csv")]
    names = dict.fromkeys(name for row in rows for name in row if name not in (None, "epoch"))
    return {name: [_number(row.get(name)) for row in rows] for name in names}


def _rows(path: Path) -> list[dict[str, str]]:
    try:
        text = path.read_text(encoding="utf-8", errors="replace")
        whole_lines, _, _ = text.rpartition("\n")  # The program may be writing the last line now.
        rows = list(csv.DictReader(whole_lines.splitlines()))
    except (OSError, csv.Error):
        return []
    # A program that appends to the file repeats the epochs that it trains again after a kill.
    by_epoch = {row.get("epoch", place): row for place, row in enumerate(rows)}
    return list(by_epoch.values())


def _number(cell: str | None) -> float:
    with suppress(ValueError):
        return float(cell or "")
    return math.nan
