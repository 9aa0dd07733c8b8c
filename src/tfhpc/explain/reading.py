"""Read a log of any size in pieces, cut at newlines and wherever a progress bar redraws."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from tfhpc.errors import UserError
from tfhpc.explain.table import READING, SHAPES
from tfhpc.text import printable

PIECE_BYTES = 2**18
_OVERLAP_BYTES = 1000
_BACKSPACES = re.compile(rb"\x08\x08*")  # not \x08+, which re scans for more slowly
_CURLY = re.compile("[\u2018\u2019\u201c\u201d]")  # the quotes that forums and mail programs make
_EXIT_CODES = [word.encode() for word in READING["exit_codes"]]
_LETTERS_ONLY = bytes(code if bytes([code]).isalpha() else 32 for code in range(256))


def pieces(log: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines, each with the number that `grep -n` gives its first line."""
    number, rest = 1, b""
    piece = log.read(PIECE_BYTES)
    start = plain(piece[:4096])
    if start.count("\N{REPLACEMENT CHARACTER}") > 3 + len(start) / 10:
        raise UserError("This is not a text log. If it is compressed: zcat LOG | tfhpc explain")
    while piece:
        # A requeued job that truncates its log on a network file system leaves a run of NULs.
        piece = rest + _BACKSPACES.sub(b"\r", piece.replace(b"\0", b""))
        end = max(piece.rfind(b"\n"), piece.rfind(b"\r")) + 1
        whole, rest = piece[:end], piece[end:]
        if len(rest) > PIECE_BYTES:  # one endless line
            whole, rest = piece, rest[-_OVERLAP_BYTES:]
        yield number, whole
        number += whole.count(b"\n")
        piece = log.read(PIECE_BYTES)
    yield number, rest


def plain(raw: bytes) -> str:
    text = SHAPES["colours"].sub("", raw.decode("utf-8-sig", errors="replace"))
    text = SHAPES["long_word"].sub(r"\1...\2", SHAPES["odd_space"].sub(" ", text))
    return _CURLY.sub(lambda quote: "'" if quote[0] < "\u201c" else '"', text)


def digest(piece: bytes) -> str:
    """One of each line, ignoring digits: thousands of progress bars become a few dozen."""
    piece = piece.replace(b"\r", b"\n")
    keeps_digits = any(word in piece for word in _EXIT_CODES)
    shapes = (piece if keeps_digits else piece.translate(None, b"0123456789")).split(b"\n")
    return plain(b"\n".join(dict(zip(shapes, piece.split(b"\n"), strict=True)).values()))


def vocabulary(text: str) -> str:
    """One of each word. Searching this first saves most searches of a log that never repeats."""
    return b" ".join(set(text.encode().translate(_LETTERS_ONLY).split())).decode()


def lines(piece: bytes, number: int) -> Iterator[tuple[int, str]]:
    """The lines of a piece that are not blank, with their numbers."""
    for offset, line in enumerate(plain(piece).split("\n")):
        for drawn in line.split("\r"):
            if drawn.strip():
                yield number + offset, drawn


def excerpt(line: str, start: int = 0) -> str:
    """At most a few terminal lines around a match, with no control characters."""
    begin = 0 if start < 250 else start - 60
    end = begin + 500
    text = printable(line[begin:end].strip(), instead=" ").strip()
    cut_before = "... " if begin else ""
    cut_after = " ..." if len(line) > end else ""
    return cut_before + text + cut_after
