"""Read labelled sentences from a CSV file with the columns text and label."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from slurmfit import Refused, split, spreadsheet
from slurmfit.spreadsheet import Row, Sheet

MAX_BYTES = 200_000_000
FEWEST_TEXTS = 5  # of one class, so that a fifth can be held out
FEWEST_GROUPS = 5
# What R, pandas, databases and spreadsheets write where there is no value.
MISSING = {"", "na", "n/a", "n.a.", "nan", "<na>", "null", "\\n", "?", "."}
# Texts that agree in such a column are never on both sides of the split.
GROUP_HEADING = re.compile(r"(group|author|user|speaker|patient|participant|respondent)(_?id)?")


@dataclass(frozen=True)
class Sentences:
    texts: np.ndarray
    labels: np.ndarray  # the number of each text's class
    classes: list[str]
    groups: np.ndarray | None = None  # the number of each text's author, if that is known

    def split(self, fraction: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows to train on and the rows to test on, with no group in both."""
        if self.groups is None:
            return split(self.labels, fraction)
        groups, first_rows = np.unique(self.groups, return_index=True)
        _, held_out = split(self.labels[first_rows], fraction)
        is_test = np.isin(self.groups, groups[held_out])
        for number, name in enumerate(self.classes):
            if number not in self.labels[~is_test]:
                raise Refused(f"Every text labelled {name!r} is held out. It needs more authors.")
        return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def read(path: str | Path) -> Sentences:
    """Read every row, or refuse the file and name the line. A repeated text counts once."""
    sheet = spreadsheet.read(Path(path).expanduser(), ["text", "label"], MAX_BYTES)
    _check_for_lost_rows(sheet)

    first_rows: dict[str, Row] = {}
    for row in sheet.rows:
        _check_cells(sheet, row)
        # The model reads everything in lower case, so to it "Good" repeats "good".
        first = first_rows.setdefault(_text(sheet, row).lower(), row)
        if _label(sheet, first) != _label(sheet, row):
            raise sheet.refusal(
                row, f"line {first.line_number} gives it another label. Keep one of the two."
            )
        if first is not row:  # a copy could land in the test set, and flatter the score
            sheet.leave_out(row, f"which repeats line {first.line_number}")

    rows = list(first_rows.values())
    _check_classes(sheet, rows)
    sheet.report_left_out()
    texts = np.array([_text(sheet, row) for row in rows], dtype=object)
    classes, labels = np.unique([_label(sheet, row) for row in rows], return_inverse=True)
    return Sentences(texts, labels, classes.tolist(), _groups(sheet, rows))


def class_name(label: str) -> str:
    """Spell a label so that Yes and yes are one class, and so are 1, 1.0 and 1,0."""
    name = " ".join(normalize("NFKC", label).casefold().split()).replace("−", "-")
    # Only whole numbers are respelt, because 1.1 and 1.10 may be the codes of two classes.
    if whole_number := re.fullmatch(r"([-+]?[0-9]{1,30})([.,]0*)?", name):
        return str(int(whole_number[1]))
    return name


def _groups(sheet: Sheet, rows: list[Row]) -> np.ndarray | None:
    """Number the rows' groups, if there is a column of them. A row that names none is alone."""
    headings = [heading for heading in sheet.headings if GROUP_HEADING.fullmatch(heading)]
    if not headings:
        return None
    heading = "group" if "group" in headings else headings[0]
    names = [class_name(sheet.cell(row, heading)) or f"\n{row.line_number}" for row in rows]
    distinct, groups = np.unique(names, return_inverse=True)
    if len(distinct) < FEWEST_GROUPS:
        raise sheet.refusal(
            sheet.header,
            f"the column {heading} has {len(distinct)} different values, which is too few to hold"
            " a fifth of them out. If it does not say who wrote each text, rename the column.",
        )
    print(f"Texts with the same {heading} stay together, in training or in the test.")
    return groups


def _text(sheet: Sheet, row: Row) -> str:
    return " ".join(sheet.cell(row, "text").split())


def _label(sheet: Sheet, row: Row) -> str:
    return class_name(sheet.cell(row, "label"))


def _check_cells(sheet: Sheet, row: Row) -> None:
    text, label = sheet.cell(row, "text"), sheet.cell(row, "label")
    if sheet.stray_cells(row):
        raise sheet.refusal(row, f"a text that holds {sheet.separator!r} needs quotes around it.")
    if not text or not label:
        raise sheet.refusal(row, "the row needs both a text and a label. Complete or delete it.")
    for cell in (text, label):
        if spreadsheet.is_formula_error(cell):
            raise sheet.refusal(row, f"{cell} is a spreadsheet's error. Correct that cell.")
    if label.casefold() in MISSING:
        raise sheet.refusal(
            row,
            f"the label {label!r} usually means that the label is missing. Delete such rows, or"
            " give the class another name.",
        )


def _check_for_lost_rows(sheet: Sheet) -> None:
    """Refuse a row that would pass for a title, or for more of the text above it."""
    classes = {_label(sheet, row) for row in sheet.rows} - {""}
    for row in sheet.above_header:
        if _label(sheet, row) in classes and sheet.cell(row, "text"):
            raise sheet.refusal(row, "this row is above the header. Move the header to the top.")
    for row in sheet.rows:
        if len(row.lines) > 1:
            labelled = [line for line in row.lines if _has_a_label(sheet, line, classes)]
            if len(labelled) > 1:
                raise sheet.open_quote(row)


def _has_a_label(sheet: Sheet, line: str, classes: set[str]) -> bool:
    """Would this line be a whole row, if its quotes were ordinary characters?"""
    pieces = line.split(sheet.separator)
    if len(pieces) < len(sheet.headings):
        return False
    if sheet.separator in "\t|":  # sentences seldom hold these
        return True
    column = sheet.headings.index("label")
    if column > sheet.headings.index("text"):
        column -= len(sheet.headings)  # count from the right, as the text may hold separators
    return class_name(pieces[column].strip().strip('"')) in classes


def _check_classes(sheet: Sheet, rows: list[Row]) -> None:
    sizes = Counter(_label(sheet, row) for row in rows)
    if len(sizes) < 2:
        raise Refused(f"{sheet.path} needs at least two different labels.")
    spellings: dict[float, str] = {}
    for row in rows:
        label = _label(sheet, row)
        if re.fullmatch(r"[-+]?[0-9]*[.,][0-9]+", label):
            first = spellings.setdefault(float(label.replace(",", ".")), label)
            if first != label:
                raise sheet.refusal(
                    row,
                    f"are the labels {first} and {label} one class? If so, spell them alike. If"
                    " not, put a letter before each.",
                )
        if sizes[label] < FEWEST_TEXTS:
            raise sheet.refusal(
                row,
                f"fewer than {FEWEST_TEXTS} texts are labelled {label!r}. Correct the label, or"
                " delete those rows.",
            )
