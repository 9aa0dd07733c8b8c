"""The rules as the site's scripts read them, with each pattern put into JavaScript's dialect."""

import re
from dataclasses import asdict
from typing import Any

from tfhpc.explain import redaction, table
from tfhpc.explain.matching import ranked
from tfhpc.explain.reading import PIECE_BYTES

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\(\?P<|\(\?P=\w+\)|\(\?i\)|[.^$]")
# JavaScript's \w and \d are always ASCII, and its \s never is.
_ASCII = {"s": r" \t-\r"}
_UNICODE = {"s": r"\p{White_Space}\x1c-\x1f", "w": r"\p{L}\p{N}_", "d": r"\p{Nd}"}
_WORD = f"[{_UNICODE['w']}]"
_UNICODE_EDGE = f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))"
_UNUSED_FIELDS = ("group", "message", "read", "quoted", "source")


def translate(pattern: re.Pattern[str]) -> tuple[str, str]:
    """The source and flags of a RegExp that matches what `pattern` does."""
    is_ascii, by_line = pattern.flags & re.ASCII, pattern.flags & re.MULTILINE
    sets = _ASCII if is_ascii else _UNICODE
    fixed = {
        # JavaScript also ends a line at \r, U+2028 and U+2029.
        ".": r"[^\n]",
        "^": r"(?<![^\n])" if by_line else "^",
        "$": r"(?![^\n])" if by_line else r"(?=\n?$)",
        r"\b": r"\b" if is_ascii else _UNICODE_EDGE,
        "(?P<": "(?<",
        "(?i)": "",
    }
    fixed |= {f"\\{letter}": f"[{members}]" for letter, members in sets.items()}
    fixed |= {f"\\{letter.upper()}": f"[^{members}]" for letter, members in sets.items()}

    def member(escape: re.Match[str]) -> str:
        if escape[1].isupper() and escape[1].lower() in sets:
            raise ValueError(f"Write {escape[0]} outside square brackets in {pattern.pattern}")
        return sets.get(escape[1], escape[0])

    def token(match: re.Match[str]) -> str:
        text = match[0]
        if text.startswith("(?P="):
            return rf"\k<{text[4:-1]}>"
        if text.startswith("["):
            return re.sub(r"^(\[\^?)\]", r"\1\\]", re.sub(r"\\(.)", member, text))
        return fixed.get(text, text)

    return _TOKEN.sub(token, pattern.pattern), "iu" if pattern.flags & re.IGNORECASE else "u"


def rules() -> dict[str, Any]:
    """book/interactive/static/tools/data.d.ts gives the types."""
    return table.READING | {
        "limits": table.LIMITS | {"piece": PIECE_BYTES},
        "shapes": {name: translate(shape) for name, shape in table.SHAPES.items()},
        "signs": {name: translate(table.sign(name)) for name in table.signs()},
        "wording": table.WORDING,
        "checks": table.CHECKS,
        "redaction": {
            "patterns": {name: translate(rule) for name, rule in redaction.PATTERNS.items()},
            "values": [translate(rule) for rule in redaction.VALUES],
            "arguments": [translate(rule) for rule in redaction.ARGUMENTS],
            "words": sorted(redaction.known_words()),
        },
        "entries": [_entry(entry) for entry in ranked()],
    }


def _entry(entry: table.Entry) -> dict[str, Any]:
    patterns = [table.Pattern(text, entry) for text in entry.patterns]
    return {key: value for key, value in asdict(entry).items() if key not in _UNUSED_FIELDS} | {
        "anchor": entry.anchor,
        "patterns": [(_source(one.text), one.words) for one in patterns],
        "proof": _source(entry.proof),
        "trails": [_source(text) for text in entry.trails],
        "details": [(_source(text), says) for text, says in entry.details],
    }


def _source(rule: str) -> str:
    return translate(table.regex(rule))[0]
