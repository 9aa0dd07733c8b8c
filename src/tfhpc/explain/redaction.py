"""Takes out of a log's line everything that is not known to be harmless.

redaction.toml has the patterns. The site's log-redaction.js does the same in JavaScript.
"""

import re
from functools import cache
from pathlib import Path

from tfhpc.explain.table import load

HIDDEN = "***"

_RULES = load("redaction")
_SOURCES = {name: _RULES[name] for name in ("echoed", "wrapped", "separators", "path")}
_SOURCES["setting"] = rf"(?<![\w-])--(?:{'|'.join(_RULES['settings'])})(?!\S)"
_SOURCES["harmless"] = f"^(?:{'|'.join(_RULES['harmless'])})$"
PATTERNS = {name: re.compile(text, re.ASCII) for name, text in _SOURCES.items()}
VALUES = [re.compile(text, re.ASCII | re.IGNORECASE) for text in _RULES["values"]]
ARGUMENTS = [re.compile(text, re.ASCII) for text in _RULES["arguments"]]


@cache
def known_words() -> frozenset[str]:
    """Return the words that error messages use. scripts/make_error_words.py lists them."""
    return frozenset(Path(__file__).with_name("words.txt").read_text(encoding="ascii").split())


def redacted(line: str) -> str:
    """Return the line with *** in place of each value, and of each word that is not known."""
    for pattern in VALUES:
        line = pattern.sub(rf"\1{HIDDEN}", line)
    # Splitting puts the harmless settings at the odd places, and the text between at the even.
    parts = re.split(f"({PATTERNS['setting'].pattern})", line, flags=re.ASCII)
    parts[::2] = [_redacted_text(text) for text in parts[::2]]
    return re.sub(r"\*\*\*(?: \*\*\*)+", HIDDEN, "".join(parts))


def redacted_word(word: str) -> str:
    """Return the word if it is harmless. Of a path, the folders that are harmless are kept."""
    wrapped = PATTERNS["wrapped"].match(word)
    if not wrapped:
        return HIDDEN
    opening, core, closing = wrapped.groups()
    if _is_harmless(core) or all(map(_is_harmless, PATTERNS["separators"].split(core))):
        return word
    if PATTERNS["path"].match(core):
        folders = [name if _is_harmless(name) else HIDDEN for name in core.split("/")]
        return opening + "/".join(folders) + closing
    return opening + HIDDEN + closing


def _redacted_text(text: str) -> str:
    for pattern in ARGUMENTS:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return " ".join(redacted_word(word) for word in text.split(" "))


def _is_harmless(text: str) -> bool:
    if PATTERNS["harmless"].match(text):
        return True
    pieces = [piece for piece in re.split("[-_.]", text) if piece]
    return text.isascii() and all(piece.lower() in known_words() for piece in pieces)
