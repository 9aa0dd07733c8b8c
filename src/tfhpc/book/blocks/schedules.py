"""The timetable of each track, after the workshop's own."""

from tfhpc import lesson
from tfhpc.lesson import welcome, workshop_file
from tfhpc.lesson.schedule import Slot, cautions, time_of_day, timetable
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import as_text, table
from tfhpc.sites import Site


def render(site: Site, workshop: Workshop | None) -> str:
    parts = []
    if workshop:
        parts.append("## This workshop")
        parts.append(welcome.timetables(workshop, "../episodes/{}.md"))
        parts += [as_text(caution) for caution in cautions(workshop)]
    for track in lesson.TRACKS:
        parts.append(f"## The {track} track")
        days = timetable(workshop_file.load(track))
        for number, slots in enumerate(days, 1):
            if len(days) > 1:
                parts.append(f"### Day {number}")
            rows = [_row(slot) for slot in slots]
            rows.append((time_of_day(slots[-1].end), "End", "", ""))
            parts.append(table(("Start", "What", "Teaching", "Exercises"), rows))
    return "\n\n".join(parts)


def _row(slot: Slot) -> tuple[str, str, str, str]:
    start, episode = time_of_day(slot.start), slot.episode
    if not episode:
        return start, slot.title, "", ""
    link = f"[{slot.title}](../episodes/{episode.name}.md)"
    return start, link, f"{episode.teaching} min", f"{episode.exercises} min"
