"""Running slurm/gpu_check.sbatch on each GPU node that the class may get."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from tfhpc import hardware, scheduler, sites
from tfhpc.errors import UserError
from tfhpc.scheduler import UNFINISHED, WAITING, Job
from tfhpc.text import printable
from tfhpc.workshop.outcome import Outcome
from tfhpc.workshop.status import why_waiting

MOST_NODES = 32  # More test jobs than this would be a nuisance on a shared cluster.
# A job prints one of these when the profile is at fault, and would do so on every node.
_PROFILE_FAULT = re.compile(
    r"\w+: unbound variable|module: command not found|The following module\(s\) are unknown.*"
    r"|Unable to locate a modulefile.*"
)


def gpu_nodes(site: sites.Site, only: str | None) -> dict[str, str]:
    """Return each node's name, with why it takes no jobs, or an empty text if it does."""
    job = site.job(gpus=1)
    nodes = [node for node in scheduler.nodes(job.gpu_partition) if _suits(node, job)]
    if only:
        nodes = _among(nodes, only)
    if job.reservation:
        nodes = _among(nodes, scheduler.reservation(job.reservation).get("Nodes", ""))
    excluded = scheduler.host_names(job.exclude)
    return {
        node.name: "" if node.takes_jobs else f"{node.state} ({node.reason})"
        for node in nodes
        if node.name not in excluded
    }


def try_each(site: sites.Site, only: str | None, copy: Path, minutes: float) -> Iterator[Outcome]:
    """Send a test job to each node from the folder `copy`, and wait that long for them all."""
    nodes = gpu_nodes(site, only)
    if not nodes:
        yield Outcome("FAIL", "No GPU node fits the profile's partition, type and reservation.")
    if len(nodes) > MOST_NODES:
        yield Outcome("FAIL", f"{len(nodes)} GPU nodes are too many to test. Choose with --nodes.")
        return
    submitted: dict[str, str] = {}  # the node of each job that has not been reported
    try:
        for node, trouble in nodes.items():
            if trouble:
                yield Outcome("FAIL", f"{node} is {trouble}, and takes no jobs. {_way_round(node)}")
                continue
            options = [f"--nodelist={node}", f"--output={node}.out"]
            try:
                submitted[scheduler.submit(*options, "slurm/gpu_check.sbatch", cwd=copy)] = node
            except UserError as error:
                yield Outcome("FAIL", f"{node} refuses the test job: {error}")
        deadline = time.monotonic() + minutes * 60
        while submitted:
            time.sleep(2)
            is_late = time.monotonic() > deadline
            known = {job.id: job for job in scheduler.listed("--me")}
            for number, node in list(submitted.items()):
                job = known.get(number, Job(number, "", "", "forgotten by Slurm"))
                if job.state not in UNFINISHED or is_late:
                    yield _outcome(node, job, copy / f"{node}.out")
                    scheduler.run("scancel", "--quiet", number)
                    del submitted[number]
    finally:
        if submitted:
            scheduler.run("scancel", "--quiet", *submitted)


def _suits(node: scheduler.Node, job: sites.Site) -> bool:
    has_the_gpu = any(job.gpu_type in ("", gpu_type) for gpu_type, _ in node.gpus)
    if job.gpu_request != "none" and not has_the_gpu:
        return False
    return scheduler.constraints.admits(job.gpu_constraint, node.features)


def _among(nodes: list[scheduler.Node], host_list: str) -> list[scheduler.Node]:
    names = scheduler.host_names(host_list)
    return [node for node in nodes if node.name in names]


def _outcome(node: str, job: Job, log: Path) -> Outcome:
    text = log.read_text(errors="replace") if log.exists() else ""
    if job.state == "COMPLETED":
        pretend = f", with {hardware.NO_REAL_GPU}" if "no real GPU" in text else ""
        if note := re.search(r"The profile's job_scratch needs .*", text):
            return Outcome("note", f"{node} passed{pretend}. {printable(note[0])}")
        return Outcome("ok", f"{node} passed the test job{pretend}.")
    if job.state in UNFINISHED:
        why = why_waiting(job) if job.state in WAITING else "it is still running"
        return Outcome("FAIL", f"{node} is untested, as its job did not end within --wait: {why}.")
    if fault := _PROFILE_FAULT.search(text):
        return Outcome(
            "FAIL",
            f"The job's set-up failed on {node}: {printable(fault[0])}\n"
            f"      Read {log}, and correct setup, data or image in the profile.",
        )
    lines = text.strip().splitlines()
    last_line = printable(lines[-1]) if lines else "It left no log."
    return Outcome(
        "FAIL",
        f"{node} failed the test job ({job.state}): {last_line}\n"
        f"      Read {log}. {_way_round(node)}",
    )


def _way_round(node: str) -> str:
    return f'To go on without it, put exclude = "{node}" in the profile.'
