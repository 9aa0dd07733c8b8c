"""Tell a table's runs from the other lines that people keep in it: comments, totals and prose."""

import math
import re
import statistics
from collections.abc import Callable
from typing import Any

from .. import spreadsheet
from ..spreadsheet import Row, Sheet
from .cells import value

Formula = Callable[[list[float]], float]

NOTE_HEADINGS = {"note", "notes", "comment", "comments", "remark", "remarks", "description", "#"}
FOLDER_NAME = re.compile(r"[^\W_][\w .=+-]{0,59}")
TOTAL = re.compile(
    r"(grand |sub-? ?)?totals?|totale|totaal|(gesamt)?(summe|ergebnis)|gesamt"
    r"|somme|suma|итого|合[計计]"
)
FORMULAS: dict[str, Formula] = {
    **dict.fromkeys(["total", "totals", "sum"], sum),
    **dict.fromkeys(["mean", "average", "avg", "mittelwert", "moyenne"], statistics.mean),
    **dict.fromkeys(["min", "minimum"], min),
    **dict.fromkeys(["max", "maximum"], max),
    **dict.fromkeys(["sd", "std", "stdev"], statistics.stdev),
    "median": statistics.median,
    "count": len,
}


def runs_in(sheet: Sheet) -> list[Row]:
    """Return the rows that are runs. The sheet lists the others as left out."""
    return _without_footers(sheet, _without_comments(sheet))


def setting_columns(sheet: Sheet) -> list[str]:
    return [heading for heading in sheet.headings if heading not in {"", "name", *NOTE_HEADINGS}]


def settings_in(sheet: Sheet, row: Row) -> dict[str, str]:
    """Return the row's cells that hold a setting, by their headings."""
    cells = dict(zip(sheet.headings, row.cells, strict=False))
    return {column: cells[column] for column in setting_columns(sheet) if cells.get(column)}


def _without_comments(sheet: Sheet) -> list[Row]:
    rows = []
    for row in sheet.rows:
        if _is_comment(sheet, row):
            sheet.leave_out(row, "which begins with #")
        else:
            rows.append(row)
    return rows


def _is_comment(sheet: Sheet, row: Row) -> bool:
    """A row that begins with # is a comment, unless that is a formula's error or a run's note."""
    filled = [column for column, cell in enumerate(row.cells) if cell]
    first_cell = row.cells[filled[0]]
    if not first_cell.startswith("#"):
        return False
    if len(filled) == 1 or first_cell == "#":
        return True
    is_note = filled[0] < len(sheet.headings) and sheet.headings[filled[0]] in NOTE_HEADINGS
    if is_note and sheet.cell(row, "name"):
        return False
    return not spreadsheet.is_formula_error(first_cell)


def _without_footers(sheet: Sheet, rows: list[Row]) -> list[Row]:
    """Leave out totals and lines of prose, which would otherwise be trained as runs."""
    runs: list[Row] = []
    filled_lines = {row.line_number + n for row in sheet.rows for n in range(len(row.lines))}
    last_with_settings = max(
        (row.line_number for row in rows if settings_in(sheet, row)), default=0
    )
    for row in rows:
        is_set_apart = bool(runs) and row.line_number - 1 not in filled_lines
        below_the_table = row.line_number > last_with_settings and (
            is_set_apart or _follows_a_line_left_out(sheet, row)
        )
        if _is_total(sheet, row, runs):
            sheet.leave_out(row, "which sums up the rows above (if it is a run, rename it)")
        elif _is_prose(sheet, row, below_the_table):
            sheet.leave_out(row, "which has no settings (if it is a run, give it one)")
        else:
            if is_set_apart:
                _check_row_set_apart(sheet, row, runs)
            runs.append(row)
    return runs


def _follows_a_line_left_out(sheet: Sheet, row: Row) -> bool:
    return bool(sheet.left_out) and sheet.left_out[-1][0].line_number == row.line_number - 1


def _is_prose(sheet: Sheet, row: Row, below_the_table: bool) -> bool:
    """A row with no settings is a run with the program's defaults only if it is named like one."""
    if settings_in(sheet, row) or sheet.stray_cells(row):
        return False
    name = sheet.cell(row, "name")
    if spreadsheet.is_formula_error(name):
        return False
    if not FOLDER_NAME.fullmatch(name):
        return True
    if re.search("default|baseline", name, re.IGNORECASE):
        return False
    return below_the_table or " " in name


def _is_total(sheet: Sheet, row: Row, above: list[Row]) -> bool:
    numbers = {column: _number(cell) for column, cell in settings_in(sheet, row).items()}
    if not above or None in numbers.values():
        return False
    name = sheet.cell(row, "name").casefold().rstrip(": ")
    if TOTAL.fullmatch(name):
        return True

    # "mean" may be a kind of pooling, so the numbers must be those that its formula would give.
    formulas = [FORMULAS[word] for word in re.findall(r"\w+", name) if word in FORMULAS]
    if numbers and not formulas and _has_a_gap_below_full_rows(sheet, row, above):
        formulas = [sum]  # a total in another language
    return any(_gives(formula, numbers, sheet, above) for formula in formulas)


def _has_a_gap_below_full_rows(sheet: Sheet, row: Row, above: list[Row]) -> bool:
    """Nobody adds up learning rates, so a total leaves a cell empty that every run has filled."""
    if row is not sheet.rows[-1]:
        return False
    gaps = [column for column in setting_columns(sheet) if not sheet.cell(row, column)]
    return any(all(sheet.cell(run, column) for run in above) for column in gaps)


def _gives(formula: Formula, numbers: dict[str, Any], sheet: Sheet, above: list[Row]) -> bool:
    """Whether the formula gives each number from the column above it, to within rounding."""
    for column, number in numbers.items():
        values = _numbers_in(sheet, column, above)
        if len(values) < 2 or not math.isclose(number, formula(values), rel_tol=0.02):
            return False
    return True


def _check_row_set_apart(sheet: Sheet, row: Row, above: list[Row]) -> None:
    """Refuse words in a column of numbers below an empty line, as in `Last edited,3 March`."""
    for column, cell in settings_in(sheet, row).items():
        if _number(cell) is None and all(_number(sheet.cell(r, column)) is not None for r in above):
            raise sheet.refusal(
                row,
                f"is this a run? {cell!r} is in a column of numbers. If it is, remove the empty"
                " line above it. If not, begin the line with #.",
            )


def _number(cell: str) -> float | None:
    """Read a cell only to recognise a footer, so that it does not matter what 2,000 means."""
    try:
        number = value(cell, decimal_commas=True)
    except ValueError:
        digits = re.sub("[^0-9]", "", cell)
        return float(digits) if digits else None
    return None if isinstance(number, str) else number


def _numbers_in(sheet: Sheet, column: str, rows: list[Row]) -> list[float]:
    numbers = (_number(sheet.cell(row, column)) for row in rows)
    return [number for number in numbers if number is not None]
