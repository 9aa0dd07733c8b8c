"""A workshop's plan: its timetable, the queue for its GPUs, and the letter to send."""

from collections import defaultdict
from dataclasses import replace

from tfhpc.lesson import Episode
from tfhpc.lesson.schedule import Slot, cautions, time_of_day, timetable
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import table
from tfhpc.sites import Site
from tfhpc.workshop import letter
from tfhpc.workshop.demand import Demand, demands, submissions


def plan(workshop: Workshop, site: Site) -> str:
    """Write the whole plan for a terminal. The workshop must give its students and GPUs."""
    title = f"A {workshop.path.stem} workshop" if workshop.is_track else f"{workshop.title},"
    parts = [f"# {title} for {workshop.students} students on {workshop.gpus} GPUs"]
    notes = cautions(workshop) + misfits(workshop, site)
    if notes:
        parts.append("## Look at these first")
        parts.append("\n".join(f"- {note}" for note in notes))
    days = timetable(workshop)
    for number, slots in enumerate(days, 1):
        parts.append(f"## Day {number}" if len(days) > 1 else "## Schedule")
        parts.append(_day_table(slots))
    parts += [
        "## Queue waits",
        f"Estimates, if everyone submits at once and a job takes {workshop.job_minutes} minutes "
        "(--job-minutes).\nThe last column is what fits into the episode.",
        queue_table(workshop, site),
        "## To send to the administrators",
        letter.request(workshop, site),
    ]
    return "\n\n".join(parts)


def queue_table(workshop: Workshop, site: Site) -> str:
    """Make a table of each GPU script, with how long the last student waits for it."""
    rows = []
    for episode, need in demands(workshop.episodes, site):
        gpus = f"{need.jobs_each} × {need.gpus}" if need.jobs_each > 1 else need.gpus
        minutes = need.longest_wait(workshop)
        wait = "never starts" if minutes is None else f"{minutes} min"
        rows.append(
            (episode.number, need.script, gpus, wait, _who_submits(need, episode, workshop))
        )
    return table(("Episode", "Script", "GPUs", "Longest wait", "Who submits"), rows)


def misfits(workshop: Workshop, site: Site) -> list[str]:
    """Name the episodes whose jobs outlast them, if everyone submits all that the core asks for."""
    submitted = defaultdict(list)
    for episode, need in demands(workshop.episodes, site):
        if need.script in submissions(episode):
            submitted[episode].append(need)
    notes = []
    for episode, needs in submitted.items():
        lasts = episode.teaching + episode.exercises
        taken = _minutes_taken(needs, workshop)
        if taken is not None and taken <= lasts:
            continue
        problem = "would never start" if taken is None else f"take {taken} minutes"
        enough = _enough_gpus(needs, workshop, lasts)
        fix = f"Ask for {enough} GPUs, or share jobs." if enough else "Submit them earlier."
        notes.append(
            f"Episode {episode.number} does not fit: its jobs {problem},"
            f" and it lasts {lasts}. {fix}"
        )
    return notes


def _day_table(slots: list[Slot]) -> str:
    rows = [(time_of_day(slot.start), str(slot.minutes), slot.title) for slot in slots]
    rows.append((time_of_day(slots[-1].end), "", "End"))
    return table(("Start", "Minutes", "What"), rows)


def _who_submits(need: Demand, episode: Episode, workshop: Workshop) -> str:
    advice = need.advice(workshop, episode.teaching + episode.exercises)
    is_tight = advice == "everyone" and need.advice(workshop, episode.exercises) != "everyone"
    if is_tight and not need.is_of_project:  # Learners must write their own script first.
        advice = "everyone, as the episode starts"
    return advice if need.script in submissions(episode) else f"optional: {advice}"


def _minutes_taken(needs: list[Demand], workshop: Workshop) -> int | None:
    """Return the time until all these jobs have ended, or None if one can never start."""
    minutes = 0
    for need in needs:
        waves = need.waves(workshop)
        if waves is None:
            return None
        minutes += waves * workshop.job_minutes
    return minutes


def _enough_gpus(needs: list[Demand], workshop: Workshop, minutes: int) -> int | None:
    """Find the fewest GPUs on which these jobs end in time, or None if no number is enough."""
    all_at_once = sum(need.gpus * need.jobs_each for need in needs) * workshop.students
    for gpus in range(workshop.gpus, all_at_once + 1):
        taken = _minutes_taken(needs, replace(workshop, gpus=gpus))
        if taken is not None and taken <= minutes:
            return gpus
    return None
