"""Writes a practice cluster's configuration, in the shape of a site profile."""

import os
import pwd
import re
import shlex
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tfhpc.cluster.host import slurm_version
from tfhpc.errors import UserError
from tfhpc.scheduler import constraints
from tfhpc.sites import Site

_SLURM_CONF = """\
ClusterName=practice
SlurmctldHost={host}({address})
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
CredType=cred/munge
# A requeued job waits for cred_expire seconds.
AuthInfo=socket={folder}/munge.sock,cred_expire=5
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny{offline}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog={folder}/task-prolog
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/finished-jobs.txt
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1
ReturnToService=2
KillWait=5
MinJobAge=86400
EnforcePartLimits=ALL
"""
_SLURMDBD_CONF = """\
DbdHost=localhost
DbdAddr={address}
DbdPort={database_port}
SlurmUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny{offline}
PidFile={folder}/slurmdbd.pid
LogFile={folder}/slurmdbd.log
StorageType=accounting_storage/mysql
# "localhost" means the socket that MYSQL_UNIX_PORT names.
StorageHost=localhost
"""
_ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost={address}
AccountingStoragePort={database_port}
AccountingStoragePass={folder}/munge.sock
# Every second, not every 30, so that a short job has a MaxRSS.
JobAcctGatherFrequency=task=1
"""
_COUNT_MEMORY = [
    "SelectTypeParameters=CR_Core_Memory",
    "JobAcctGatherType=jobacct_gather/linux",
    "JobAcctGatherParams=OverMemoryKill",
]


def node_names(site: Site) -> list[str]:
    # A node without GPUs makes a GPU job fail in the wrong partition, as it would on the site.
    cpu, gpu = site.job(), site.job(1)
    separate = gpu.partition and cpu.partition != gpu.partition
    separate = separate or cpu.constraint not in ("", gpu.constraint)
    return ["gpu01", "gpu02", *(["cpu01"] if separate else [])]


def write(
    folder: Path, site: Site, address: str, settings: Sequence[str] = (), accounting: bool = False
) -> None:
    jobs = site.jobs()
    for name in (name for job in jobs for name in (job.partition, job.gpu_type)):
        if not re.fullmatch(r"[\w.,-]*", name):
            raise UserError(f"Slurm cannot have a partition or GPU type called {name!r}.")
    host = socket.gethostname().partition(".")[0]
    nodes = node_names(site)
    port, database_port, *node_ports = _free_ports(address, 2 + len(nodes))
    user = pwd.getpwuid(os.getuid()).pw_name
    values = {"host": host, "address": address, "port": port, "user": user, "folder": folder}
    values |= {
        "database_port": database_port,
        "offline": "" if _resolves(address) else ",EnableIPv6",
    }
    lines = [_SLURM_CONF.format(**values)]
    if accounting:
        lines.append(_ACCOUNTING.format(**values))
        (folder / "slurmdbd.conf").touch(mode=0o600)  # slurmdbd accepts no other mode
        (folder / "slurmdbd.conf").write_text(_SLURMDBD_CONF.format(**values))

    cpus = max(job.max_cpus or max(16, job.min_cpus, job.cpus_per_gpu * _gpus(job)) for job in jobs)
    # With 1 MB a node, Slurm refuses any --mem, as sites that give out whole nodes do.
    counts_memory = any(job.allows_mem or "--mem-per-" in str(job.sbatch) for job in jobs)
    memory = max(job.max_memory_gb or 128 for job in jobs) * 1024 if counts_memory else 1
    if counts_memory:
        lines += [*_COUNT_MEMORY, f"DefMemPerCPU={min(4096, memory // cpus)}"]
    else:
        lines.append("SelectTypeParameters=CR_Core")
    if not site.allows_arrays:
        lines.append("MaxArraySize=0")
    extra = sorted({name for job in jobs for name in _names(job.extra_gres)})
    gpus = _write_gpus(folder, [job for job in jobs[1:] if job.gpu_request != "none"])
    if types := ["gpu"] * bool(gpus) + extra:
        lines.append(f"GresTypes={','.join(types)}")
    asked = (option.partition("=") for job in jobs for option in job.sbatch)
    if licences := {n for name, _, value in asked if name == "--licenses" for n in _names(value)}:
        lines.append(f"Licenses={','.join(f'{name}:1000' for name in sorted(licences))}")
    plenty = [f"{name}:100000" for name in extra]
    on_cpu_nodes = _hardware(plenty, jobs[:1])
    on_gpu_nodes = _hardware(gpus + plenty, jobs[1:])
    for node, node_port in zip(nodes, node_ports, strict=True):
        (folder / "spool" / node).mkdir(parents=True)
        lines.append(
            f"NodeName={node} NodeHostname={host} NodeAddr={address} Port={node_port} "
            f"CPUs={cpus} RealMemory={memory} {on_cpu_nodes if node == 'cpu01' else on_gpu_nodes}"
        )
    (folder / "slurm.conf").write_text("\n".join([*lines, *_partitions(site), *settings, ""]))
    (folder / "state").mkdir()
    (folder / "plugstack.conf").touch()
    (folder / "finished-jobs.txt").touch()
    _write_prolog(folder, site)
    # slurmd starts a cgroup plugin even if nothing uses it, and that for cgroup v2 needs root and
    # systemd. Before Slurm 24.05 it cannot be disabled, but v1's does nothing until it is used.
    plugin = "disabled" if slurm_version() >= (24, 5) else "cgroup/v1"
    (folder / "cgroup.conf").write_text(f"CgroupPlugin={plugin}\n")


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
