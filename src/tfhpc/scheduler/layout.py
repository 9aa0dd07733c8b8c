"""A cluster's nodes, partitions and reservations."""

import re
from dataclasses import dataclass

from tfhpc.scheduler.commands import run
from tfhpc.scheduler.gres import gpus_in
from tfhpc.scheduler.values import details_in


@dataclass(frozen=True)
class Node:
    name: str
    gres: str
    features: frozenset[str]
    state: str
    reason: str

    @property
    def gpus(self) -> tuple[tuple[str, int], ...]:
        """Each type of GPU with its count. A type may have no name."""
        return gpus_in(self.gres)

    @property
    def takes_jobs(self) -> bool:
        return not re.search(r"drain|down|fail|inval|unknown|future|\*$", self.state)


def nodes(partition: str = "") -> list[Node]:
    chosen = [f"--partition={partition}"] if partition else []
    listing = run("sinfo", "--Node", "--noheader", "--format=%N|%G|%f|%T|%E", *chosen)
    rows = (row.split("|", 4) for row in listing.splitlines())
    return [
        Node(name, gres, frozenset(features.split(",")), state, reason)
        for name, gres, features, state, reason in rows
    ]


def host_names(node_list: str) -> set[str]:
    """The names in a list such as gpu[01-02]."""
    if node_list in ("", "(null)"):
        return set()
    return set(run("scontrol", "show", "hostnames", node_list).split())


def partition_states() -> tuple[dict[str, str], str]:
    """Whether each partition is up or down, and the name of the default one."""
    rows = [row.split() for row in run("sinfo", "--all", "-h", "--format=%P %a").splitlines()]
    default = next((name[:-1] for name, _ in rows if name.endswith("*")), "")
    return {name.rstrip("*"): state for name, state in rows}, default


def reservation(name: str) -> dict[str, str]:
    """What scontrol says of a reservation; empty if there is none of that name."""
    for line in run("scontrol", "--oneliner", "show", "reservation").splitlines():
        details = details_in(line)
        if details.get("ReservationName") == name:
            return details
    return {}
