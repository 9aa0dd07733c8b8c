"""What a log holds, and which of it is the cause."""

from dataclasses import dataclass, field

from tfhpc.explain import memory
from tfhpc.explain.table import LIMITS, WORDING, Entry, regex

MOST_FAILURES = LIMITS["failures"]


@dataclass(eq=False)
class Event:
    """One thing that a log shows, such as an error, with the entry that recognises it."""

    number: int  # 0 for what Slurm says, which is not in the log
    text: str
    entry: Entry | None = None
    place: str = ""  # the last line of the user's own code in a traceback
    hint: Entry | None = None  # what such an error means, when its cause is not known
    trail: str = ""  # of an exception: "FILE:FUNCTION > FILE:FUNCTION > MESSAGE @ CODE"
    is_mild: bool = False  # the message of a failure, in a line that calls itself a warning
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)

    @property
    def kind(self) -> str:
        if self.is_mild:
            return "warning"
        return self.entry.kind if self.entry else "unknown"

    @property
    def is_certain(self) -> bool:
        """Whether the message itself proves what its entry says."""
        if not self.entry or self.is_mild:
            return False
        is_proved = self.entry.proof and regex(self.entry.proof).search(self.text)
        return self.entry.proves == "cause" or bool(is_proved)

    @property
    def headline(self) -> str:
        """The entry's title, marked as a guess unless the message proves it."""
        if not self.entry:
            return WORDING["unknown"]
        if self.is_certain or (self.entry.proves == "title" and not self.is_mild):
            return self.entry.title
        return WORDING["usual_cause"].format(title=self.entry.title)

    @property
    def name(self) -> str:
        return self.entry.name if self.entry else "unknown"

    @property
    def lines(self) -> list[str]:
        """The decisive lines."""
        if self.entry:
            before = self.before if self.kind == "echo" else []
            return [*before, self.text, *self.after[: self.entry.more_lines]]
        return [self.text] if self.trail else [*self.before, self.text, *self.after[:2]]

    @property
    def particulars(self) -> list[str]:
        entry = self.entry or self.hint
        said = entry.particulars(" ".join([*self.lines, self.trail])) if entry else []
        if figures := memory.reached_and_allowed(self.text):
            said.append(WORDING["memory"].format(used=figures[0], limit=figures[1]))
        return said

    @property
    def is_often_outlived(self) -> bool:
        return self.kind in ("general", "unknown") or self.is_set_up

    @property
    def is_set_up(self) -> bool:
        return bool(self.entry and self.entry.set_up) and not self.trail

    def is_outlived(self, progress: int) -> bool:
        """Whether training went on after it. Not for an exception: streams get out of order."""
        lasting = self.trail or (self.entry and self.entry.lasting)
        return self.number < progress and not lasting

    def explains(self, other: "Event") -> bool:
        if self.is_mild and not other.entry:  # nothing links the warning to an unknown error
            return False
        return self.entry is not None and other.name in self.entry.explains


@dataclass
class Diagnosis:
    """The events of one log, sorted by what they mean for the job."""

    failures: list[Event] = field(default_factory=list)
    # A sign that something failed, such as an exit code. It counts only if nothing says more.
    symptom: Event | None = None
    notes: list[Event] = field(default_factory=list)  # warnings and harmless lines
    empty: bool = True
    outlived: list[Event] = field(default_factory=list)  # errors that did not stop the job
    success: Event | None = None
    doubts: list[Event] = field(default_factory=list)  # among the last lines
    tail: list[Event] = field(default_factory=list)

    @property
    def first(self) -> Event | None:
        return self.failures[0] if self.failures else self.symptom

    @property
    def verdict(self) -> str:
        if self.first:
            return "failed"
        return "succeeded" if self.success and not self.doubts else "undecided"

    def choose_cause(self, errors: list[Event], progress: int) -> None:
        """Put the cause first. `progress` is the last line on which training was under way."""
        errors = self._without_outlived(errors, progress)
        if not errors:
            return
        failures = [one for one in errors if is_failure(one)]
        symptoms = [one for one in errors if not is_failure(one)]
        symptoms.sort(key=lambda one: one.kind == "echo")  # an exit code says least

        cause = _deepest_cause((failures or symptoms)[0], [*failures, *symptoms, *self.notes])
        self.notes = [one for one in self.notes if one.entry is not cause.entry]
        if failures or cause not in symptoms:
            later = [one for one in failures if one is not cause and not _follows(one, cause)]
            self.failures = [cause, *later][:MOST_FAILURES]
        if cause in symptoms:
            self.symptom = cause
        elif symptoms:
            self.symptom = symptoms[0]

    def _without_outlived(self, errors: list[Event], progress: int) -> list[Event]:
        """Move the errors that did not stop the job to `outlived`, and return the others."""
        outlived = [one for one in errors if one.is_outlived(progress)]
        if not self.success and all(one in outlived or one.kind == "echo" for one in errors):
            # With nothing else to go on, the progress may only have been written out late.
            outlived = [one for one in outlived if one.is_often_outlived]
        errors = [one for one in errors if one not in outlived]
        unrelated = [one for one in errors if any(_is_unrelated(one, later) for later in errors)]
        self.outlived = sorted([*self.outlived, *outlived, *unrelated], key=lambda one: one.number)
        return [one for one in errors if one not in unrelated]


def _deepest_cause(first: Event, events: list[Event]) -> Event:
    """Follow the events that explain one another, from the first error to what lies behind it."""
    # A line of set-up cannot be the cause of what came before it.
    others = [one for one in events if not (one.is_set_up and one.number > first.number)]
    cause = first
    while True:
        others = [one for one in others if one is not cause]
        deeper = next((one for one in others if one.explains(cause)), None)
        if not deeper:
            return cause
        cause = deeper


def is_failure(event: Event) -> bool:
    """Whether it says what went wrong, and not only that something did."""
    return event.kind in ("failure", "general") or (not event.entry and bool(event.trail))


def _follows(one: Event, cause: Event) -> bool:
    """Whether it is a consequence of the cause, or the rest of its message."""
    if cause.entry and cause.entry.set_up and one.entry and one.entry.after_set_up:
        return True
    return cause.explains(one) or (
        not (cause.trail or one.trail) and one.number <= cause.number + 3
    )


def _is_unrelated(complaint: Event, later: Event) -> bool:
    """A script carries on after a line of set-up fails, and may then fail for another reason."""
    if not complaint.is_set_up:
        return False
    if 0 < later.number <= complaint.number or later.kind == "echo" or complaint.explains(later):
        return False
    if later.entry:
        return not (later.entry.set_up or later.entry.after_set_up)
    return complaint.kind == "general" and bool(later.trail)
