"""What a class asks of the GPUs, and how long it waits for them."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from tfhpc import scheduler, sites
from tfhpc.lesson import Episode, project_steps
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.paths import ROOT

# A command that the page tells learners to type. Recorded ones, and the options of a question,
# begin with ":" and "- **".
_SUBMISSION = re.compile(r"(?m)^(?!:|- \*\*).*?\b(sbatch [^`\n]*?slurm/(\w+)\.sbatch[^`\n]*)")
_PROJECT_SUBMISSION = re.compile(
    r"(?m)^(?!:|- \*\*).*?\b(sbatch (?:[^`\n]* )?(\w+)\.sbatch[^`\n]*)"
)
_PROJECT = "project/"  # begins the name of a script that the learners write
_TEAMS = {1: "everyone", 2: "in pairs", 3: "in threes", 4: "in fours"}


@dataclass(frozen=True)
class Demand:
    """What one script needs, when every student submits it at the same moment."""

    script: str
    request: scheduler.Request  # of one job, at this site
    gpus: int  # that one job holds, on all of its nodes together
    jobs_each: int  # more than one for an array, or if a student submits the script again

    @property
    def is_of_project(self) -> bool:
        return self.script.startswith(_PROJECT)

    def waves(self, workshop: Workshop, team: int = 1) -> int | None:
        """Count the rounds of jobs that the class needs. None if even one job does not fit."""
        at_once = workshop.gpus // self.gpus
        jobs = math.ceil(workshop.students / team) * self.jobs_each
        return math.ceil(jobs / at_once) if at_once else None

    def longest_wait(self, workshop: Workshop) -> int | None:
        """Return the minutes until the last job starts, or None if none ever does."""
        waves = self.waves(workshop)
        return None if waves is None else (waves - 1) * workshop.job_minutes

    def advice(self, workshop: Workshop, minutes: int) -> str:
        """Say who should submit the script, so that every job ends within that time."""
        for team, who in _TEAMS.items():
            waves = self.waves(workshop, team)
            if waves is None:
                return "too few GPUs: read the recorded log"
            if waves * workshop.job_minutes <= minutes:
                return who
        return "demonstrate it"


def with_example_class(workshop: Workshop) -> Workshop:
    """Return the workshop with thirty students and ten GPUs, where its file does not say."""
    return replace(workshop, students=workshop.students or 30, gpus=workshop.gpus or 10)


def scripts_of(episode: Episode) -> list[str]:
    """Name the job scripts that an episode submits or shows, in order."""
    names = re.findall(r"slurm/(\w+)\.sbatch", episode.path.read_text(encoding="utf-8"))
    return [name for name in dict.fromkeys(names) if _script_path(name, episode).is_file()]


def submissions(episode: Episode) -> Counter[str]:
    """Count how often the episode's core has each student submit each script."""
    core = episode.path.read_text(encoding="utf-8").partition("\n## Going further\n")[0]
    different_commands = set(_SUBMISSION.findall(core))
    counts = Counter(script for _, script in different_commands)
    if episode.number in project_steps.STEPS:
        for command, script in sorted(set(_PROJECT_SUBMISSION.findall(core))):
            if "--array=" in command:  # It repeats a few tasks of an array that is counted already.
                continue
            if project_steps.has_file(episode.number, f"{script}.sbatch"):
                counts[_PROJECT + script] += 1
    return counts


def demand(script: str, site: sites.Site, episode: Episode | None = None) -> Demand | None:
    """Return None for a script that gets no GPU. With `episode`, all its submissions count."""
    text = _script_text(script, episode)
    request = sites.request_at(text, site)
    if not request.gpus_per_node:
        return None
    asked = scheduler.read_request(text)
    job = site.job(asked.gpus_per_node, asked.nodes)
    if job.gpu_request == "none" and job.gpus_per_node:  # Here a job holds its whole node.
        request = replace(request, gpus_per_node=job.gpus_per_node)
    times = max(submissions(episode)[script], 1) if episode else 1
    # Where a site has no arrays, one job does the tasks in turn, which takes as long.
    return Demand(script, request, request.gpus_per_node * request.nodes, asked.array_tasks * times)


def demands(episodes: list[Episode], site: sites.Site) -> list[tuple[Episode, Demand]]:
    """List each GPU script wherever the class submits it, and otherwise where it is first shown."""
    listed = {script for episode in episodes for script in submissions(episode)}
    found = []
    for episode in episodes:
        of_project = [script for script in submissions(episode) if script.startswith(_PROJECT)]
        for script in of_project + scripts_of(episode):
            if script in submissions(episode) or script not in listed:
                listed.add(script)
                if need := demand(script, site, episode):
                    found.append((episode, need))
    return found


def _script_text(name: str, episode: Episode | None) -> str:
    if episode and name.startswith(_PROJECT):
        files = project_steps.after_episode(episode.number, sites.load("generic"))
        return files[f"{name.removeprefix(_PROJECT)}.sbatch"].decode()
    return _script_path(name, episode).read_text(encoding="utf-8")


def _script_path(name: str, episode: Episode | None) -> Path:
    """An instructor's episode may bring a script of its own."""
    if episode:
        own = episode.path.parents[1] / "slurm" / f"{name}.sbatch"
        if own.is_file():
            return own
    return ROOT / "slurm" / f"{name}.sbatch"
