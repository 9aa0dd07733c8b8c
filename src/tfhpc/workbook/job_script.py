"""The one generator of job scripts, for `tfhpc new` and for the site's job-script tool."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfhpc import scheduler, sites, templates
from tfhpc.sites.settings import at_most

GPUS = (0, 1, 2, 3, 4, 8)
NODES = (1, 2, 4)
# Where a profile sets no limit, more than this is taken for a slip of the finger.
_MOST = {"cores": 512, "memory": 2000, "minutes": 100 * 24 * 60}
_SHORTEST_RESUMING = 5  # minutes, of which the warning takes two
_TEMPLATE = Path(__file__).with_name("job_script.sbatch.in")


@dataclass(frozen=True)
class Choice:
    """What a job asks for. The GPUs, cores and gigabytes of memory are for each node."""

    gpus: int
    nodes: int
    resumes: bool
    cores: int
    memory: int
    minutes: int


@dataclass(frozen=True)
class Job:
    """How a job is named and started.

    `heading` holds the comment lines at the top of the script. `array` is a value for Slurm's
    --array. A job that is `in_project` finds its Python through the project's environment.sh.
    """

    name: str = "my_job"
    heading: tuple[str, ...] = (
        "Submit from your project's top folder:  sbatch my_job.sbatch [MORE ARGUMENTS]",
    )
    array: str = ""
    in_project: bool = False


def script(
    site: sites.Site, choice: Choice, program: list[str] | str, job: Job | None = None
) -> str:
    """Return a job script for this site that runs `python -u PROGRAM`.

    Give the user's own words as a list, and each is quoted. A string is taken as bash.
    """
    job = job or Job()
    settings = site.job(choice.gpus, choice.nodes)
    # `module` needs a login shell, but on some systems that shell forgets the PATH that the job
    # was submitted with, which a project's environment.sh looks at.
    login_shell = bool(settings.setup) or not job.in_project
    generic = templates.render(
        _TEMPLATE,
        job=job,
        choice=choice,
        time=scheduler.clock(choice.minutes),
        login_shell=login_shell,
    )
    text = sites.fill(generic, site)
    if job.in_project:
        text = _with_project_set_up(text, site, settings)
    # The program is added last, so that nothing in it can be mistaken for a part of the script.
    words = program if isinstance(program, str) else shlex.join(program)
    return f'{text.rstrip()} {words} "$@"\n'


def _with_project_set_up(text: str, site: sites.Site, settings: sites.Site) -> str:
    """Replace the site's set-up lines with a call of environment.sh, which holds them."""
    in_environment = len(site.job(gpus=1).setup)
    lines = [
        '[[ -f environment.sh ]] || { echo "Submit from the project\'s folder."; exit 1; }',
        "source environment.sh",
        *settings.setup[in_environment:],  # what only larger jobs need
    ]
    return text.replace("\n".join(sites.setup_lines(settings)), "\n".join(lines))


def offer(site: sites.Site) -> dict[str, Any]:
    """What the page knows of one cluster. static/tools/data.d.ts gives the types."""
    return {
        "title": "Any Slurm cluster" if site == sites.load() else site.title,
        "profile": sites.prose(site)["profile"],
        "notes": site.notes,
        "untested": bool(site.source) and not site.tested,
        "container": bool(site.image),
        "suffixes": [job.account_suffix for job in site.jobs() if job.account_suffix],
        "shapes": {f"{gpus}x{n}": _shape(site, gpus, n) for gpus in GPUS for n in NODES},
    }


def _shape(site: sites.Site, gpus: int, nodes: int) -> dict[str, Any]:
    job = site.job(gpus, nodes)
    if refusal := _refusal(job, gpus, nodes):
        return refusal
    share = gpus * job.cpus_per_gpu
    cores = _range(4 * max(gpus, 1), job.min_cpus, job.max_cpus or _MOST["cores"])
    if share:
        cores = dict.fromkeys(cores, at_most(max(share, job.min_cpus), job.max_cpus))
    memory = _range(8 * max(gpus, 1), 1, job.max_memory_gb or _MOST["memory"])
    minutes = _range(60, job.min_minutes, job.max_minutes or _MOST["minutes"])
    usual = Choice(gpus, nodes, False, cores["usual"], memory["usual"], minutes["usual"])
    return {
        "plain": script(site, usual, ["PROGRAM"]),
        "resuming": script(site, replace(usual, resumes=True), ["PROGRAM"]),
        "cores": cores,
        "memory": memory if job.allows_mem else None,
        "minutes": minutes | {"resuming": max(_SHORTEST_RESUMING, minutes["least"])},
        "account": {
            "usual": job.account,
            "needed": job.needs_account,
            "suffix": job.account_suffix,
        },
    }


def _range(usual: int, least: int, most: int) -> dict[str, int]:
    return {"least": max(least, 1), "usual": min(max(usual, least), most), "most": most}


def _refusal(job: sites.Site, gpus: int, nodes: int) -> dict[str, str] | None:
    """Which choice the cluster cannot meet, and why. `fill` would change it without asking."""
    if gpus != at_most(gpus, job.gpus_per_node):
        return {"gpus": f"Choose at most {job.gpus_per_node}: such a job cannot have more here."}
    if gpus < job.min_gpus:
        return {"gpus": f"Choose at least {job.min_gpus}: such a job cannot have fewer here."}
    if nodes != at_most(nodes, job.max_nodes):
        return {"nodes": f"Choose at most {job.max_nodes}: such a job cannot have more here."}
    if nodes > 1 and not gpus:
        return {"nodes": "Without GPUs, choose one node and ask for more cores."}
    return None
