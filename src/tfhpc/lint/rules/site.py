"""What a site profile says that its cluster needs, or refuses."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, error
from tfhpc.lint.job import Job
from tfhpc.scheduler import clock, gpu_count, megabytes_of, minutes_of, options
from tfhpc.sites.resources import placement
from tfhpc.sites.settings import GPU_OPTION, Site


def _settings(job: Job) -> Site | None:
    """The profile's settings for this kind of job."""
    gpus = job.gpus_per_node or int(bool(job.gpu_option))
    return job.site and job.site.job(gpus, job.nodes or 1)


def refused(job: Job) -> Iterator[Fault]:
    site = _settings(job)
    if not site:
        return
    names: list[str] = []
    if not site.allows_mem:
        names += options.MEMORY_OPTIONS
    if not site.allows_arrays:
        names.append("array")
    if site.gpu_request == "none":
        names += options.GPU_OPTIONS
    own = dict(placement(site)).keys() | ({"gres"} if site.extra_gres else set())
    names = [name for name in names if name not in own]
    for given in filter(None, map(job.asked.find, names)):
        message = f"Jobs on {site.title} cannot use --{given.name}. Take it out."
        yield error(given.line, "site-refuses", message, job.line_with(given, ""))
    option = job.gpu_option
    if not option or option.name in names:
        return
    count = gpu_count(option.name, option.value) or 1
    typed = f"{site.gpu_type}:{count}" if site.gpu_type else count
    fix = job.rewritten(option, option.name, f"gpu:{typed}" if option.name == "gres" else typed)
    wanted = GPU_OPTION[site.gpu_request]
    if wanted not in ("gres", "") and option.name == "gres":
        message = f"On {site.title}, ask for GPUs with --{wanted}."
        fix = job.rewritten(option, wanted, typed)
        yield advice(option.line, "site-needs", message, fix)
    elif site.gpu_type and re.fullmatch(r"(gpu:?)?\d*", option.value):
        yield advice(option.line, "site-needs", f"On {site.title}, name the type of GPU.", fix)


def needed(job: Job) -> Iterator[Fault]:
    site = _settings(job)
    if not site:
        return
    wanted = dict(placement(site))
    if site.needs_account:
        wanted.setdefault("account", "PROJECT" + site.account_suffix)
    for name, value in wanted.items():
        if name not in ("reservation", "exclude") and not job.asked.find(name):
            message = (
                f"The profile of {site.title} gives this job --{name}, and the script has none."
            )
            sure = name in ("account", "qos") or (name == "partition" and job.gpu_option)
            fix = f"#SBATCH --{name}={value}".removesuffix("=")
            yield error(job.top, "site-needs", message, fix, sure=sure)


def misplaced(job: Job) -> Iterator[Fault]:
    """A value that the profile has for another kind of job."""
    site = _settings(job)
    if not (site and job.site and job.gpu_option):
        return
    cpu, *gpu_jobs = job.site.jobs()
    for name in ("partition", "qos", "constraint", "account"):
        given, right = job.asked.find(name), getattr(site, name)
        if not given or right in ("", given.value):
            continue
        for_gpus = given.value in (getattr(other, name) for other in gpu_jobs)
        if for_gpus or given.value == getattr(cpu, name):
            kind = "GPU jobs of this size" if for_gpus else "GPU jobs"
            verb = "go to" if name == "partition" else f"take --{name}"
            message = f"On {site.title}, {kind} {verb} {right} and not {given.value}."
            fix = job.rewritten(given, name, right)
            yield error(given.line, "site-needs", message, fix, sure=not for_gpus)
    account = job.asked.find("account")
    if account and not site.account and not account.value.endswith(site.account_suffix):
        message = f"On {site.title}, an account for GPU jobs ends in {site.account_suffix}."
        fix = job.rewritten(account, "account", account.value + site.account_suffix)
        yield advice(account.line, "site-needs", message, fix)


def too_small(job: Job) -> Iterator[Fault]:
    site, asked = _settings(job), job.asked
    if not site or asked.get("partition") not in ("", site.partition):
        return
    cores, time = asked.find("cpus-per-task"), asked.find("time")
    share = (job.gpus_per_node or 0) * site.cpus_per_gpu
    one_task = job.tasks and job.tasks == job.nodes and not asked.find("cpus-per-gpu")
    if share and one_task and job.cpus != share:
        message = f"On {site.title}, each GPU comes with {site.cpus_per_gpu} cores."
        fix = f"#SBATCH --cpus-per-task={share}"
        fix = job.rewritten(cores, "cpus-per-task", share) if cores else fix
        yield advice(cores.line if cores else job.top, "site-needs", message, fix)
    if time and 0 < (minutes_of(time.value) or 0) < site.min_minutes:
        message = f"On {site.title}, a job asks for at least {site.min_minutes} minutes."
        fix = job.rewritten(time, "time", clock(site.min_minutes))
        yield advice(time.line, "site-needs", message, fix)
    if job.gpu_option and 0 < (job.gpus_per_node or 0) < site.min_gpus:
        message = f"On {site.title}, such a job takes at least {site.min_gpus} GPUs on each node."
        fix = job.rewritten(job.gpu_option, "gpus-per-node", site.min_gpus)
        yield advice(job.gpu_option.line, "site-needs", message, fix)


def limits(job: Job) -> Iterator[Fault]:
    site, asked = _settings(job), job.asked
    if not site:
        return
    gigabytes = (megabytes_of(asked.get("mem")) or 0) / 1024
    minutes = minutes_of(asked.get("time"))
    # The limits are those of the profile's partitions. Another may have its own.
    usual = asked.get("partition") in ("", site.partition)
    for option, amount, limit, most in [
        (asked.find("time"), minutes, site.max_minutes, clock(site.max_minutes)),
        (asked.find("nodes"), job.nodes, site.max_nodes, site.max_nodes),
        (asked.find("cpus-per-task"), job.cpus, site.max_cpus, site.max_cpus),
        (asked.find("mem"), gigabytes, site.max_memory_gb, f"{site.max_memory_gb}G"),
    ]:
        if option and amount and 0 < limit < amount:
            message = f"The profile of {site.title} limits --{option.name} to {most}."
            fix = job.rewritten(option, option.name, most)
            yield error(option.line, "site-limit", message, fix, sure=usual)
    if job.gpu_option and 0 < site.gpus_per_node < (job.gpus_per_node or 0):
        message = f"On {site.title}, a job can have {site.gpus_per_node} GPUs on each node."
        fix = job.rewritten(job.gpu_option, "gpus-per-node", site.gpus_per_node)
        yield error(job.gpu_option.line, "site-limit", message, fix, sure=usual)


RULES = [refused, needed, misplaced, too_small, limits]
