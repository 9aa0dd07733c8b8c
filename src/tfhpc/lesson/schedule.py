"""A workshop's timetable, computed from the minutes of each item in its programme."""

import datetime
import itertools
from dataclasses import dataclass

from tfhpc import lesson
from tfhpc.lesson import programme
from tfhpc.lesson.programme import Item
from tfhpc.lesson.workshop_file import Workshop

# All of these are minutes.
WELCOME, WRAP_UP = 15, 10
LONGEST_STRETCH = 110  # of episodes with no break
LONGEST_WITHOUT_LUNCH = 300
SHORTEST_LUNCH = 30
EARLIEST_START, MIDNIGHT = 6 * 60, 24 * 60

_LONGEST_COURSE = datetime.timedelta(days=270)
today = datetime.date.today


@dataclass(frozen=True)
class Slot:
    """An item of the programme, with the time at which it begins."""

    start: int  # minutes after midnight
    minutes: int
    title: str
    episode: lesson.Episode | None = None

    @property
    def end(self) -> int:
        return self.start + self.minutes


def time_of_day(minutes: int) -> str:
    """Write minutes after midnight as a clock shows them."""
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def timetable(workshop: Workshop) -> list[list[Slot]]:
    """Return a list of slots for each day."""
    return [_day(items, workshop.start) for items in workshop.days]


def cautions(workshop: Workshop) -> list[str]:
    """Say what an instructor should know about their programme. None of it is forbidden."""
    notes = _missing_episodes(workshop.episodes)
    if workshop.start < EARLIEST_START:
        start = time_of_day(workshop.start)
        notes.append(f"The start is {start} at night. Times are on the 24-hour clock.")
    if workshop.dates != sorted(set(workshop.dates)):
        notes.append("The dates are out of order, or one of them is given twice.")
    if workshop.dates and max(workshop.dates) - min(workshop.dates) > _LONGEST_COURSE:
        notes.append("The dates are more than nine months apart. Check their years.")
    for day in timetable(workshop):
        notes += _long_stretches(day)
        end = day[-1].end
        has_lunch = any(slot.minutes >= SHORTEST_LUNCH and not slot.episode for slot in day)
        if end - day[0].start > LONGEST_WITHOUT_LUNCH and not has_lunch:
            notes.append(f"A day that ends at {time_of_day(end)} has no lunch.")
        if end > MIDNIGHT:
            notes.append(f"A day runs past midnight, until {time_of_day(end)}.")
    return notes


def dates_have_passed(workshop: Workshop) -> str:
    """Say so if the workshop is over, since in its preparation that is a mistyped date.

    Its file must still open, for the learners' copies and for marking.
    """
    if not workshop.dates or max(workshop.dates) >= today():
        return ""
    return f"The workshop's last day, {max(workshop.dates)}, has passed. Correct its dates."


def _day(items: list[Item], start: int) -> list[Slot]:
    slots = [Slot(start, WELCOME, "Welcome; everyone starts Jupyter")]
    for item in [*items, Item("Wrap-up; everyone stops Jupyter", WRAP_UP)]:
        slots.append(Slot(slots[-1].end, item.minutes, item.title, item.episode))
    return slots


def _missing_episodes(episodes: list[lesson.Episode]) -> list[str]:
    taught = [episode.number for episode in episodes]
    notes = []
    for episode, number, topic in programme.gaps(episodes):
        where = "comes later" if number in taught else "is left out"
        notes.append(f"Episode {episode.number} relies on {number}, which {where}: {topic}.")
    return notes


def _long_stretches(day: list[Slot]) -> list[str]:
    notes = []
    for are_episodes, slots in itertools.groupby(day, lambda slot: slot.episode is not None):
        stretch = list(slots)
        minutes = stretch[-1].end - stretch[0].start
        if are_episodes and minutes > LONGEST_STRETCH:
            notes.append(f"From {time_of_day(stretch[0].start)}, {minutes} minutes have no break.")
    return notes
