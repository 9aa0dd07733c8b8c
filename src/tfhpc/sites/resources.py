"""A request for cores, memory, GPUs and time, in the options and within the limits of one site."""

from collections.abc import Sequence
from dataclasses import replace

from tfhpc.scheduler import Request, clock, read_request
from tfhpc.scheduler.directives import argument
from tfhpc.scheduler.values import size_text
from tfhpc.sites.settings import GPU_OPTION, Site, at_most

JUPYTER_CORES = 2
JUPYTER_GB = 6


def resource_options(
    site: Site, gpus: int = 0, cpus: int = 1, memory_gb: int = 4, minutes: int = 10
) -> list[str]:
    """Return arguments for sbatch, srun or salloc that ask for one task, within the limits."""
    job = site.job(gpus)
    asked = Request(
        cpus_per_task=cpus, gpus_per_node=gpus, megabytes=memory_gb * 1024, minutes=minutes
    )
    given = adjusted(asked, job)
    options = [
        *placement(job),
        ("nodes", "1"),
        ("ntasks-per-node", "1"),
        ("cpus-per-task", str(given.cpus_per_task)),
    ]
    if job.allows_mem:
        options.append(("mem", size_text(given.megabytes)))
    options += gpu_options(given, job)
    options.append(("time", clock(given.minutes)))
    return [argument(name, value) for name, value in options]


def jupyter_options(site: Site, minutes: int) -> list[str]:
    """Return the job for a learner's notebooks, which the pages show and `workshop check` tries."""
    return resource_options(site, 0, JUPYTER_CORES, JUPYTER_GB, minutes)


def request_at(script: str, site: Site) -> Request:
    """Return what a generic script asks for once it has been filled in for this site."""
    asked = read_request(script)
    return adjusted(asked, site.job(asked.gpus_per_node, asked.nodes))


def adjusted(asked: Request, job: Site) -> Request:
    """Raise a request to the site's smallest allocation, and cut it to the site's limits."""
    gpus = at_most(max(asked.gpus_per_node, job.min_gpus), job.gpus_per_node)
    share_of_cores = gpus * job.cpus_per_gpu // asked.tasks_per_node
    raised = replace(
        asked,
        gpus_per_node=gpus,
        cpus_per_task=max(share_of_cores or asked.cpus_per_task, job.min_cpus),
        minutes=max(asked.minutes, job.min_minutes),
    )
    return within_limits(raised, job)


def within_limits(asked: Request, job: Site) -> Request:
    """Cut a request to the site's limits."""
    return replace(
        asked,
        nodes=at_most(asked.nodes, job.max_nodes),
        cpus_per_task=at_most(asked.cpus_per_task, job.max_cpus),
        gpus_per_node=at_most(asked.gpus_per_node, job.gpus_per_node),
        megabytes=at_most(asked.megabytes, job.max_memory_gb * 1024),
        minutes=at_most(asked.minutes, job.max_minutes),
    )


def placement(job: Site) -> list[tuple[str, str]]:
    """Return the options that say where a job runs and who pays. A flag's value is empty."""
    options = {}
    for name in ("account", "reservation", "qos", "partition", "constraint", "exclude"):
        if value := getattr(job, name):
            options[name] = value
    for option in job.sbatch:
        name, _, value = option.removeprefix("--").partition("=")
        options[name] = value
    return list(options.items())


def gpu_options(given: Request, job: Site, other_gres: Sequence[str] = ()) -> list[tuple[str, str]]:
    """Ask for the GPUs in the site's way. Slurm obeys only one --gres, so all of it is joined."""
    options = []
    gres = [*other_gres, job.extra_gres] if job.extra_gres else list(other_gres)
    name = GPU_OPTION[job.gpu_request]
    count = given.gpus_per_node
    if name == "gpus":
        count *= given.nodes
    elif name == "gpus-per-task" and given.tasks_per_node > 1:
        name = "gpus-per-node"  # the tasks share these GPUs
    gpu_type = given.gpu_type or job.gpu_type
    value = f"{gpu_type}:{count}" if gpu_type else str(count)
    if count and name == "gres":
        gres.insert(0, f"gpu:{value}")
    elif count and name:
        options.append((name, value))
    if gres:
        options.append(("gres", ",".join(dict.fromkeys(gres))))
    return options
