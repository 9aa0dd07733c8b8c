"""Rank settings by their mean over folds or seeds, so that the easiest fold cannot win."""

import csv
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from .. import files, messages
from ..messages import Refused
from ..spreadsheet import as_text, key
from ..text import printable
from .scores import is_number
from .table import Settings

FILE = "summary.means.csv"  # No row's name may begin with "summary."
MOST_SHOWN = 20

Cells = tuple[tuple[str, str], ...]  # some of a row's columns, each with its value
Scores = dict[str, Any]


@dataclass(frozen=True)
class Setting:
    """Rows that differ only in their fold or seed, with the scores of each in a fixed order."""

    cells: Cells
    runs: list[Scores]

    def values(self, metric: str) -> list[Any]:
        return [run.get(metric) for run in self.runs]

    def statistics(self, metric: str) -> list[float]:
        values = self.values(metric)
        return [fmean(values), stdev(values), min(values), max(values)]


def columns_to_average(rows: dict[str, Settings], asked: list[str]) -> list[str]:
    """Return the columns that were asked for, with `fold` if the rows have different folds."""
    columns = [key(column) for column in asked]
    if len({row.get("fold") for row in rows.values()}) > 1:
        columns.append("fold")
    return list(dict.fromkeys(columns))


class Repeats:
    """A table's rows, arranged by their setting and then by their fold or seed."""

    def __init__(self, rows: dict[str, Settings], over: list[str]) -> None:
        self.over = " and ".join(over)
        self.names: dict[Cells, dict[Cells, str]] = {}
        order = list(dict.fromkeys(column for row in rows.values() for column in row))
        for name, row in rows.items():
            for column in over:
                if column not in row:
                    raise Refused(f"To average over {column}, each row needs one. {name} has none.")
            setting = tuple((c, row[c]) for c in order if c in row and c not in over)
            repeat = tuple((column, row[column]) for column in over)
            first = self.names.setdefault(setting, {}).setdefault(repeat, name)
            if first != name:
                raise Refused(
                    f"{first} and {name} are one run, which would count twice. Remove one."
                )

        every_repeat = (repeat for names in self.names.values() for repeat in names)
        self.repeats = list(dict.fromkeys(every_repeat))
        if len(self.repeats) < 2:
            raise Refused(f"Every row has the same {self.over}, so there is nothing to average.")

    def rank(self, finished: dict[str, Scores], metric: str, lowest: bool) -> list[Setting]:
        """Return the settings that have every repeat, from the best down. Name the others."""
        complete = []
        for cells, names in self.names.items():
            lacking = [repeat for repeat in self.repeats if names.get(repeat) not in finished]
            if lacking:
                shown = "; ".join(_in_words(repeat) for repeat in lacking[:MOST_SHOWN])
                print(f"Not ranked: {_in_words(cells)}, which has no result for {shown}.")
            else:
                runs = [finished[names[repeat]] for repeat in self.repeats]
                complete.append(Setting(cells, runs))
        return sorted(complete, key=lambda one: fmean(one.values(metric)), reverse=not lowest)

    def show(self, ranked: list[Setting], metric: str, lowest: bool) -> None:
        if not ranked:
            return
        print(f"{metric} over {self.over}, from {len(self.repeats)} runs of each setting:")
        lines = []
        for setting in ranked[:MOST_SHOWN]:
            numbers = [f"{number:#.4g}" for number in setting.statistics(metric)]
            lines.append([_in_words(setting.cells), *numbers])
        print(messages.table(["setting", "mean", "standard deviation", "lowest", "highest"], lines))

        winner = ranked[0]
        if len(ranked) > 1:
            best_end = "lowest" if lowest else "highest"
            pairs = zip(winner.values(metric), ranked[1].values(metric), strict=True)
            wins = sum(first < second if lowest else first > second for first, second in pairs)
            print(f"Best, by the {best_end} mean {metric}: {_in_words(winner.cells)}.")
            print(f"On the same {self.over}, it beat the next {wins} times of {len(self.repeats)}.")
        # Only the winner's test scores are shown, because choosing among them would spoil them.
        for name in winner.runs[0]:
            if name.startswith("test_") and all(map(is_number, winner.values(name))):
                mean, spread, _, _ = winner.statistics(name)
                print(f"Its mean {name}: {mean:#.4g} (standard deviation {spread:#.4g})")


def write(path: Path, rankings: list[list[Setting]], metric: str) -> None:
    """Write a line for each ranked setting. Each version of the program has its own ranking."""
    settings = [setting for ranked in rankings for setting in ranked]
    columns = list(dict.fromkeys(column for setting in settings for column, _ in setting.cells))
    measures = [f"{metric}_{measure}" for measure in ("mean", "sd", "lowest", "highest")]
    with files.replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        summary = csv.writer(file, lineterminator="\n")
        summary.writerow(map(as_text, [*columns, *measures, "runs", "ranking"]))
        for number, ranked in enumerate(rankings, start=1):
            for setting in ranked:
                cells = [as_text(dict(setting.cells).get(column)) for column in columns]
                summary.writerow([*cells, *setting.statistics(metric), len(setting.runs), number])


def has_repeats(rows: dict[str, Settings], column: str) -> bool:
    """Whether some rows differ only in this column."""
    values: dict[frozenset[Any], set[Any]] = {}
    for row in rows.values():
        others = frozenset(item for item in row.items() if item[0] != column)
        values.setdefault(others, set()).add(row.get(column))
    return any(len(found) > 1 for found in values.values())


def _in_words(cells: Cells) -> str:
    return printable(", ".join(f"{column} {value}" for column, value in cells)) or "the defaults"
