"""Read a table of text as a spreadsheet saves it, or as a person types it.

Every line that holds something is accounted for: it is the header, a row, or listed as left out.
"""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any
from unicodedata import normalize

from .messages import Refused

SEPARATORS = ",;\t|"
# Programs translate their errors: #VALUE! is #WERT! in German, and #N/A is #NV.
FORMULA_ERROR = re.compile(r"#[¡¿]?[A-ZА-Я][A-ZА-Я/_0]+[!?]|#N/?[ABDV]|#{3,}|Err:\d{3}")


@dataclass(frozen=True)
class Row:
    """One row of a table. It takes several lines of the file if a quoted cell does."""

    line_number: int
    cells: list[str]
    lines: list[str]


@dataclass
class Sheet:
    """A table's headings, as `key` spells them, and the rows above and below them."""

    path: Path
    separator: str
    header: Row
    headings: list[str]
    above_header: list[Row]
    rows: list[Row] = field(default_factory=list)
    left_out: list[tuple[Row, str]] = field(default_factory=list)

    def cell(self, row: Row, heading: str) -> str:
        """Return the row's cell in that column. A row may end before its empty cells."""
        column = self.headings.index(heading)
        return row.cells[column] if column < len(row.cells) else ""

    def stray_cells(self, row: Row) -> list[str]:
        """Return the row's cells that hold something, but have no heading above them."""
        headings = self.headings + [""] * len(row.cells)
        return [
            cell for cell, heading in zip(row.cells, headings, strict=False) if cell and not heading
        ]

    def leave_out(self, row: Row, reason: str) -> None:
        self.left_out.append((row, reason))

    def report_left_out(self, most: int = 10) -> None:
        """Print which lines are not used, and why."""
        in_order = sorted(self.left_out, key=lambda item: item[0].line_number)
        for row, reason in in_order[:most]:
            text = shorten(" ".join(row.cells), 60)
            print(f"Left out line {row.line_number} of {self.path}, {reason}: {text!r}")
        if len(in_order) > most:
            print(f"Left out {len(in_order) - most} more lines of {self.path}.")

    def refusal(self, row: Row, problem: str) -> Refused:
        return Refused(f"{self.path}, line {row.line_number}: {problem}")

    def open_quote(self, row: Row) -> Refused:
        """Return the refusal of a row that has taken in the rows below it."""
        _, _, after_the_quote = row.lines[0].rpartition('"')
        start = shorten(after_the_quote, 40)
        return self.refusal(
            row,
            f"the quote before {start!r} is not closed on this line, so the rows below would"
            " become part of it. Close the quote, or remove it.",
        )


def key(heading: str) -> str:
    """Spell a heading so that Learning Rate, learning_rate and --learning-rate are equal."""
    folded = normalize("NFKC", heading).casefold()
    return re.sub(r"[\s_-]+", "_", folded).strip("_")


def as_text(cell: Any) -> Any:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if not isinstance(cell, str) or re.fullmatch(r"-[\d.]+([eE][-+]?\d+)?", cell):
        return cell
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def is_formula_error(cell: str) -> bool:
    return FORMULA_ERROR.fullmatch(cell) is not None


def read(path: Path, required: Collection[str], max_bytes: int) -> Sheet:
    """Read the table whose header is the first row with the `required` headings."""
    lines = _read_lines(path, max_bytes)
    separator, header = _find_header(path, lines, required)
    sheet = Sheet(path, separator, header, [key(cell) for cell in header.cells], [])
    for heading in required:
        if sheet.headings.count(heading) > 1:
            raise sheet.refusal(header, f"the header needs exactly one column called {heading}.")

    for row in _split(lines, separator):
        if not _quotes_are_closed(row, separator):
            raise sheet.open_quote(row)
        if row.line_number < header.line_number:
            sheet.above_header.append(row)
            if not row.lines[0].lower().startswith(("sep=", '"sep=')):  # a hint for Excel
                sheet.leave_out(row, "which is above the header")
        elif row.line_number > header.line_number:
            _add_row(sheet, row, required)
    return sheet


def _read_lines(path: Path, max_bytes: int) -> list[str]:
    try:
        if path.stat().st_size > max_bytes:
            raise Refused(f"{path} is over {max_bytes:,} bytes. Is it the right file?")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise Refused(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    if "\0" in text:
        raise Refused(f'{path} is not plain text. Save it as "CSV UTF-8".')
    csv.field_size_limit(max(csv.field_size_limit(), 2 * len(text)))
    lines = normalize("NFC", text).split("\n")
    # With an empty line at the end, a quote left open in the last row is found like any other.
    return [f"{line}\n" for line in [*lines, ""]]


def _split(lines: list[str], separator: str) -> Iterator[Row]:
    """Yield the rows that are not empty."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    for cells in reader:
        stripped = [cell.strip() for cell in cells]
        if any(stripped):
            yield Row(start + 1, stripped, lines[start : reader.line_num])
        start = reader.line_num


def _find_header(path: Path, lines: list[str], required: Collection[str]) -> tuple[str, Row]:
    """Return the separator that gives the earliest header, and that header."""
    found = None
    for separator in SEPARATORS:
        rows = _split(lines, separator)
        header = next((row for row in rows if _is_header(row, required)), None)
        if header:
            found = separator, header
            lines = lines[: header.line_number - 1]
    if not found:
        wanted = " and ".join(required)
        if len(required) == 1:
            wanted += ", and at least one more column"
        raise Refused(f"{path} has no header row. It needs the headings {wanted}.")
    return found


def _is_header(row: Row, required: Collection[str]) -> bool:
    is_comment = row.cells[0].startswith("#") and row.cells[0] != "#"
    headings = [key(cell) for cell in row.cells if cell]
    return not is_comment and len(headings) > 1 and set(required) <= set(headings)


def _quotes_are_closed(row: Row, separator: str) -> bool:
    """A cell may go on for several lines only if it is quoted as a spreadsheet would quote it."""
    if len(row.lines) == 1:
        return True
    try:
        list(csv.reader(row.lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _add_row(sheet: Sheet, row: Row, required: Collection[str]) -> None:
    """Add a row, unless it is a header. Tables that were joined together each bring their own."""
    # Joined files may each begin with a byte order mark, too.
    keys = [key(cell.lstrip("\ufeff")) for cell in row.cells]
    headings = [heading for heading in sheet.headings if heading]
    if [cell for cell in keys if cell] == headings:
        sheet.leave_out(row, "which repeats the header")
        return
    in_place = all(key(sheet.cell(row, heading)) == heading for heading in required)
    in_another_order = set(required) <= set(keys) and len(set(keys) & set(headings)) > 1
    if in_place or in_another_order:
        raise sheet.refusal(
            row, "a second table begins here, with other columns. Put all rows under one header."
        )
    sheet.rows.append(row)
