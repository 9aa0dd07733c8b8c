"""The timetable of each track, after the workshop's own."""

from tfhpc import lesson
from tfhpc.lesson import welcome
from tfhpc.lesson.schedule import Slot, cautions, time_of_day, timetable
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import table
from tfhpc.sites import Site
from tfhpc.sites.wording import as_text


def render(site: Site, workshop: Workshop | None = None) -> str:
    parts = []
    if workshop:
        parts += ["## This workshop", welcome.timetables(workshop, "../episodes/{}.md")]
        parts += map(as_text, cautions(workshop.reference))
    for track in lesson.TRACKS:
        parts.append(f"## The {track} track")
        days = timetable(track)
        for number, slots in enumerate(days, 1):
            parts += [f"### Day {number}"] if len(days) > 1 else []
            rows = [*map(_row, slots), (time_of_day(slots[-1].end), "End", "", "")]
            parts.append(table(("Start", "What", "Teaching", "Exercises"), rows))
    return "\n\n".join(parts)


def _row(slot: Slot) -> tuple[str, str, str, str]:
    if not (episode := slot.episode):
        return time_of_day(slot.start), slot.title, "", ""
    link = f"[{slot.title}](../episodes/{episode.name}.md)"
    return time_of_day(slot.start), link, f"{episode.teaching} min", f"{episode.exercises} min"
