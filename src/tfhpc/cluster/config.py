"""Writes a practice cluster's configuration, in the shape of a site profile."""

import os
import pwd
import re
import shlex
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tfhpc import templates
from tfhpc.cluster.host import slurm_version
from tfhpc.errors import UserError
from tfhpc.scheduler import constraints
from tfhpc.sites import Site
from tfhpc.sites.resources import placement

_TEMPLATES = Path(__file__).parent


def node_names(site: Site) -> list[str]:
    # A node without GPUs makes a GPU job fail in the wrong partition, as it would on the site.
    cpu, gpu = site.job(), site.job(1)
    separate = gpu.partition and cpu.partition != gpu.partition
    separate = separate or cpu.constraint not in ("", gpu.constraint)
    return ["gpu01", "gpu02", *(["cpu01"] if separate else [])]


def write(
    folder: Path, site: Site, address: str, settings: Sequence[str] = (), accounting: bool = False
) -> None:
    """Fill an empty folder with all that the daemons read. `settings` are more for slurm.conf."""
    for job in site.jobs():
        for name in (job.partition, job.gpu_type):
            if not re.fullmatch(r"[\w.,-]*", name):
                raise UserError(f"Slurm cannot have a partition or GPU type called {name!r}.")
    names = node_names(site)
    port, database_port, *node_ports = _free_ports(address, 2 + len(names))
    network = {
        "folder": folder,
        "user": pwd.getpwuid(os.getuid()).pw_name,
        "host": socket.gethostname().partition(".")[0],
        "address": address,
        "port": port,
        "database_port": database_port,
        "is_offline": not _resolves(address),
    }
    slurm_conf = templates.render(
        _TEMPLATES / "slurm.conf.jinja",
        accounting=accounting,
        further_lines=[*_partitions(site), *settings],
        **network,
        **_resources(folder, site, dict(zip(names, node_ports, strict=True))),
    )
    (folder / "slurm.conf").write_text(slurm_conf)
    if accounting:
        database_conf = folder / "slurmdbd.conf"
        database_conf.touch(mode=0o600)  # slurmdbd accepts no other mode
        database_conf.write_text(templates.render(_TEMPLATES / "slurmdbd.conf.jinja", **network))
    for name in names:
        (folder / "spool" / name).mkdir(parents=True)
    (folder / "state").mkdir()
    (folder / "plugstack.conf").touch()
    (folder / "finished-jobs.txt").touch()
    _write_prolog(folder, site)
    # slurmd starts a cgroup plugin even if nothing uses it, and that for cgroup v2 needs root and
    # systemd. Before Slurm 24.05 it cannot be disabled, but v1's does nothing until it is used.
    plugin = "disabled" if slurm_version() >= (24, 5) else "cgroup/v1"
    (folder / "cgroup.conf").write_text(f"CgroupPlugin={plugin}\n")


def _resources(folder: Path, site: Site, ports: dict[str, int]) -> dict[str, Any]:
    """Return the nodes and what they hold, which is enough for the largest job of the profile."""
    jobs = site.jobs()
    cpu_job, *gpu_jobs = jobs
    gpus = _write_gpus(folder, [job for job in gpu_jobs if job.gpu_request != "none"])
    other_gres = sorted({name for job in jobs for name in _names(job.extra_gres)})
    plenty = [f"{name}:100000" for name in other_gres]
    nodes = []
    for name, port in ports.items():
        if name == "cpu01":
            hardware = _hardware(plenty, [cpu_job])
        else:
            hardware = _hardware(gpus + plenty, gpu_jobs)
        nodes.append({"name": name, "port": port, "hardware": hardware})

    licences = {name for job in jobs for name in _names(dict(placement(job)).get("licenses", ""))}
    counts_memory = any(job.allows_mem or "--mem-per-" in str(job.sbatch) for job in jobs)
    gigabytes = max(job.max_memory_gb or 128 for job in jobs)
    return {
        "nodes": nodes,
        "cpus": max(_cpus(job) for job in jobs),
        "counts_memory": counts_memory,
        # With 1 MB a node, Slurm refuses any --mem, as sites that give out whole nodes do.
        "megabytes": gigabytes * 1024 if counts_memory else 1,
        "allows_arrays": site.allows_arrays,
        "gres_types": ["gpu", *other_gres] if gpus else other_gres,
        "licences": [f"{name}:1000" for name in sorted(licences)],
    }


