"""What learners are told about a workshop, on its front page and in their first notebook."""

from tfhpc import lesson
from tfhpc.checks.sharing import NOTICE
from tfhpc.lesson import programme
from tfhpc.lesson.schedule import Slot, time_of_day, timetable
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import table
from tfhpc.sites.wording import as_text


def heading(workshop: Workshop) -> str:
    days = timetable(workshop.reference)
    when = [
        f"{date:%A} {date.day} {date:%B %Y}, {time_of_day(day[0].start)}–{time_of_day(day[-1].end)}"
        for date, day in zip(workshop.dates, days, strict=False)
    ]
    facts = {"When": when, "Where": [workshop.place], "Contact": workshop.contacts}
    lines = [f"- **{name}:** {as_text(v)}" for name, values in facts.items() for v in values if v]
    return f"# {as_text(workshop.title)}\n\n" + "\n".join(lines)


def timetables(workshop: Workshop, link: str) -> str:
    """`link` is an episode's address, with {} for its name."""

    def row(slot: Slot) -> tuple[str, str, int]:
        title = slot.episode and f"[{slot.title}]({link.format(slot.episode.name)})"
        return time_of_day(slot.start), title or as_text(slot.title), slot.minutes

    days, parts = timetable(workshop.reference), []
    for number, slots in enumerate(days, 1):
        parts += [f"**Day {number}**"] * (len(days) > 1)
        rows = [*map(row, slots), (time_of_day(slots[-1].end), "End", "")]
        parts.append(table(("Start", "What", "Minutes"), rows, numbers=1))
    return "\n\n".join(parts)


def assumed(workshop: Workshop, link: str) -> str:
    """The episodes to read beforehand, because the programme relies on them and leaves them out."""
    left_out = {e.number: e for e in lesson.episodes()}
    for episode in workshop.episodes:
        left_out.pop(episode.number, None)
    topics: dict[str, dict[str, None]] = {}
    for _, number, topic in programme.gaps(workshop.episodes):
        topics.setdefault(number, {})[as_text(topic)] = None
    lines = [
        f"- [Episode {int(number)}]({link.format(episode.name)}): {'; '.join(topics[number])}."
        for number, episode in left_out.items()
        if number in topics
    ]
    opening = "We will assume the following. If it is new to you, read its episode beforehand.\n\n"
    return opening + "\n".join(lines) if lines else ""


def privacy(workshop: Workshop) -> str:
    return f"## What your instructor sees\n\n{NOTICE}" if workshop.class_folder else ""
