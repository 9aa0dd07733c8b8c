"""Read a sweep's table: one row for each run, and one column for each setting.

A table with a mistake in any row is refused whole, before anything trains.
"""

import difflib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

from .. import spreadsheet
from ..messages import Refused
from ..spreadsheet import Row, Sheet
from .cells import TRANSLATED_FALSE, TRANSLATED_TRUE, ambiguous, may_have_thousands, truth, value
from .footers import FOLDER_NAME, runs_in, setting_columns, settings_in

Settings = dict[str, Any]
RowCheck = Callable[[dict[str, str]], Settings]

MAX_BYTES = 1_000_000
MOST_PROBLEMS_SHOWN = 10


@dataclass
class Table:
    """The settings of each run by its name, and the line of the file that each came from."""

    sheet: Sheet
    runs: dict[str, Settings]
    line_numbers: dict[str, int]

    def value_of(self, cell: str) -> Any:
        """Return the number in one of this table's cells, or else its text."""
        # Spreadsheets choose another separator in countries where a half is written 0,5.
        return value(cell, decimal_commas=self.sheet.separator != ",")


def read(path: Path, options: Collection[str] = (), check: RowCheck | None = None) -> Table:
    """Read the table. Each setting is the text of its cell, unless `check` converts the row.

    If `options` are given, every column must be one of them. `check` raises ValueError for a row
    that makes no sense.
    """
    sheet = spreadsheet.read(path, ["name"], MAX_BYTES)
    _check_header(sheet, options)
    for row in sheet.rows:
        _check_for_swallowed_rows(sheet, row)

    table = Table(sheet, {}, {})
    problems = []
    lines_by_folder: dict[str, int] = {}
    for row in runs_in(sheet):
        try:
            name = _name(sheet, row)
            # Names that differ only in case are one folder on some file systems.
            first_line = lines_by_folder.setdefault(name.casefold(), row.line_number)
            if first_line != row.line_number:
                raise ValueError(f"the name {name!r} is already used on line {first_line}")
            cells = _checked_settings(sheet, row)
            table.runs[name] = check(cells) if check else cells
            table.line_numbers[name] = row.line_number
        except ValueError as error:
            problems.append((row.line_number, str(error)))
    if problems:
        raise refusal(path, problems)
    sheet.report_left_out()
    if not table.runs:
        raise Refused(f"{path} has no rows below its header.")
    _translate_true_and_false(table)
    return table


def refusal(path: Path, problems: list[tuple[int, str]]) -> Refused:
    """Return one message for several problems, each of which has its line's number."""
    lines = [f"Correct {path} and try again:"]
    lines += [f"  line {number}: {problem}" for number, problem in problems[:MOST_PROBLEMS_SHOWN]]
    if len(problems) > MOST_PROBLEMS_SHOWN:
        lines.append(f"  and {len(problems) - MOST_PROBLEMS_SHOWN} more")
    return Refused("\n".join(lines))


def _check_header(sheet: Sheet, options: Collection[str]) -> None:
    for column in setting_columns(sheet):
        if options and column not in options:
            nearest = difflib.get_close_matches(column, list(options), n=1)
            hint = f"Did you mean {nearest[0]}?" if nearest else "Remove it, or head it notes."
            problem = f"the program has no setting called {column!r}. {hint}"
            raise sheet.refusal(sheet.header, problem)
        if sheet.headings.count(column) > 1:
            problem = f"the header needs exactly one column called {column}."
            raise sheet.refusal(sheet.header, problem)


def _check_for_swallowed_rows(sheet: Sheet, row: Row) -> None:
    """A note may have several lines, but none with as many cells as a row."""
    separators_in_a_row = max(1, len(setting_columns(sheet)))
    for cell in row.cells:
        later_lines = cell.split("\n")[1:]
        if any(line.count(sheet.separator) >= separators_in_a_row for line in later_lines):
            raise sheet.open_quote(row)


def _name(sheet: Sheet, row: Row) -> str:
    name = normalize("NFKC", sheet.cell(row, "name"))
    if not name:
        raise ValueError("the row has no name. If it is not a run, begin the line with #")
    if spreadsheet.is_formula_error(name):
        raise ValueError(f"{name} is a spreadsheet's error")
    if not FOLDER_NAME.fullmatch(name) or name.casefold().startswith("summary."):
        raise ValueError(
            f"{name!r} cannot name a run's folder. Use up to 60 letters, digits, spaces and"
            " _ . = + -, beginning with a letter or digit (and not with 'summary.')"
        )
    return name


def _checked_settings(sheet: Sheet, row: Row) -> dict[str, str]:
    if stray := sheet.stray_cells(row):
        raise ValueError(f"{stray[0]!r} has no column heading. Is there a stray separator?")
    settings = settings_in(sheet, row)
    for cell in settings.values():
        if spreadsheet.is_formula_error(cell):
            raise ValueError(f"{cell} is a spreadsheet's error")
        # A program would accept 2.000 as two, though here it may well mean two thousand.
        if sheet.separator != "," and may_have_thousands(cell, "."):
            raise ambiguous(cell)
    return settings


def _translate_true_and_false(table: Table) -> None:
    """Put a column of WAHR and FALSCH into English. Many programs read any other word as false."""
    for column in setting_columns(table.sheet):
        rows = [row for row in table.runs.values() if column in row]
        if all(str(row[column]) in TRANSLATED_TRUE | TRANSLATED_FALSE for row in rows):
            for row in rows:
                row[column] = "TRUE" if truth(row[column]) else "FALSE"