def _resolves(address: str) -> bool:
    """Slurm's own look-up. With no network it refuses even 127.0.0.1, unless IPv6 is allowed."""
    try:
        return bool(socket.getaddrinfo(address, None, socket.AF_INET, flags=socket.AI_ADDRCONFIG))
    except socket.gaierror:
        return False


def _free_ports(address: str, count: int) -> list[int]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server((address, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def _cpus(job: Site) -> int:
    return job.max_cpus or max(16, job.min_cpus, job.cpus_per_gpu * _gpus(job))


def _gpus(job: Site) -> int:
    return job.gpus_per_node or max(2, job.min_gpus)


def _names(amounts: str) -> list[str]:
    """The names in a list such as nvme:10,scratch."""
    return re.findall(r"(?:^|,)([\w.@-]+)", amounts)


def _hardware(gres: list[str], jobs: list[Site]) -> str:
    features = constraints.features(",".join(job.constraint for job in jobs))
    lists = {"Gres": gres, "Features": features}
    return " ".join(f"{name}={','.join(items)}" for name, items in lists.items() if items)


def _write_gpus(folder: Path, jobs: list[Site]) -> list[str]:
    """Gives both GPU nodes every type of card that these jobs ask for."""
    gres, lines = [], []
    for number, kind in enumerate(dict.fromkeys(job.gpu_type or "pretend" for job in jobs)):
        count, devices = max(map(_gpus, jobs)), folder / f"dev{number or ''}"
        devices.mkdir()
        for card in range(count):
            (devices / f"gpu{card}").symlink_to(os.devnull)
        gres.append(f"gpu:{kind}:{count}")
        lines.append(
            f"NodeName=gpu[01-02] Name=gpu Type={kind} File={devices}/gpu[0-{count - 1}] "
            "Flags=nvidia_gpu_env\n"
        )
    if lines:
        (folder / "gres.conf").write_text("".join(lines))
    return gres


def _partitions(site: Site) -> list[str]:
    cpu, *gpu_jobs = site.jobs()
    users: dict[str, list[Site]] = {}
    for job in gpu_jobs:
        for name in (job.partition or "gpu").split(","):
            users.setdefault(name, []).append(job)
    nodes = dict.fromkeys(users, "gpu[01-02]")
    separate = "cpu01" in node_names(site)
    apart = separate and cpu.partition != gpu_jobs[0].partition
    cpu_names = (cpu.partition or ("cpu" if apart else next(iter(users)))).split(",")
    for name in cpu_names:
        users.setdefault(name, []).append(cpu)
    if apart:  # the default partition comes first
        shared = {name: "ALL" if name in nodes else "cpu01" for name in cpu_names}
        nodes = shared | nodes | shared
    elif separate or cpu.partition:
        nodes |= dict.fromkeys(cpu_names, "ALL")
    lines = []
    for name, among in nodes.items():
        minutes = max(job.max_minutes or 1440 for job in users[name])
        most = [job.max_nodes for job in users[name]]
        limits = f"MaxTime={minutes} MaxNodes={max(most) if all(most) else 'UNLIMITED'}"
        limits += " OverSubscribe=EXCLUSIVE" if site.gpu_request == "none" else ""
        lines.append(f"PartitionName={name} Nodes={among} {limits}")
    lines[0] += " Default=YES"
    if site.name == "generic":
        lines.append("PartitionName=debug Nodes=ALL MaxTime=30")
    return lines


def _write_prolog(folder: Path, site: Site) -> None:
    """Slurm runs this before every task, whatever --export says, and applies what it prints."""
    modules = folder / "modules"
    setup = "\n".join(line for job in site.jobs() for line in job.setup)
    for names in re.findall(r"\bmodule +(?:load|add) +([\w./+ -]+)", setup):
        for name in names.split():
            if name[0].isalnum() and ".." not in name:
                stand_in = modules / f"{name}.lua"
                stand_in.parent.mkdir(parents=True, exist_ok=True)
                stand_in.write_text('whatis("A stand-in, which loads nothing")\n')
    lines = ["#!/bin/sh", 'echo "export TFHPC_PRETEND_GPUS=${TFHPC_PRETEND_GPUS-1}"']
    if modules.is_dir():
        lines.append(f"echo export MODULEPATH={shlex.quote(str(modules))}")
    prolog = folder / "task-prolog"
    prolog.write_text("\n".join([*lines, ""]))
    prolog.chmod(0o700)
