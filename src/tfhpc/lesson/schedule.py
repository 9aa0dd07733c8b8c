"""Timetables, computed from the minutes that each episode states.

A `track` is the name of a shipped workshop, or the path of an instructor's file.
"""

import itertools
from dataclasses import dataclass

from tfhpc import lesson
from tfhpc.lesson import programme, workshop_file
from tfhpc.lesson.programme import BREAK, LUNCH, Item

__all__ = ["BREAK", "LUNCH", "Slot", "cautions", "time_of_day", "timetable", "track_episodes"]

WELCOME, WRAP_UP = 15, 10
LONGEST_STRETCH = 110  # minutes of episodes without a break
MORNING = 180  # a day much longer than this needs lunch


@dataclass(frozen=True)
class Slot:
    start: int  # minutes after midnight
    minutes: int
    title: str
    episode: lesson.Episode | None = None

    @property
    def end(self) -> int:
        return self.start + self.minutes


def time_of_day(minutes: int) -> str:
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def track_episodes(track: str) -> list[lesson.Episode]:
    return workshop_file.load(track).episodes


def timetable(track: str, start: int | None = None) -> list[list[Slot]]:
    """One list of slots for each day."""
    workshop = workshop_file.load(track)
    return [_day(day, workshop.start if start is None else start) for day in workshop.days]


def cautions(track: str) -> list[str]:
    """What an instructor should know about their choice. None of it is forbidden."""
    episodes = track_episodes(track)
    taught, notes = [episode.number for episode in episodes], []
    for episode, number, topic in programme.gaps(episodes):
        fate = "comes later" if number in taught else "is left out"
        notes.append(f"Episode {episode.number} relies on {number}, which {fate}: {topic}.")
    for day in timetable(track):
        for is_taught, stretch in itertools.groupby(day, lambda slot: bool(slot.episode)):
            first, *_, last = list(stretch) * 2
            if is_taught and (minutes := last.end - first.start) > LONGEST_STRETCH:
                notes.append(f"From {time_of_day(first.start)}, {minutes} minutes have no break.")
        has_lunch = any(slot.minutes >= LUNCH / 2 and not slot.episode for slot in day)
        if day[-1].end - day[0].start > MORNING + 2 * LUNCH and not has_lunch:
            notes.append(f"A day that ends at {time_of_day(day[-1].end)} has no lunch.")
    return notes


def _day(items: list[Item], start: int) -> list[Slot]:
    slots = [Slot(start, WELCOME, "Welcome; everyone starts Jupyter")]
    for item in [*items, Item("Wrap-up; everyone stops Jupyter", WRAP_UP)]:
        slots.append(Slot(slots[-1].end, item.minutes, item.title, item.episode))
    return slots
