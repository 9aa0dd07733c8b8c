"""Turn a table's cells into a program's options.

Only the program knows whether 1.10 is a number or a label, so it is asked. A cell is passed on as
it was typed, unless the program wants a number or a switch and cannot read that spelling.
"""

import os
import re
import subprocess
from dataclasses import dataclass, replace

from ..messages import Refused
from ..spreadsheet import key
from . import table
from .cells import truth
from .table import Settings, Table

MOST_CELLS_TRIED = 200  # of each column


@dataclass(frozen=True)
class Option:
    """An option as the program's --help lists it."""

    spelling: str
    placeholder: str  # for its value, such as FLOAT or N [N ...]. A switch has none.
    synonyms: tuple[str, ...] = ()
    opposite: str | None = None  # the switch that turns it off, such as --no-shuffle

    @property
    def is_switch(self) -> bool:
        return not self.placeholder


class Options:
    """The options of the program that `command` starts, by the heading of their column."""

    def __init__(self, command: list[str], program: str) -> None:
        self._command = command
        answer = self._ask([])
        self._by_column = _listed_in(answer.stdout)
        self._is_argparse = answer.stdout.lstrip().startswith("usage: ")
        self._takes_text: dict[str, bool] = {}
        if "out" not in self._by_column:
            cause = _last_line(answer.stderr) if answer.returncode else "It has no --out."
            raise Refused(f"{program} must answer --help, and take its folder as --out. {cause}")

    @property
    def columns(self) -> set[str]:
        return self._by_column.keys() - {"out", "help"}

    def words(self, row: Settings, shared_words: list[str]) -> list[str]:
        """Return the arguments for one row. Its cells overrule the options that all rows share."""
        words = list(shared_words)
        for column, setting in row.items():
            option = self._by_column[column]
            if not option.is_switch:
                words.append(f"{option.spelling}={setting}")
                continue
            words = [word for word in words if word not in option.synonyms]
            if truth(str(setting)):
                words.append(option.spelling)
            elif option.opposite:
                words.append(option.opposite)
        return words

    def takes_text(self, column: str) -> bool:
        """Whether the option accepts any text, so that 1.1 and 1.10 are different settings."""
        option = self._by_column.get(column)
        if option is None or option.is_switch:
            return False
        if not self._is_argparse:
            return not _is_listed_as_a_number(option)
        if column not in self._takes_text:
            answer = self._ask([f"{option.spelling}=text"])
            self._takes_text[column] = answer.returncode == 0
        return self._takes_text[column]

    def respell(self, rows: Table, names: list[str]) -> None:
        """Rewrite the cells of these rows that the program cannot read, or refuse the table."""
        cells: dict[str, dict[str, str]] = {}  # by column, and then by the row's name
        for name in names:
            for column, setting in rows.runs[name].items():
                cells.setdefault(column, {})[name] = str(setting)

        for column in list(cells):
            if self._only_looks_like_a_switch(column, rows):
                self._by_column[column] = replace(self._by_column[column], placeholder="VALUE")
            option = self._by_column[column]
            if option.is_switch:
                _require_true_or_false(rows, column, cells.pop(column))
            elif not self._is_argparse and _is_listed_as_a_number(option):
                _write_plainly(rows, column, cells[column], option)
        if self._is_argparse:
            self._respell_what_is_rejected(rows, cells)

    def _only_looks_like_a_switch(self, column: str, rows: Table) -> bool:
        """With metavar="", argparse lists an option that takes a value as it lists a switch."""
        option = self._by_column[column]
        if not option.is_switch or not self._is_argparse:
            return False
        cells = [str(row[column]) for row in rows.runs.values() if column in row]
        if all(truth(cell) is not None for cell in cells):
            return False
        return "ignored explicit argument" not in self._ask([f"{option.spelling}=1"]).stderr

    def _respell_what_is_rejected(self, rows: Table, typed: dict[str, dict[str, str]]) -> None:
        """argparse checks each value as it comes to it, so it checks all that precede --help."""
        tried = {column: _worth_trying(cells) for column, cells in typed.items()}
        respelt = set()
        while tried:
            words = [
                f"{self._by_column[column].spelling}={cell}"
                for column, cells in tried.items()
                for cell in cells
            ]
            column, complaint = self._rejection(self._ask(words).stderr)
            if column not in tried:
                return
            if "not allowed with" in complaint:  # no single row need have both options
                del tried[column]
            elif column in respelt:
                raise _rejected(rows, column, typed[column], complaint)
            else:
                _write_plainly(rows, column, typed[column], self._by_column[column])
                respelt.add(column)
                tried[column] = _worth_trying({n: rows.runs[n][column] for n in typed[column]})

    def _rejection(self, errors: str) -> tuple[str, str]:
        """Return the column that argparse complains of, and the complaint. Both may be empty."""
        match = re.search(r"error: argument (\S+): (.*)", errors)
        if not match:
            return "", ""
        spellings = match[1].split("/")
        columns = [c for c, option in self._by_column.items() if option.spelling in spellings]
        return (columns[0] if columns else ""), match[2]

    def _ask(self, words: list[str]) -> subprocess.CompletedProcess[str]:
        plain_and_wide = os.environ | {"NO_COLOR": "1", "COLUMNS": "1000"}
        return subprocess.run(
            [*self._command, *words, "--help"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=plain_and_wide,
        )


def shared_settings(words: list[str]) -> dict[str, str]:
    """Return the options that all rows share, as typed, by the heading that each would have."""
    values: dict[str, list[str]] = {}
    name = "positional arguments"
    for word in words:
        if not re.match(r"--?[a-zA-Z]", word):
            values.setdefault(name, []).append(word)
            continue
        spelling, equals, value = word.partition("=")
        name = key(spelling)
        if name in values:
            values.setdefault(f"earlier {name}", []).extend(values[name])
        values[name] = [value] if equals else []
    return {name: " ".join(parts) for name, parts in values.items()}


def _listed_in(help_text: str) -> dict[str, Option]:
    """Read lines such as `  -v, --verbose`, `  --rate RATE` and `  --shuffle / --no-shuffle`."""
    options: dict[str, Option] = {}
    for entry in re.findall(r"^  (-\S+(?: \S+)*)", help_text, re.MULTILINE):
        words = re.split(r"[,/ =]+", entry)
        spellings = [word for word in words if re.fullmatch(r"--?\w[\w-]*", word)]
        placeholder = " ".join(word for word in words if word and word not in spellings)
        for spelling in spellings:
            if not spelling.startswith("--"):
                continue
            opposite = _opposite(spelling, spellings, entry)
            option = Option(spelling, placeholder, tuple(spellings), opposite)
            options.setdefault(key(spelling), option)
    if "out" not in options:  # the help has another layout, so take whatever it mentions
        for spelling in re.findall(r"--\w[\w-]*", help_text):
            placeholder = "" if f"[{spelling}]" in help_text else "VALUE"
            options.setdefault(key(spelling), Option(spelling, placeholder, (spelling,)))
    return options


def _opposite(spelling: str, spellings: list[str], entry: str) -> str | None:
    if " / " in entry:  # Click lists the two sides of a switch like this
        left, right = entry.split(" / ", 1)
        other_side = right if spelling in re.split("[, ]+", left) else left
        return other_side.split()[-1]
    name = spelling.removeprefix("--")
    candidates = (f"--no-{name}", f"--{name.removeprefix('no-')}")
    return next((c for c in candidates if c != spelling and c in spellings), None)


def _is_listed_as_a_number(option: Option) -> bool:
    """Click names each option's type in its help, and checks no value before it prints that."""
    return option.placeholder.split()[0] in ("FLOAT", "INTEGER")


def _worth_trying(cells: dict[str, str]) -> list[str]:
    """Return a column's different cells. Of very many, take first those that are not integers."""
    distinct = dict.fromkeys(cells.values())
    in_order = sorted(distinct, key=lambda cell: (cell.isdecimal(), _is_decimal_fraction(cell)))
    return in_order[:MOST_CELLS_TRIED]


def _is_decimal_fraction(cell: str) -> bool:
    return re.fullmatch(r"\d*\.\d+", cell) is not None


def _require_true_or_false(rows: Table, column: str, cells: dict[str, str]) -> None:
    problems = [
        (rows.line_numbers[name], f"{column} is a switch, so write true or false, not {cell!r}")
        for name, cell in cells.items()
        if truth(cell) is None
    ]
    if problems:
        raise table.refusal(rows.sheet.path, problems)


def _write_plainly(rows: Table, column: str, cells: dict[str, str], option: Option) -> None:
    """Replace cells such as 64.0, 0,001, 30% and YES by 64, 0.001, 0.3 and true."""
    problems = []
    for name, cell in cells.items():
        try:
            rows.runs[name][column] = _plain(cell, option, rows)
        except ValueError as error:
            problems.append((rows.line_numbers[name], str(error)))
    if problems:
        raise table.refusal(rows.sheet.path, problems)


def _plain(cell: str, option: Option, rows: Table) -> str:
    if "," in cell and "..." in option.placeholder:
        raise ValueError(
            f"{cell!r} is ambiguous, because {option.spelling} takes several values. A cell is"
            " passed as one value, so let the program take text and split it"
        )
    number = rows.value_of(cell)
    if not isinstance(number, str):
        return str(number)
    if _is_listed_as_a_number(option) and cell.lower() not in ("inf", "-inf", "nan"):
        raise ValueError(f"{option.spelling} needs a number, not {cell!r}")
    says_yes = truth(cell)
    return cell if says_yes is None else str(says_yes).lower()


def _rejected(rows: Table, column: str, typed: dict[str, str], complaint: str) -> Refused:
    """Name the rows whose value argparse quotes or, if it quotes none, the whole column."""
    rejected_part = complaint.partition("(choose from")[0]
    problems = [
        (rows.line_numbers[name], f"the program rejects {column} {cell!r}: {complaint}")
        for name, cell in typed.items()
        if re.search(rf"[ ']{re.escape(rows.runs[name][column])}('| ?$)", rejected_part)
    ]
    whole_column = (rows.sheet.header.line_number, f"the program rejects a {column}: {complaint}")
    return table.refusal(rows.sheet.path, problems or [whole_column])


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
