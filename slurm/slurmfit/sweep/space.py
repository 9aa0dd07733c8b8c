"""Read a search space: a table with one row for each setting that a search may vary."""

import difflib
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import spreadsheet
from ..messages import Refused
from ..spreadsheet import Row, Sheet
from . import cells, table
from .options import Options

HEADINGS = ("name", "kind", "low", "high", "choices")
KINDS = ("float", "log-float", "int", "log-int", "choice")
NOT_SETTINGS = ("fold", "seed")  # A search over these would find only the luckiest one.


@dataclass(frozen=True)
class Range:
    """The values that one setting may take."""

    kind: str
    low: float = 0
    high: float = 0
    choices: list[str] = field(default_factory=list)

    @property
    def is_log(self) -> bool:
        return self.kind.startswith("log-")

    @property
    def is_whole(self) -> bool:
        return self.kind.endswith("int")

    def examples(self) -> list[str]:
        """Return values that the program must accept, if it is to accept all the others."""
        if self.kind == "choice":
            return self.choices
        ends = [self.low, self.high]
        if self.is_whole:
            return [str(end) for end in ends]
        fraction = min(self.low + 0.5, (self.low + self.high) / 2)  # An int option rejects this.
        return [str(value) for value in [*ends, fraction]]


Space = dict[str, Range]


def read(path: Path, options: Options) -> Space:
    """Return the space, or refuse it whole if a row is wrong or the program rejects a value."""
    sheet = spreadsheet.read(path, ["name", "kind"], table.MAX_BYTES)
    space: Space = {}
    lines: dict[str, int] = {}
    problems = []
    for row in sheet.rows:
        if row.cells[0].startswith("#"):
            sheet.leave_out(row, "which is a comment")
            continue
        try:
            name = _name(sheet, row, options)
            if name in space:
                raise ValueError(f"{name} is already on line {lines[name]}")
            space[name] = _range(sheet, row)
            lines[name] = row.line_number
        except ValueError as error:
            problems.append((row.line_number, str(error)))
    if problems:
        raise table.refusal(path, problems)
    sheet.report_left_out()
    if not space:
        raise Refused(f"{path} has no rows below its header.")
    return _as_the_program_spells_it(space, sheet, lines, options)


def _name(sheet: Sheet, row: Row, options: Options) -> str:
    name = spreadsheet.key(sheet.cell(row, "name"))
    if name in NOT_SETTINGS:
        raise ValueError(
            f"a search over {name} would find only the luckiest one. Remove this row, and repeat"
            f" the best trials with each {name} in a sweep"
        )
    if name not in options.columns:
        nearest = difflib.get_close_matches(name, list(options.columns), n=1)
        hint = f"Did you mean {nearest[0]}?" if nearest else "Remove this row."
        raise ValueError(f"the program has no setting called {name!r}. {hint}")
    return name


def _range(sheet: Sheet, row: Row) -> Range:
    if stray := sheet.stray_cells(row):
        raise ValueError(f"{stray[0]!r} has no column heading. Separate choices by spaces")
    given = {name: sheet.cell(row, name) if name in sheet.headings else "" for name in HEADINGS}
    kind = given["kind"].lower()
    if kind not in KINDS:
        raise ValueError(f"the kind is {given['kind']!r}, but must be one of {', '.join(KINDS)}")
    if kind == "choice":
        choices = list(dict.fromkeys(given["choices"].split()))
        if len(choices) < 2 or given["low"] or given["high"]:
            raise ValueError("a choice needs two or more values under choices, and no low or high")
        return Range(kind, choices=choices)

    decimal_commas = sheet.separator != ","
    low = cells.value(given["low"], decimal_commas)
    high = cells.value(given["high"], decimal_commas)
    if isinstance(low, str) or isinstance(high, str) or low >= high or given["choices"]:
        raise ValueError(
            f"{kind} needs a number under low, a larger one under high, and no choices"
        )
    values = Range(kind, low, high)
    if values.is_whole and not (isinstance(low, int) and isinstance(high, int)):
        raise ValueError(f"{kind} needs whole numbers. For fractions, the kind is float")
    if values.is_log and low <= 0:
        raise ValueError(f"{kind} needs a low above 0")
    return values


def _as_the_program_spells_it(
    space: Space, sheet: Sheet, lines: dict[str, int], options: Options
) -> Space:
    """Check the examples of each range as the rows of a sweep are checked."""
    examples = table.Table(sheet, {}, {})
    for name, values in space.items():
        for example in values.examples():
            examples.runs[f"{name}={example}"] = {name: example}
            examples.line_numbers[f"{name}={example}"] = lines[name]
    options.respell(examples, list(examples.runs))

    respelt = {}
    for name, values in space.items():
        choices = [examples.runs[f"{name}={choice}"][name] for choice in values.choices]
        respelt[name] = replace(values, choices=choices)
    return respelt
