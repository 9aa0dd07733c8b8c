"""The two surveys, from the question that each episode opens with."""

import re

from tfhpc import lesson
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.markdown import table
from tfhpc.sites import Site
from tfhpc.sites.wording import as_text

_SHEET = """\
## {when}

:::{{container}} handout-sheet
{title}. Please do not write your name.
:::

**Could you answer these for a colleague?**

{confidence}

{more}"""
_BEFORE = """\
**How often have you done these?**

| Experience | Never | Once or twice | Often |
|---|---|---|---|
| Used a shell | ☐ | ☐ | ☐ |
| Submitted a job to a cluster | ☐ | ☐ | ☐ |
| Trained a neural network | ☐ | ☐ | ☐ |

**What do you hope to train, and on what data?**"""
_AFTER = """\
**The pace was:** ☐ too slow ☐ about right ☐ too fast

**What will you do differently in your next job?**

&nbsp;

**Where did you get lost, or wait too long?**"""


def render(site: Site, workshop: Workshop | None = None) -> str:
    episodes = workshop.episodes if workshop else lesson.episodes()
    rows = [(_question(episode), "☐", "☐", "☐") for episode in episodes]
    confidence = table(("Question", "No", "With notes", "Yes"), rows)
    title = as_text(workshop.title) if workshop else "TensorFlow on HPC"
    return "\n\n".join(
        _SHEET.format(when=when, title=title, confidence=confidence, more=more)
        for when, more in (("Before", _BEFORE), ("After", _AFTER))
    )


def _question(episode: lesson.Episode) -> str:
    text = episode.path.read_text(encoding="utf-8")
    first = re.search(r"(?m)^:class: questions\n[-*] (.*)", text)
    return f"{int(episode.number)}. {first[1] if first else episode.title}".replace("|", "\\|")
