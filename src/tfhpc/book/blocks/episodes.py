"""The front page's table of episodes and tracks."""

from tfhpc import lesson
from tfhpc.markdown import table
from tfhpc.sites import Site

_HEADINGS = {"half-day": "Half day", "one-day": "One day", "two-day": "Two days"}


def render(site: Site) -> str:
    rows = []
    totals = dict.fromkeys(_HEADINGS, 0)
    for episode in lesson.episodes():
        minutes = episode.teaching + episode.exercises
        name = f"{int(episode.number)}. [{episode.title}](episodes/{episode.name}.md)"
        if not episode.tracks:
            name += f" (optional, {minutes} minutes)"
        rows.append([name, *(minutes if track in episode.tracks else "" for track in _HEADINGS)])
        for track in totals.keys() & episode.tracks:
            totals[track] += minutes
    rows.append(["**In all**", *(f"**{total}**" for total in totals.values())])
    return table(("Episode", *_HEADINGS.values()), rows, numbers=len(_HEADINGS))
