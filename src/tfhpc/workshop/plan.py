"""The plan as Markdown, which reads well in a terminal too. The book shows the same text."""

import datetime
import itertools
from dataclasses import replace

from tfhpc.lesson import workshop_file
from tfhpc.lesson.schedule import Slot, cautions, time_of_day, timetable, track_episodes
from tfhpc.markdown import table
from tfhpc.sites import Site
from tfhpc.sites.resources import JUPYTER_CORES, JUPYTER_GB
from tfhpc.workshop.demand import Class, Demand, demands, submissions
from tfhpc.workshop.letter import MARGIN, request

__all__ = ["JUPYTER_CORES", "JUPYTER_GB", "MARGIN", "plan", "queue_table", "request"]


def day_table(slots: list[Slot]) -> str:
    rows = [(time_of_day(slot.start), slot.minutes, slot.title) for slot in slots]
    return table(("Start", "Minutes", "What"), [*rows, (time_of_day(slots[-1].end), "", "End")])


def queue_table(group: Class, site: Site) -> str:
    rows = []
    for episode, need in demands(track_episodes(group.track), site):
        wait = need.longest_wait(group)
        size = f"{need.tasks} × {need.gpus}" if need.tasks > 1 else need.gpus
        waiting = "never starts" if wait is None else f"{wait} min"
        advice = need.advice(group, episode.teaching + episode.exercises)
        if advice == "everyone" and need.advice(group, episode.exercises) != advice:
            advice = "everyone, as the episode starts"
        if need.script not in submissions(episode):
            advice = f"optional: {advice}"
        rows.append((episode.number, need.script, size, waiting, advice))
    return table(("Episode", "Script", "GPUs", "Longest wait", "Who submits"), rows)


def misfits(group: Class, site: Site) -> list[str]:
    """The episodes whose jobs outlast them, if everyone submits all that the core asks for."""
    found = []
    needs = demands(track_episodes(group.track), site)
    for episode, pairs in itertools.groupby(needs, lambda pair: pair[0]):
        asked = [need for _, need in pairs if need.script in submissions(episode)]
        minutes, taken = episode.teaching + episode.exercises, _minutes(asked, group)
        if taken > minutes:
            most = sum(need.gpus * need.tasks for need in asked) * group.students
            counts = range(group.gpus, most + 1)
            enough = next(
                (n for n in counts if _minutes(asked, replace(group, gpus=n)) <= minutes), 0
            )
            takes = "would never start" if taken == float("inf") else f"take {taken:.0f} minutes"
            found.append(
                f"Episode {episode.number} does not fit: its jobs {takes}, and it lasts {minutes}. "
                + (f"Ask for {enough} GPUs, or share jobs." if enough else "Submit them earlier.")
            )
    return found


def _minutes(needs: list[Demand], group: Class) -> float:
    return sum(need.waves(group) or float("inf") for need in needs) * group.job_minutes


def plan(group: Class, site: Site, start: int | None, date: datetime.date | None) -> str:
    workshop, days = workshop_file.load(group.track), timetable(group.track, start)
    title = f"A {workshop.path.stem} workshop" if workshop.is_track else f"{workshop.title},"
    parts = [f"# {title} for {group.students} students on {group.gpus} GPUs"]
    if notes := [*cautions(group.track), *misfits(group, site)]:
        parts += ["## Look at these first", "\n".join(f"- {note}" for note in notes)]
    for number, slots in enumerate(days, 1):
        parts += [f"## Day {number}" if len(days) > 1 else "## Schedule", day_table(slots)]
    parts += [
        "## Queue waits",
        f"Estimates, if everyone submits at once and a job takes {group.job_minutes} minutes "
        "(--job-minutes).\nThe last column is what fits into the episode.",
        queue_table(group, site),
        "## To send to the administrators",
        request(group, site, start, date),
    ]
    return "\n\n".join(parts)
