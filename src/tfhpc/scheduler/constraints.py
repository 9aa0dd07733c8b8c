"""The grammar of --constraint, as in a100&nvlink, (a100|v100)&80gb or [rack1*2&rack2*4]."""

import re
from collections.abc import Collection, Iterator

_FEATURE = r"[^\s&|,*()\[\]]+"
_COUNT = r"\*\d+"


def features(constraint: str) -> list[str]:
    """Every feature that it names, once."""
    return list(dict.fromkeys(re.findall(_FEATURE, re.sub(_COUNT, "", constraint))))


def admits(constraint: str, has: Collection[str]) -> bool:
    """Whether a node with these features can be one of a job's nodes."""
    # [a*2&b*4] asks for some nodes of each kind, so a node of either kind serves.
    either = re.sub(r"\[[^\]]*\]", lambda part: re.sub(f"{_COUNT}[&,]", "|", part[0]), constraint)
    tokens = re.findall(rf"{_FEATURE}|\S", re.sub(_COUNT, "", either))
    return _group(iter(tokens), has)


def _group(tokens: Iterator[str], has: Collection[str]) -> bool:
    """Reads to the closing bracket. Slurm goes from left to right: a|b&c is (a|b)&c."""
    result, operator = True, "&"
    for token in tokens:
        if token in ")]":
            break
        if token in "&,|":
            operator = token
            continue
        value = _group(tokens, has) if token in "([" else token in has
        result = (result or value) if operator == "|" else (result and value)
    return result
