"""What a class asks of the GPUs, and how long it waits for them."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tfhpc import lesson
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.sites import Site
from tfhpc.sites.resources import granted
from tfhpc.sites.scripts import directives, gpus_asked
from tfhpc.sites.settings import at_most

# A command that the page gives, and not a recorded one, or an option of a question.
_SUBMISSION = re.compile(r"(?m)^(?!:|- \*\*).*?\b(sbatch [^`\n]*?slurm/(\w+)\.sbatch[^`\n]*)")
_SHARING = ("everyone", "in pairs", "in threes", "in fours")


@dataclass(frozen=True)
class Class:
    students: int
    gpus: int
    track: str  # a shipped workshop's name, or the path of a file
    job_minutes: int = 3


@dataclass(frozen=True)
class Demand:
    """One script, when every student submits it at the same moment."""

    script: str
    gpus: int  # that one job holds
    tasks: int  # jobs for each student: more than one for an array, or if they submit it again
    nodes: int = 1

    def waves(self, group: Class, sharing: int = 1) -> int | None:
        """How many rounds of jobs it takes, or None if even one job does not fit."""
        at_once = group.gpus // self.gpus
        jobs = math.ceil(group.students / sharing) * self.tasks
        return math.ceil(jobs / at_once) if at_once else None

    def longest_wait(self, group: Class) -> int | None:
        waves = self.waves(group)
        return None if waves is None else (waves - 1) * group.job_minutes

    def advice(self, group: Class, minutes: int) -> str:
        """How to get every job finished within that time."""
        for sharing, words in enumerate(_SHARING, 1):
            waves = self.waves(group, sharing)
            if waves is None:
                return "too few GPUs: read the recorded log"
            if waves * group.job_minutes <= minutes:
                return words
        return "demonstrate it"


def example_class(workshop: Workshop | None, track: str) -> Class:
    """The workshop's class, with thirty students and ten GPUs where it does not say."""
    if not workshop:
        return Class(30, 10, track)
    students, gpus = workshop.students or 30, workshop.gpus or 10
    return Class(students, gpus, workshop.reference, workshop.job_minutes)


def scripts_of(episode: lesson.Episode) -> list[str]:
    """The job scripts that an episode submits or shows, in order."""
    names = re.findall(r"slurm/(\w+)\.sbatch", episode.path.read_text(encoding="utf-8"))
    return [name for name in dict.fromkeys(names) if script_path(name, episode).is_file()]


def submissions(episode: lesson.Episode) -> Counter[str]:
    """How often the episode's core has each student submit each script."""
    core = episode.path.read_text(encoding="utf-8").partition("\n## Going further\n")[0]
    return Counter(name for _, name in dict.fromkeys(_SUBMISSION.findall(core)))


def script_path(name: str, episode: lesson.Episode | None = None) -> Path:
    """An instructor's episode may bring a script of its own."""
    own = episode and episode.path.parents[1] / "slurm" / f"{name}.sbatch"
    return own if own and own.is_file() else lesson.ROOT / "slurm" / f"{name}.sbatch"


def demand(script: str, site: Site, episode: lesson.Episode | None = None) -> Demand | None:
    """None for a script that gets no GPU. With `episode`, all its submissions are counted."""
    text = script_path(script, episode).read_text(encoding="utf-8")
    asked = directives(text)
    nodes = int(asked.get("nodes", 1))
    job = site.job(gpus_asked(text), nodes)
    per_node = int(granted(asked, job).get("gres", "0").rpartition(":")[2])
    if not per_node:
        return None
    if job.gpu_request == "none":
        per_node = job.gpus_per_node or per_node
    array = re.match(r"(\d+)-(\d+)", asked.get("array", ""))
    # Without arrays one job does the rows in turn, which takes as long.
    tasks = int(array[2]) - int(array[1]) + 1 if array else 1
    tasks *= max(submissions(episode)[script], 1) if episode else 1
    nodes = at_most(nodes, job.max_nodes)
    return Demand(script, per_node * nodes, tasks, nodes)


def demands(episodes: list[lesson.Episode], site: Site) -> list[tuple[lesson.Episode, Demand]]:
    """Each GPU script wherever the class submits it, and otherwise where it is first shown."""
    seen = {script for episode in episodes for script in submissions(episode)}
    found = []
    for episode in episodes:
        for script in scripts_of(episode):
            is_due = script in submissions(episode) or script not in seen
            if is_due and (need := demand(script, site, episode)):
                found.append((episode, need))
            seen.add(script)
    return found
