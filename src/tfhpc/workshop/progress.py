"""The class by exercise: who has it right, who is stuck on what, and who has not started."""

import textwrap
from collections import Counter, defaultdict

from tfhpc.checks import CORRECT, NOT_YET
from tfhpc.lesson import Episode
from tfhpc.lesson.exercises import check_names
from tfhpc.markdown import table
from tfhpc.workshop.class_folder import Entry

STUCK_TRIES, STUCK_MINUTES = 3, 3
AWAY_MINUTES = 30  # After this long with no try, a learner is taken to have left the exercise.
_Tries = dict[str, list[Entry]]  # each learner's tries at one exercise


def report(entries: list[Entry], episodes: list[Episode], roll: list[str], now: float) -> str:
    """Describe the class from its verdicts, which come oldest first."""
    joined = {entry.user for entry in entries}
    everyone = joined.union(roll)
    tries: dict[str, _Tries] = defaultdict(lambda: defaultdict(list))
    latest_exercise = {}
    for entry in entries:
        if entry.verdict in (CORRECT, NOT_YET):  # Run All leaves "still to do" everywhere.
            tries[entry.exercise][entry.user].append(entry)
            latest_exercise[entry.user] = entry.exercise

    lines = [f"Class: {len(everyone)}. Have tried an exercise: {len(latest_exercise)}."]
    rows = [
        (f"{episode.number} {name}", *_summary(tries[name], len(everyone)))
        for episode in episodes
        for name in check_names(episode.path)
        if name in tries
    ]
    if rows:
        header = ("Exercise", "Correct", "Not yet", "Untried", "Commonest diagnosis")
        lines.append(table(header, rows))

    current = [tries[exercise][user] for user, exercise in sorted(latest_exercise.items())]
    stuck = [own for own in current if _is_stuck(own, now)]
    lines.append(f"Stuck: {len(stuck)}")
    lines += [_stuck_line(own, now) for own in stuck]
    lines.append(_names("Not started", joined - latest_exercise.keys()))
    lines.append(_names("Not started, and no sign of their copy", everyone - joined))
    return "\n".join(lines)


def _summary(tries: _Tries, class_size: int) -> tuple[int, int, int, str]:
    """Count who has the exercise right, wrong and untried, and give its commonest diagnosis."""
    right = sum(_is_solved(own) for own in tries.values())
    return right, len(tries) - right, class_size - len(tries), _commonest_diagnosis(tries)


def _is_solved(own: list[Entry]) -> bool:
    return any(entry.verdict == CORRECT for entry in own)


def _commonest_diagnosis(tries: _Tries) -> str:
    """Each learner counts once for a diagnosis, however often they ran the cell."""
    diagnoses: list[str] = []
    for own in tries.values():
        diagnoses += {entry.diagnosis for entry in own if entry.verdict == NOT_YET}
    if not diagnoses:
        return ""
    [(diagnosis, count)] = Counter(sorted(diagnoses)).most_common(1)
    return f"{count} × {textwrap.shorten(diagnosis, 80, placeholder='…')}"


def _is_stuck(own: list[Entry], now: float) -> bool:
    is_struggling = len(own) >= STUCK_TRIES or now - own[0].time >= STUCK_MINUTES * 60
    is_away = now - own[-1].time > AWAY_MINUTES * 60
    return is_struggling and not is_away and not _is_solved(own)


def _stuck_line(own: list[Entry], now: float) -> str:
    last = own[-1]
    tries = "1 try" if len(own) == 1 else f"{len(own)} tries"
    minutes = int(now - own[0].time) // 60
    return f"  {last.user}  {last.exercise}, {tries} in {minutes} min: {last.diagnosis}"


def _names(title: str, users: set[str]) -> str:
    listed = textwrap.fill(", ".join(sorted(users)), 100, break_on_hyphens=False)
    return f"{title}: {len(users)}\n{textwrap.indent(listed, '  ')}".strip()
