"""The class by exercise: who has it right, who is stuck on what, and who has not started."""

import textwrap
from collections import Counter, defaultdict

from tfhpc.checks import CORRECT, NOT_YET
from tfhpc.lesson import Episode
from tfhpc.lesson.exercises import check_names
from tfhpc.markdown import table
from tfhpc.workshop.class_folder import Entry

STUCK_TRIES, STUCK_MINUTES, MOST_MINUTES = 3, 3, 30
_Tries = dict[str, list[Entry]]  # by user


def report(entries: list[Entry], episodes: list[Episode], roll: list[str], now: float) -> str:
    everyone = {*roll, *(entry.user for entry in entries)}
    tries: dict[str, _Tries] = defaultdict(lambda: defaultdict(list))
    latest = {}
    for entry in entries:
        if entry.verdict in (CORRECT, NOT_YET):  # Run All leaves "still to do" everywhere
            tries[entry.exercise][entry.user].append(entry)
            latest[entry.user] = entry
    rows = []
    for episode in episodes:
        for name in filter(tries.__contains__, check_names(episode.path)):
            wrong = [own[-1] for own in tries[name].values() if not _solved(own)]
            counts = len(tries[name]) - len(wrong), len(wrong), len(everyone) - len(tries[name])
            rows.append((f"{episode.number} {name}", *counts, _commonest(tries[name])))
    header = ("Exercise", "Correct", "Not yet", "Untried", "Commonest diagnosis")
    stuck = [_stuck(tries[last.exercise][user], now) for user, last in sorted(latest.items())]
    joined = {entry.user for entry in entries}
    return "\n".join(
        [
            f"Class: {len(everyone)}. Have tried an exercise: {len(latest)}.",
            *[table(header, rows)] * bool(rows),
            f"Stuck: {sum(map(bool, stuck))}",
            *filter(None, stuck),
            _names("Not started", joined - latest.keys()),
            _names("Not started, and no sign of their copy", everyone - joined),
        ]
    )


def _solved(own: list[Entry]) -> bool:
    return any(entry.verdict == CORRECT for entry in own)


def _commonest(tries: _Tries) -> str:
    """Each learner counts once for a diagnosis, however often they ran the cell."""
    got = {(e.diagnosis, user) for user, own in tries.items() for e in own if e.verdict == NOT_YET}
    if not got:
        return ""
    [(words, count)] = Counter(words for words, _ in sorted(got)).most_common(1)
    return f"{count} × {textwrap.shorten(words, 80, placeholder='…')}"


def _stuck(own: list[Entry], now: float) -> str:
    """A line for someone whose latest exercise has defeated them, and who is still there."""
    last, minutes = own[-1], int(now - own[0].time) // 60
    is_struggling = len(own) >= STUCK_TRIES or minutes >= STUCK_MINUTES
    if _solved(own) or not is_struggling or now - last.time > MOST_MINUTES * 60:
        return ""
    effort = f"{len(own)} {'try' if len(own) == 1 else 'tries'} in {minutes} min"
    return f"  {last.user}  {last.exercise}, {effort}: {last.diagnosis}"


def _names(title: str, users: set[str]) -> str:
    listed = textwrap.fill(", ".join(sorted(users)), 100, break_on_hyphens=False)
    return f"{title}: {len(users)}\n{textwrap.indent(listed, '  ')}".strip()
