"""What a cell means, however a spreadsheet has written it."""

import re
from typing import Any
from unicodedata import category, normalize

# What spreadsheets write for TRUE and FALSE in other languages.
TRANSLATED_TRUE = {"WAHR", "VRAI", "VERDADERO", "VERDADEIRO", "VERO", "WAAR", "SANT", "PRAWDA"}
TRANSLATED_FALSE = {"FALSCH", "FAUX", "FALSO", "ONWAAR", "FALSKT", "FAŁSZ"}


def value(text: str, decimal_commas: bool = False) -> Any:
    """Return the number that a cell holds, however a spreadsheet wrote it, or else its text.

    Raises ValueError if the cell could be either of two numbers.
    """
    without_thousands_spaces = re.sub("[\xa0\u202f]", "", text)
    plain = normalize("NFKC", without_thousands_spaces).replace("−", "-")

    has_raised_digits = any(category(character) == "No" for character in text)  # such as 2⁷ or ½
    if has_raised_digits and re.fullmatch(r"[\d\WeEx]+", plain):
        raise ambiguous(text)
    if may_have_thousands(plain, ",") or (decimal_commas and may_have_thousands(plain, ".")):
        raise ambiguous(text)

    # Among commas, 64,32 may be a list. 0,5 and 1,5E-03 and 2,5% cannot.
    if decimal_commas or re.match(r"-?0,|.*\d[eE%]", plain):
        plain = plain.replace(",", ".")
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?| ?%)?", plain):
        return text
    if re.fullmatch(r"[-+]?\d+", plain):
        return int(plain)
    number = float(re.sub(" ?%", "e-2", plain))
    return int(number) if number.is_integer() else number


def truth(text: str) -> bool | None:
    """Return whether a cell says yes or no, or None if it says neither."""
    if text.casefold() in {"true", "yes", "y", "on", "1", "1.0"}:
        return True
    if text.casefold() in {"false", "no", "n", "off", "0", "0.0"}:
        return False
    if text.upper() in TRANSLATED_TRUE | TRANSLATED_FALSE:
        return text.upper() in TRANSLATED_TRUE
    return None


def may_have_thousands(text: str, mark: str) -> bool:
    return re.fullmatch(rf"-?[1-9]\d?\d?{re.escape(mark)}\d\d\d", text) is not None


def ambiguous(text: str) -> ValueError:
    return ValueError(f"{text!r} is ambiguous. Write a plain number, such as 2000 or 0.25")
