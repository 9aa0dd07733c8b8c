"""A number as a person types it: `20 000`, `about 12 GB`, `00:30:00`, `(0.40 + 0.99) / 2`."""

import math
import re
from collections.abc import Mapping

from tfhpc.checks import NotYet, require

LONGEST = 200
_NUMBER_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_NUMBER_WORDS += ["ten", "eleven", "twelve"]
_LOGARITHMS = ("ln", "log", "np.log", "math.log")
_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|ln|(?:np\.|math\.)?log|\S")
_OPENING_WORDS = re.compile(r"^(?: |about|approximately|approx\.?|around|roughly|the|and|[~≈=+])+")
_ORDINAL_ENDING = re.compile(r"(?<=[0-9])(?:st|nd|rd|th)\b")
_SLURM_TIME = re.compile(r"(?:(?:([0-9]+)-)?([0-9]+):)?([0-9]+):([0-5][0-9])")
_THOUSANDS_SPACE = re.compile(r"(?<=[0-9]) (?=[0-9]{3}(?![0-9]))")
_SIGNS = str.maketrans("×x·÷−", "***/-", "_")
_UNREADABLE = "give a plain number, such as 45, or a sum, such as 3 * (10 + 5)."


def number(typed: str, units: Mapping[str, float]) -> float:
    """Work out what was typed. `units` gives the factor of each unit, by its name in lower case."""
    require(len(typed) <= LONGEST, _UNREADABLE)
    require("," not in typed, "write numbers without commas, such as 20000 or 0.5.")
    text = " ".join(typed.lower().split())
    text = _OPENING_WORDS.sub("", text).removesuffix(".")
    clock = _SLURM_TIME.fullmatch(text)
    if clock and "seconds" in units:
        days, hours, minutes, seconds = clock.groups("0")
        text = f"{days} d {hours} h {minutes} min {seconds} s"
    try:
        value = _with_units(text, units)
    except (ValueError, ZeroDivisionError):
        raise NotYet(_UNREADABLE) from None
    require(math.isfinite(value), _UNREADABLE)
    return float(f"{value:.12g}")  # so that 0.1 * 3 is 0.3


def _with_units(text: str, units: Mapping[str, float]) -> float:
    """Read `8`, `epoch 8`, `8 epochs` or `2 min 30 s`."""
    names = "|".join(re.escape(name) for name in sorted(units, key=len, reverse=True))
    pieces = re.split(f"(?<![a-z])({names})(?![a-z])", text) if units else [text]
    if len(pieces) == 1:
        return _calculate(text)
    if len(pieces) == 3 and not pieces[0]:
        return _calculate(pieces[2]) * units[pieces[1]]
    require(not pieces.pop(), _UNREADABLE)
    total = 0.0
    last_factor = math.inf
    for amount, unit in zip(pieces[::2], pieces[1::2], strict=True):
        require(units[unit] < last_factor, _UNREADABLE)
        last_factor = units[unit]
        total += _calculate(amount) * last_factor
    return total


def _calculate(text: str) -> float:
    text = _OPENING_WORDS.sub("", text).strip()
    if text in _NUMBER_WORDS:
        return _NUMBER_WORDS.index(text)
    text = _ORDINAL_ENDING.sub("", text).translate(_SIGNS)
    text = _THOUSANDS_SPACE.sub("", text)
    tokens = ["", *reversed(_TOKEN.findall(text))]  # a stack, with "" for the end
    value = _sum(tokens)
    require(tokens == [""], _UNREADABLE)
    return value


def _sum(tokens: list[str]) -> float:
    value = _product(tokens)
    while tokens[-1] in ("+", "-"):
        if tokens.pop() == "+":
            value += _product(tokens)
        else:
            value -= _product(tokens)
    return value


def _product(tokens: list[str]) -> float:
    value = _factor(tokens)
    while tokens[-1] in ("*", "/"):
        if tokens.pop() == "*":
            value *= _factor(tokens)
        else:
            value /= _factor(tokens)
    return value


def _factor(tokens: list[str]) -> float:
    token = tokens.pop()
    if token == "-":
        return -_factor(tokens)
    if token in _LOGARITHMS:
        return math.log(_factor(tokens))
    if token != "(":
        require(token.isascii(), _UNREADABLE)
        return float(token)
    value = _sum(tokens)
    require(tokens.pop() == ")", _UNREADABLE)
    return value
