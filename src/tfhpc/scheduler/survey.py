"""What a cluster offers this user: partitions and their nodes, accounts, and QOS."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from tfhpc.errors import UserError
from tfhpc.scheduler.commands import run
from tfhpc.scheduler.gres import gpus_in
from tfhpc.scheduler.values import amounts_in, details_in, seconds_of


@dataclass(frozen=True)
class Machine:
    """One shape of node. `gpus` pairs each type with its count; a type may have no name."""

    cpus: int
    megabytes: int
    gpus: tuple[tuple[str, int], ...]
    features: frozenset[str]


@dataclass(frozen=True)
class Limits:
    """For one job. 0 means that there is none."""

    max_minutes: int = 0
    max_nodes: int = 0
    max_cpus: int = 0
    max_gpus: int = 0
    min_cpus: int = 0
    min_gpus: int = 0
    flags: frozenset[str] = frozenset()  # of a QOS; some say which limit prevails


@dataclass(frozen=True)
class Partition:
    name: str
    details: Mapping[str, str]  # as scontrol prints them
    machines: Counter[Machine]

    @property
    def is_open(self) -> bool:
        """To an ordinary job on one node."""
        closed = "YES" in (self.details.get("RootOnly"), self.details.get("ReqResv"))
        closed = closed or _number(self.details.get("MinNodes", "")) > 1
        return self.details["State"] == "UP" and bool(self.machines) and not closed

    @property
    def is_default(self) -> bool:
        return self.details.get("Default") == "YES"

    @property
    def gives_whole_nodes(self) -> bool:
        """Slurm says OverSubscribe=EXCLUSIVE, and from 26.05 Exclusive=NODE."""
        is_exclusive = self.details.get("Exclusive") == "NODE"
        return is_exclusive or self.details.get("OverSubscribe") == "EXCLUSIVE"

    @property
    def has_gpus(self) -> bool:
        return any(machine.gpus for machine in self.machines)

    @property
    def qos(self) -> str:
        """The quality of service whose limits hold for all its jobs."""
        return self.details.get("QoS", "").replace("N/A", "")

    @property
    def cpus_per_gpu(self) -> int:
        return _amounts(self.details.get("JobDefaults", "")).get("DefCpuPerGPU", 0)

    @property
    def limits(self) -> Limits:
        return Limits(
            max_minutes=_minutes(self.details["MaxTime"]),
            max_nodes=_number(self.details["MaxNodes"]),
            max_cpus=_number(self.details.get("MaxCPUsPerNode", "")),
        )

    def admits(self, what: str, *names: str) -> bool:
        """Whether it lets in any of these Accounts, Qos or Groups."""
        allowed = self.details.get(f"Allow{what}", "ALL").split(",")
        denied = self.details.get(f"Deny{what}", "").split(",")
        return any(n not in denied and (allowed == ["ALL"] or n in allowed) for n in names)


@dataclass(frozen=True)
class Association:
    """An account that the user may charge, in one partition or in all."""

    account: str
    partition: str
    qos: tuple[str, ...]
    default_qos: str
    limits: Limits  # with those that it inherits from its account


@dataclass(frozen=True)
class Survey:
    settings: Mapping[str, str]  # of slurm.conf
    partitions: list[Partition]
    associations: list[Association] = field(default_factory=list)  # the default account's first
    qos: Mapping[str, Limits] = field(default_factory=dict)
    unread: str = ""  # why there are no associations


def survey(user: str) -> Survey:
    settings = dict(re.findall(r"(?m)^(\w+) += (.*)$", run("scontrol", "show", "config")))
    partitions = _partitions()
    if "slurmdbd" not in settings.get("AccountingStorageType", ""):
        return Survey(settings, partitions, unread="this cluster has no accounting database")
    try:
        return Survey(settings, partitions, _associations(user, settings["ClusterName"]), _qos())
    except UserError as error:
        return Survey(settings, partitions, unread=str(error).partition(". ")[0])


def _partitions() -> list[Partition]:
    machines: dict[str, Counter[Machine]] = {}
    for row in run("sinfo", "--Node", "--noheader", "--format=%R|%c|%m|%G|%f").splitlines():
        name, cpus, megabytes, gres, features = row.split("|", 4)
        has = frozenset(features.strip().split(",")) - {"(null)", ""}
        machine = Machine(_number(cpus), _number(megabytes), gpus_in(gres), has)
        machines.setdefault(name, Counter())[machine] += 1
    lines = run("scontrol", "--oneliner", "show", "partition").splitlines()
    return [
        Partition(title, details, machines.get(title, Counter()))
        for details in map(details_in, lines)
        if (title := details.get("PartitionName"))
    ]


def _associations(user: str, cluster: str) -> list[Association]:
    defaults = [row[0] for row in _rows("user", user, "format=DefaultAccount")]
    columns = "format=Account,Partition,QOS,DefaultQOS,MaxWall,MaxTRES"
    found = [
        Association(account, partition, tuple(qos.split(",")), default_qos, _limits(wall, most))
        for account, partition, qos, default_qos, wall, most in _rows(
            "associations", f"user={user}", f"cluster={cluster}", columns
        )
    ]
    return sorted(found, key=lambda association: association.account not in defaults[:1])


def _qos() -> dict[str, Limits]:
    rows = _rows("qos", "format=Name,MaxWall,MaxTRES,MinTRES,Flags")
    return {name: _limits(*columns) for name, *columns in rows}


def _limits(wall: str, max_tres: str, min_tres: str = "", flags: str = "") -> Limits:
    most, least = _amounts(max_tres), _amounts(min_tres)
    return Limits(
        max_minutes=_minutes(wall),
        max_nodes=most.get("node", 0),
        max_cpus=most.get("cpu", 0),
        max_gpus=most.get("gres/gpu", 0),
        min_cpus=least.get("cpu", 0),
        min_gpus=least.get("gres/gpu", 0),
        flags=frozenset(flags.split(",")),
    )


def _rows(*what: str) -> list[list[str]]:
    listing = run("sacctmgr", "--noheader", "--parsable2", "show", *what)
    return [row.split("|") for row in listing.splitlines()]


def _amounts(text: str) -> dict[str, int]:
    return {name: _number(amount) for name, amount in amounts_in(text).items()}


def _number(text: str) -> int:
    digits = text.strip().removesuffix("+")
    return int(digits) if digits.isdecimal() else 0


def _minutes(text: str) -> int:
    return (seconds_of(text) or 0) // 60
