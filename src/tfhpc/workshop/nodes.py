"""Runs slurm/gpu_check.sbatch on each GPU node that the class may get."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from tfhpc import hardware, scheduler, sites
from tfhpc.errors import UserError
from tfhpc.workshop import jobs
from tfhpc.workshop.check import Finding, reservation_of
from tfhpc.workshop.status import why_waiting

MOST_NODES = 32  # more test jobs than this would be a nuisance on a shared cluster
# What a job prints when the profile is at fault, and would be on every node.
_PROFILE_FAULT = re.compile(
    r"\w+: unbound variable|module: command not found|The following module\(s\) are unknown.*"
    r"|Unable to locate a modulefile.*"
)


def gpu_nodes(site: sites.Site, only: str | None) -> dict[str, str]:
    """Each node's name, and why it takes no jobs, or an empty text if it does."""
    site = site.job(gpus=1)
    limits = [scheduler.host_names(only)] if only else []
    if site.reservation:
        limits.append(scheduler.host_names(reservation_of(site).get("Nodes", "")))
    excluded = scheduler.host_names(site.exclude)
    gres = f"gpu:{site.gpu_type}:" if site.gpu_type else "gpu:"
    return {
        node.name: "" if node.takes_jobs else f"{node.state} ({node.reason})"
        for node in scheduler.nodes(site.gpu_partition)
        if (site.gpu_request == "none" or gres in node.gres)
        and scheduler.constraints.admits(site.gpu_constraint, node.features)
        and all(node.name in limit for limit in limits)
        and node.name not in excluded
    }


def try_each(site: sites.Site, only: str | None, copy: Path, minutes: float) -> Iterator[Finding]:
    nodes = gpu_nodes(site, only)
    if not nodes:
        yield Finding(False, "No GPU node fits the profile's partition, type and reservation.")
    if len(nodes) > MOST_NODES:
        yield Finding(False, f"{len(nodes)} GPU nodes are too many to test. Choose with --nodes.")
        return
    submitted = {}
    try:
        for node, trouble in nodes.items():
            if trouble:
                yield Finding(False, f"{node} is {trouble}, and takes no jobs. {_way_round(node)}")
                continue
            options = [f"--nodelist={node}", f"--output={node}.out"]
            try:
                submitted[scheduler.submit(*options, "slurm/gpu_check.sbatch", cwd=copy)] = node
            except UserError as error:
                yield Finding(False, f"{node} refuses the test job: {error}")
        deadline = time.monotonic() + minutes * 60
        while submitted:
            time.sleep(2)
            late = time.monotonic() > deadline
            known = {job.id: job for job in jobs.listed("--me")}
            for number, node in list(submitted.items()):
                job = known.get(number, jobs.Job(number, "", "", "forgotten by Slurm"))
                if job.state not in jobs.UNFINISHED or late:
                    yield _verdict(node, job, copy / f"{node}.out")
                    scheduler.run("scancel", "--quiet", number)
                    del submitted[number]
    finally:
        if submitted:
            scheduler.run("scancel", "--quiet", *submitted)


def _verdict(node: str, job: jobs.Job, log: Path) -> Finding:
    text = log.read_text(errors="replace") if log.exists() else ""
    if job.state == "COMPLETED":
        pretend = f", with {hardware.NO_REAL_GPU}" if "no real GPU" in text else ""
        if note := re.search(r"The profile's job_scratch needs .*", text):
            return Finding(True, f"{node} passed{pretend}. {jobs.printable(note[0])}", is_note=True)
        return Finding(True, f"{node} passed the test job{pretend}.")
    if job.state in jobs.UNFINISHED:
        why = why_waiting(job) if job.state in jobs.WAITING else "it is still running"
        return Finding(False, f"{node} is untested, as its job did not end within --wait: {why}.")
    if fault := _PROFILE_FAULT.search(text):
        return Finding(
            False,
            f"The job's set-up failed on {node}: {jobs.printable(fault[0])}\n"
            f"      Read {log}, and correct setup, data or image in the profile.",
        )
    last = jobs.printable((text.strip().splitlines() or ["It left no log."])[-1])
    return Finding(
        False,
        f"{node} failed the test job ({job.state}): {last}\n      Read {log}. {_way_round(node)}",
    )


def _way_round(node: str) -> str:
    return f'To go on without it, put exclude = "{node}" in the profile.'
