"""What learners are told about a workshop, on its front page and in their first notebook.

Each function returns Markdown, in which the texts of the workshop file are escaped.
"""

from tfhpc import lesson
from tfhpc.checks import sharing
from tfhpc.lesson import programme
from tfhpc.lesson.schedule import Slot, time_of_day, timetable
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import as_text, table


def heading(workshop: Workshop) -> str:
    """Give the title, and then when and where the workshop is, and whom to ask."""
    lines = []
    for date, slots in zip(workshop.dates, timetable(workshop), strict=False):
        hours = f"{time_of_day(slots[0].start)}–{time_of_day(slots[-1].end)}"
        lines.append(f"- **When:** {date:%A} {date.day} {date:%B %Y}, {hours}")
    if workshop.place:
        lines.append(f"- **Where:** {as_text(workshop.place)}")
    for contact in workshop.contacts:
        lines.append(f"- **Contact:** {as_text(contact)}")
    return f"# {as_text(workshop.title)}\n\n" + "\n".join(lines)


def timetables(workshop: Workshop, link: str) -> str:
    """Give a table for each day. `link` is an episode's address, with {} for its name."""
    days = timetable(workshop)
    parts = []
    for number, slots in enumerate(days, 1):
        if len(days) > 1:
            parts.append(f"**Day {number}**")
        rows: list[tuple[object, ...]] = [_row(slot, link) for slot in slots]
        rows.append((time_of_day(slots[-1].end), "End", ""))
        parts.append(table(("Start", "What", "Minutes"), rows, numbers=1))
    return "\n\n".join(parts)


def assumed(workshop: Workshop, link: str) -> str:
    """List the episodes to read beforehand, which the programme relies on and leaves out."""
    taught = {episode.number for episode in workshop.episodes}
    gaps = programme.gaps(workshop.episodes)
    lines = []
    for episode in lesson.episodes():
        topics = [as_text(topic) for _, number, topic in gaps if number == episode.number]
        if topics and episode.number not in taught:
            name = f"[Episode {int(episode.number)}]({link.format(episode.name)})"
            lines.append(f"- {name}: {'; '.join(dict.fromkeys(topics))}.")
    if not lines:
        return ""
    opening = "We will assume the following. If it is new to you, read its episode beforehand."
    return f"{opening}\n\n" + "\n".join(lines)


def privacy(workshop: Workshop) -> str:
    """Say what the checks tell the instructor, if the workshop has a class folder."""
    if not workshop.class_folder:
        return ""
    how_to_stop = "To stop this, run `tfhpc start ~/workbook --no-sharing`."
    return f"## What your instructor sees\n\n{sharing.WHAT_IS_SHARED} {how_to_stop}"


def _row(slot: Slot, link: str) -> tuple[str, str, int]:
    if slot.episode:
        what = f"[{slot.title}]({link.format(slot.episode.name)})"
    else:
        what = as_text(slot.title)
    return time_of_day(slot.start), what, slot.minutes
