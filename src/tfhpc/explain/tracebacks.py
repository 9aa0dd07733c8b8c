"""Read a log line by line, so that each chain of tracebacks counts as one failure."""

import re
from collections import Counter, deque
from collections.abc import Callable

from tfhpc.explain.diagnosis import Diagnosis, Event, is_failure
from tfhpc.explain.matching import recognise
from tfhpc.explain.reading import excerpt
from tfhpc.explain.table import LIMITS, READING, SHAPES, Pattern, sign

_DIGITS = re.compile(r"\d+")


class Reader:
    """Gathers errors and notes. `Diagnosis.choose_cause` then chooses among the errors."""

    def __init__(self) -> None:
        self.found = Diagnosis()
        self.errors: list[Event] = []
        self.patterns: list[Pattern] = []
        self.counts: Counter[str] = Counter()  # by entry, so that endless repeats are passed over
        self.progress = 0
        self.warning_ends = 0  # the last line that may belong to the latest warning
        self.previous: deque[str] = deque(maxlen=3)
        self.listening: list[Event] = []  # those that still collect the lines after them
        self.in_traceback: Event | None = None
        self.ignored = False  # Python says so of an exception during its own clean-up
        self.ignored_lines: deque[int] = deque(maxlen=100)
        self.prefix = ""
        self.code = ""  # the line of source at `place`
        self.wants_code = False
        self.place = ""
        self.frames: deque[str] = deque(maxlen=30)
        self.last: Event | None = None  # the exception that a chain or a message continues
        self.chain: re.Match[str] | None = None
        self.message_lines = 0  # how many more lines may hold that message

    def needs(self, digest: str) -> bool:
        """Whether a piece of the log could hold anything new, and so must be read line by line."""
        if self.in_traceback or self.message_lines or self.listening:
            return True
        settled = {one.name for one in self.errors if not one.is_outlived(self.progress)}
        settled |= {one.name for one in self.found.notes if not one.is_mild}
        mild = {one.name for one in self.found.outlived}
        mild |= {one.name for one in self.found.notes if one.is_mild}
        patterns = [pattern for pattern in self.patterns if pattern.entry.name not in settled]
        patterns = [p for p in patterns if self.counts[p.entry.name] < LIMITS["repeats"]]
        if any(p.entry.name not in mild and p.entry.kind != "hint" for p in patterns):
            return True
        searches: list[Callable[[str], object]] = [
            pattern.search for pattern in patterns if pattern.entry.kind != "hint"
        ]
        if any(clue in digest for clue in READING["clues"]):
            if self.counts["exception"] < LIMITS["repeats"]:
                searches += [SHAPES["traceback"].search, SHAPES["exception"].match]
            if self.counts["unknown"] < LIMITS["repeats"]:
                searches.append(sign("error").search)
        lines = digest.split("\n") if searches else []
        return any(
            not sign("mild").search(line) for search in searches for line in filter(search, lines)
        )

    def read(self, number: int, line: str) -> None:
        for event in self.listening:
            event.after.append(excerpt(line))
        self.listening = [one for one in self.listening if len(one.after) < 6]
        # A logger may put the same words before every line of a traceback.
        if start := SHAPES["traceback"].search(line):
            self.prefix = _DIGITS.sub(r"\\d+", re.escape(line[: start.start()][:200]))
        elif self.prefix and (prefix := re.match(self.prefix, line)):
            line = line[prefix.end() :]
        if self.ignored or "Exception ignored" in line:
            self.ignored_lines.append(number)
        is_code = bool(self.previous and SHAPES["frame"].match(self.previous[-1]))
        if is_code and self.wants_code:
            self.code = excerpt(line)
        if SHAPES["traceback"].search(line) or SHAPES["frame"].match(line):
            self._frame(number, line)
        elif chain := SHAPES["chain"].match(line):
            self.chain, self.message_lines = chain, 0
        elif self.last and self.message_lines and not self.in_traceback:
            if not (is_code and SHAPES["source"].match(line)):
                self._continue(self.last, number, line)
        elif SHAPES["exception"].match(line) or (
            self.in_traceback and SHAPES["any_exception"].match(line)
        ):
            self._exception(number, line)
        elif self.last and SHAPES["advice"].match(line):
            self.last.text += f"\n{line[:500]}"
        elif not (self.in_traceback and SHAPES["source"].match(line)):
            self._plain(number, line)
        self.previous.append(line[:500])

    def end_traceback(self) -> None:
        """A traceback that is cut off before its message still shows that something failed."""
        if self.in_traceback and not self.ignored:
            self.in_traceback.place = self.place
            self.errors.append(self.in_traceback)

    def _frame(self, number: int, line: str) -> None:
        if frame := SHAPES["frame"].match(line):
            where = frame[1] or frame[2]
            self.frames.append(f"{where[-200:]}:{frame[4] or ''}".replace(" ", "_"))
            self.wants_code = not SHAPES["library"].search(where)
            if self.wants_code:
                self.place = excerpt(f"{where}, line {frame[3]}")
        else:
            self.ignored |= "Exception ignored" in line
            self.in_traceback, self.place = Event(number, excerpt(line)), ""
            self.frames.clear()
        if not self.ignored and len(parts := SHAPES["run_on"].split(line)) > 1:
            self._exception(number, parts[-1])

    def _plain(self, number: int, line: str) -> None:
        if sign("script").match(line):
            return
        event = recognise(number, line, self.patterns)
        if SHAPES["warning"].search(line):
            self.warning_ends = number + LIMITS["warning_lines"]
        event.is_mild = self._only_warns(event, line)
        if not event.entry and sign("progress").search(line):
            self.progress = number
        elif event.kind in ("general", "symptom") and sign("mild").search(line):
            # A family's words are too common to make a failure of a line that calls itself a note.
            _add_once(self.found.outlived, event)
        elif event.entry or (sign("error").search(line) and not sign("mild").search(line)):
            event.before = [excerpt(one) for one in self.previous]
            self.add(event)

    def _only_warns(self, event: Event, line: str) -> bool:
        """Libraries also print a failure's message when they have caught it, and carry on."""
        if not event.entry or event.kind != "failure" or event.entry.lasting:
            return False
        if sign("mild").search(line):
            return True
        is_error = sign("error").search(line) or SHAPES["names_an_error"].search(line)
        return event.entry.raised and event.number <= self.warning_ends and not is_error

    def _exception(self, number: int, line: str) -> None:
        trail = " > ".join([*self.frames, excerpt(line)])
        if self.place:
            trail += f" @ {self.code}"
        event = recognise(number, line, self.patterns, trail)
        event.place = self.place
        ignored = self.ignored
        chain = self.chain
        traced = self.in_traceback or self.frames
        # The exception ends its traceback.
        self.in_traceback = None
        self.ignored = False
        self.chain = None
        self.place = ""
        self.frames.clear()
        if ignored:
            return
        if event.kind == "harmless" and traced:  # as a line of the log, but not when it is raised
            event.entry = None
        if event.kind == "warning":
            _add_once(self.errors, event)
        elif not (chain and self.last):
            self.add(event)
        elif _supersedes(event, self.last, was_handled=not chain[1]):
            vars(self.last).update(vars(event))
        else:
            self.last.place = self.last.place or event.place
        if event.kind not in ("failure", "harmless") and SHAPES["message_follows"].search(line):
            self.message_lines = 4

    def _continue(self, exception: Event, number: int, line: str) -> None:
        """Keras, TensorFlow and PyTorch give the real message some lines below the exception."""
        if SHAPES["preamble"].match(line):
            return
        if SHAPES["from_slurm"].match(line):
            self.message_lines = 0
            self._plain(number, line)
            return
        message = recognise(number, line, self.patterns)
        known = message.kind in ("failure", "general", "symptom")
        if known or self.message_lines == 4:
            exception.text += f"\n{message.text}"
        self.message_lines = 0 if known else self.message_lines - 1
        if known and exception.kind != "failure":
            exception.entry = message.entry
            if sum(_same(exception, one) for one in self.errors) > 1:
                self.errors.remove(exception)
        exception.hint = message.hint or exception.hint
        if not self.message_lines:
            self.frames.clear()

    def add(self, event: Event) -> None:
        if event.kind in ("harmless", "warning"):
            _add_once(self.found.notes, event)
        elif earlier := next((one for one in self.errors if _same(one, event)), None):
            if earlier.is_outlived(self.progress):
                vars(earlier).update(vars(event))  # outlived once, and here it is again
                self.listening = [one for one in self.listening if one is not earlier]
            earlier.place = earlier.place or event.place
            earlier.trail = earlier.trail or event.trail
        elif event.entry or self._has_room(event):
            self.errors.append(event)
            self.listening.append(event)
        if event.trail or is_failure(event):
            self.last = event
        self.counts["exception" if event.trail else event.name] += 1

    def _has_room(self, unknown: Event) -> bool:
        """Of unknown exceptions the first are kept, and of unknown lines those not outlived."""
        alike = [
            one for one in self.errors if not one.entry and bool(one.trail) == bool(unknown.trail)
        ]
        if len(alike) >= LIMITS["unknown"] and alike[0].is_outlived(self.progress):
            self.errors.remove(alike.pop(0))
        return len(alike) < LIMITS["unknown"]


def _supersedes(later: Event, earlier: Event, was_handled: bool) -> bool:
    """Which of two chained exceptions is the cause."""
    if earlier.kind == "failure":
        return later.explains(earlier)
    if later.kind in ("symptom", "echo"):
        return False
    # An error that was being handled is the cause only if the table says that it is one.
    return later.kind == "failure" or was_handled or bool(later.entry and not earlier.entry)


def _add_once(events: list[Event], event: Event) -> None:
    if not any(_same(event, other) for other in events):
        events.append(event)


def _same(one: Event, other: Event) -> bool:
    return one.entry is other.entry and (one.entry is not None or one.text == other.text)
