"""A number as a person types it: `20 000`, `12 GB`, `(0.40 + 0.99) / 2`."""

import math
import re
from collections.abc import Mapping

from tfhpc.checks import NotYet, require

LONGEST = 200
_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|\S")
_THOUSANDS_SPACE = re.compile(r"(?<=[0-9]) (?=[0-9]{3}(?![0-9]))")
_SIGNS = str.maketrans("×x·÷−", "***/-", "_")
_UNREADABLE = "give a plain number, such as 45, or a sum, such as 3 * (10 + 5)."


def number(typed: str, units: Mapping[str, float]) -> float:
    """Work out what was typed. `units` gives the factor of each unit that may follow it."""
    require(len(typed) <= LONGEST, _UNREADABLE)
    text = " ".join(typed.lower().split())
    factor = 1.0
    require("," not in text, "write numbers without commas, such as 20000 or 0.5.")
    for unit in sorted(units, key=len, reverse=True):
        if text.endswith(unit.lower()):
            text = text.removesuffix(unit.lower())
            factor = units[unit]
            break
    text = _THOUSANDS_SPACE.sub("", text.translate(_SIGNS))
    tokens = ["", *reversed(_TOKEN.findall(text))]  # a stack, with "" for the end
    try:
        value = _sum(tokens) * factor
    except (ValueError, ZeroDivisionError):
        raise NotYet(_UNREADABLE) from None
    require(tokens == [""] and math.isfinite(value), _UNREADABLE)
    return float(f"{value:.12g}")  # so that 0.1 * 3 is 0.3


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
    if token != "(":
        require(token.isascii(), _UNREADABLE)
        return float(token)
    value = _sum(tokens)
    require(tokens.pop() == ")", _UNREADABLE)
    return value
