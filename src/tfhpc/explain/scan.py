"""Find a log's failures, warnings and harmless noise, and any evidence of success."""

from collections import deque
from collections.abc import Iterable
from functools import cache
from typing import BinaryIO

from tfhpc.explain import reading
from tfhpc.explain.diagnosis import Diagnosis, Event
from tfhpc.explain.matching import all_patterns, recognise
from tfhpc.explain.table import LIMITS, SHAPES, sign
from tfhpc.explain.tracebacks import Reader


def scan(log: BinaryIO, slurm_says: Iterable[str] = ()) -> Diagnosis:
    """`slurm_says` are lines about the job from Slurm, which count as coming after the log."""
    patterns = [pattern for pattern in all_patterns() if pattern.entry.kind != "stall"]
    reader = Reader()
    last_pieces: deque[tuple[int, bytes]] = deque(maxlen=3)
    for first_number, piece in reading.pieces(log):
        last_pieces.append((first_number, piece))
        digest = sign("label").sub("", reading.digest(piece))
        reader.found.empty &= not digest.strip()
        has = cache(reading.vocabulary(digest).__contains__)
        reader.patterns = [p for p in patterns if p.may_match(has) and p.search(digest)]
        if reader.needs(digest):
            for number, line in reading.lines(piece, first_number):
                reader.read(number, sign("label").sub("", line, count=1))
        elif reader.errors and sign("progress").search(digest):
            reader.progress = first_number
    reader.end_traceback()
    reader.found.tail = _tail(last_pieces)
    _read_the_end(reader)
    for line in slurm_says:
        if sign("success").search(line):
            reader.found.success = Event(0, line)
        elif (event := recognise(0, line, patterns)).entry:
            event.trail = line  # how the job ended is never outlived
            reader.add(event)
    reader.found.choose_cause(reader.errors, reader.progress)
    return reader.found


def _tail(pieces: Iterable[tuple[int, bytes]]) -> list[Event]:
    """The last lines, with each progress bar in its final state only."""
    tail: deque[tuple[int, str]] = deque(maxlen=LIMITS["tail_lines"])
    for first_number, piece in pieces:
        for number, drawn in reading.lines(piece, first_number):
            line = sign("label").sub("", drawn[:2000], count=1)
            if tail and sign("bar").search(line) and sign("bar").search(tail[-1][1]):
                tail.pop()
            tail.append((number, line))
    return [Event(number, reading.excerpt(line)) for number, line in tail]


def _read_the_end(reader: Reader) -> None:
    """Look among the last lines for evidence of success, for doubts, and for a place to hang."""
    found = reader.found
    spoken = [one for one in found.tail if not sign("script").match(one.text)]
    working = [one.number for one in spoken if sign("progress").search(one.text)]
    reader.progress = max([reader.progress, *working])
    text = "\n".join(one.text for one in spoken)
    for match in sign("success").finditer(text):
        evidence = spoken[text.count("\n", 0, match.end())]
        found.success = evidence if evidence.number >= reader.progress else None
    found.doubts = [
        one
        for one in spoken
        if one.number > reader.progress
        and one.number not in reader.ignored_lines
        and sign("doubt").search(one.text)
        and not sign("mild").search(one.text)
        and _entry_kind(one) not in ("harmless", "warning")
    ]
    # Slurm's own last words do not move the place where the program stopped.
    stalls = [pattern for pattern in all_patterns() if pattern.entry.kind == "stall"]
    own_lines = [one for one in spoken if not SHAPES["from_slurm"].match(one.text)]
    if own_lines:
        stall = recognise(own_lines[-1].number, own_lines[-1].text, stalls)
        if stall.entry:
            found.notes.append(stall)


def _entry_kind(line: Event) -> str:
    patterns = [pattern for pattern in all_patterns() if pattern.may_match(line.text.__contains__)]
    return recognise(line.number, line.text, patterns).kind
