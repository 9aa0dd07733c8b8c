"""The class by exercise: who has it right, who is stuck on what, and how far each project is."""

import statistics
import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass

from tfhpc.checks import CORRECT, NOT_YET
from tfhpc.checks.starters import is_project_step
from tfhpc.lesson import Episode
from tfhpc.lesson.exercises import check_names
from tfhpc.markdown import table
from tfhpc.workshop.class_folder import Entry

STUCK_TRIES, STUCK_MINUTES = 3, 3
_Tries = dict[str, list[Entry]]  # each learner's tries at one exercise


@dataclass(frozen=True)
class Tally:
    """How the class stands with one exercise. Each learner counts once."""

    episode: str
    name: str
    solved_by: set[str]
    diagnoses: dict[str, str]  # the latest of each learner who has tried it and not solved it
    untried: int
    usual_time: float  # the median of when each learner first tried it

    @property
    def commonest(self) -> tuple[str, int]:
        """The diagnosis that most learners have now, and how many have it."""
        counts = Counter(sorted(self.diagnoses.values()))
        return counts.most_common(1)[0] if counts else ("", 0)


@dataclass(frozen=True)
class Stuck:
    """A learner, and an exercise that they have struggled with and not solved."""

    user: str
    exercise: str
    diagnosis: str
    tries: int
    minutes_since_first: int
    minutes_since_last: int

    @property
    def effort(self) -> str:
        tries = "1 try" if self.tries == 1 else f"{self.tries} tries"
        effort = f"{tries} in {self.minutes_since_first} min"
        if self.tries > 1 and self.minutes_since_last >= STUCK_MINUTES:
            effort += f", the last {self.minutes_since_last} min ago"
        return effort


@dataclass(frozen=True)
class Progress:
    """All that the verdicts show."""

    everyone: list[str]
    exercises: list[Tally]  # those that somebody has tried, in the programme's order
    steps: list[Tally]  # of the research project, tried or not
    stuck: list[Stuck]  # the latest try first
    not_started: set[str]
    not_joined: set[str]

    @property
    def active(self) -> int:
        return len(self.everyone) - len(self.not_started) - len(self.not_joined)

    @property
    def stuck_learners(self) -> set[str]:
        return {one.user for one in self.stuck}

    def furthest_step(self, user: str) -> Tally | None:
        """Return the last step of the project that a learner has passed."""
        return next((step for step in reversed(self.steps) if user in step.solved_by), None)


def measure(
    entries: list[Entry], taught: list[Episode], others: list[Episode], roll: list[str], now: float
) -> Progress:
    """Sum up the class's verdicts, which come oldest first. `others` are not on the programme."""
    joined = {entry.user for entry in entries}
    everyone = joined.union(roll)
    tries: dict[str, _Tries] = defaultdict(dict)
    for entry in entries:
        if entry.verdict in (CORRECT, NOT_YET):  # Run All leaves "still to do" everywhere.
            tries[entry.exercise].setdefault(entry.user, []).append(entry)
    active = {user for by_user in tries.values() for user in by_user}

    exercises, steps = [], []
    for episode in taught + others:
        names = check_names(episode.path)
        _drop_early_tries(tries, [name for name in names if is_project_step(name)])
        for name in names:
            tally = _tally(episode, name, tries[name], len(everyone))
            if tries[name]:
                exercises.append(tally)
            if is_project_step(name) and (tries[name] or episode in taught):
                steps.append(tally)

    unsolved = [own for by_user in tries.values() for own in by_user.values() if not _solved(own)]
    unsolved.sort(key=lambda own: (-own[-1].time, own[-1].user))
    return Progress(
        everyone=sorted(everyone),
        exercises=exercises,
        steps=sorted(steps, key=lambda step: step.episode),
        stuck=[_stuck(own, now) for own in unsolved if _is_struggle(own, now)],
        not_started=joined - active,
        not_joined=everyone - joined,
    )


def report(progress: Progress) -> str:
    """Describe the class for a terminal."""
    lines = [f"Class: {len(progress.everyone)}. Have tried an exercise: {progress.active}."]
    if progress.exercises:
        header = ("Exercise", "Correct", "Not yet", "Untried", "Commonest diagnosis")
        lines.append(table(header, [_row(tally) for tally in progress.exercises]))
    lines.append(f"Stuck: {len(progress.stuck_learners)}")
    for one in progress.stuck:
        lines.append(f"  {one.user}  {one.exercise}, {one.effort}: {one.diagnosis}")
    lines.append(_names("Not started", progress.not_started))
    lines.append(_names("Not started, and no sign of their copy", progress.not_joined))
    if any(step.solved_by or step.diagnoses for step in progress.steps):
        lines += ["", "The research project, by the last step passed:", *_project_lines(progress)]
    return "\n".join(lines)


def _solved(own: list[Entry]) -> bool:
    return any(entry.verdict == CORRECT for entry in own)


def _drop_early_tries(tries: dict[str, _Tries], steps: list[str]) -> None:
    """An episode's steps judge the same files, so work on the first makes the others fail too."""
    held_up: set[str] = set()
    for step in steps:
        unsolved = {user for user, own in tries[step].items() if not _solved(own)}
        for user in unsolved & held_up:
            del tries[step][user]
        held_up |= unsolved


def _tally(episode: Episode, name: str, tries: _Tries, class_size: int) -> Tally:
    solved_by = {user for user, own in tries.items() if _solved(own)}
    diagnoses = {user: own[-1].diagnosis for user, own in tries.items() if user not in solved_by}
    usual_time = statistics.median([own[0].time for own in tries.values()] or [0])
    return Tally(episode.number, name, solved_by, diagnoses, class_size - len(tries), usual_time)


def _is_struggle(own: list[Entry], now: float) -> bool:
    return len(own) >= STUCK_TRIES or now - own[0].time >= STUCK_MINUTES * 60


def _stuck(own: list[Entry], now: float) -> Stuck:
    first, last = own[0], own[-1]
    return Stuck(
        user=last.user,
        exercise=last.exercise,
        diagnosis=last.diagnosis,
        tries=len(own),
        minutes_since_first=max(0, int(now - first.time)) // 60,
        minutes_since_last=max(0, int(now - last.time)) // 60,
    )


def _row(tally: Tally) -> tuple[str, int, int, int, str]:
    diagnosis, count = tally.commonest
    commonest = f"{count} × {textwrap.shorten(diagnosis, 80, placeholder='…')}" if count else ""
    title = f"{tally.episode} {tally.name}"
    return title, len(tally.solved_by), len(tally.diagnoses), tally.untried, commonest


def _project_lines(progress: Progress) -> list[str]:
    titles = {step.name: f"{step.episode} {step.name}" for step in progress.steps}
    learners: dict[str, set[str]] = {title: set() for title in ["No step yet", *titles.values()]}
    for user in progress.everyone:
        step = progress.furthest_step(user)
        learners[titles[step.name] if step else "No step yet"].add(user)
    lines = [_names(title, users) for title, users in learners.items() if users]
    return [textwrap.indent(line, "  ") for line in lines]


def _names(title: str, users: set[str]) -> str:
    listed = textwrap.fill(", ".join(sorted(users)), 100, break_on_hyphens=False)
    return f"{title}: {len(users)}\n{textwrap.indent(listed, '  ')}".strip()
