"""Chooses where each kind of job goes, and under which account, from a survey of the cluster."""

import re
from collections import Counter
from collections.abc import Iterator

from tfhpc.scheduler.survey import Association, Limits, Machine, Partition, Survey
from tfhpc.sites.detect.draft import Entry

_SPECIAL = re.compile(r"(?i)debug|test|dev|preempt|scav|interactive|vi[sz]|build|xfer|transfer|mig")
_CARD = re.compile(r"(?i)rtx|(?<![a-z])([vahp]100|g?h200|a[134]0|l4|l40s?|t4)(?!\d)")
POOR_CARD = re.compile(r"(?i)\dg\.\d+gb|(?<![a-z])(k[248]0|m[46]0|mi\d+)")  # slices, old, AMD


def entries(found: Survey, groups: list[str], account: str) -> Iterator[Entry]:
    """`account` is the one that the user named, if any."""
    yield Entry("", "title", found.settings["ClusterName"], "Slurm's name for the cluster", True)
    if account:
        yield Entry("", "account", account, "from --account")
    if found.settings.get("MaxArraySize") == "0":
        yield Entry("", "allows_arrays", False, "scontrol: MaxArraySize is 0")
    open_to_user = _open_to(found, groups)
    usable = [p for p in open_to_user if _payers(found, p, account)] or open_to_user
    with_gpus = [p for p in usable if p.has_gpus]
    unlisted = []  # partitions that may have GPUs of which Slurm is not told
    if not any(p.has_gpus for p in found.partitions):
        unlisted = [p for p in usable if _hints_at_gpus(p)]
    without = [p for p in usable if p not in with_gpus + unlisted]
    for kind, choices in (("cpu", without or usable), ("gpu", with_gpus or unlisted)):
        if not choices:
            continue
        partition, *others = sorted(choices, key=lambda p: rank(p, kind))
        why = "the only one that fits"
        if others:
            why = f"there are also {_listed([p.name for p in others])}"
        yield Entry(kind, "partition", partition.name, why, bool(others))
        payer = next(iter(_payers(found, partition, account)), None)
        if payer:
            yield from _payment(kind, partition, *payer, named=account)
        machines, limits = list(partition.machines), _limits(found, partition, payer)
        if kind == "gpu":
            cards, machines = _cards(partition, limits)
            yield from cards
        yield from _sizes(kind, machines, limits)


def _open_to(found: Survey, groups: list[str]) -> list[Partition]:
    return [p for p in found.partitions if p.is_open and p.admits("Groups", *groups)]


def _payable(found: Survey) -> bool:
    enforced = "associations" in found.settings.get("AccountingStorageEnforce", "")
    return enforced and bool(found.associations)


def _payers(found: Survey, partition: Partition, account: str) -> list[tuple[Association, str]]:
    """Each association and QOS that the partition takes from this user, the defaults first."""
    if not _payable(found):
        return []
    payers = []
    for association in found.associations:
        is_for_partition = association.partition in ("", partition.name)
        is_wanted = account in ("", association.account)
        if is_for_partition and is_wanted and partition.admits("Accounts", association.account):
            admitted = [qos for qos in association.qos if partition.admits("Qos", qos)]
            usual = _usual(association)
            admitted.sort(key=lambda qos: (qos != usual, bool(_SPECIAL.search(qos))))
            payers += [(association, qos) for qos in admitted]
    return payers


def _usual(association: Association) -> str:
    """Return the QOS that Slurm gives a job that names none."""
    if association.default_qos:
        return association.default_qos
    return association.qos[0] if len(association.qos) == 1 else "normal"


def _payment(
    kind: str, partition: Partition, association: Association, qos: str, named: str
) -> Iterator[Entry]:
    if not named:
        why = f"one of yours that {partition.name} takes; students may have another"
        yield Entry(kind, "account", association.account, why, True)
    if not partition.admits("Accounts", "any other"):
        yield Entry("", "needs_account", True, f"scontrol: {partition.name} takes only some")
    if qos != _usual(association):
        yield Entry(kind, "qos", qos, f"{partition.name} does not take your default QOS", True)


def _hints_at_gpus(partition: Partition) -> bool:
    words = " ".join([partition.name, *(f for m in partition.machines for f in m.features)])
    return bool(_CARD.search(words) or re.search(r"(?i)(?<!no)gpu", words))


def rank(partition: Partition, kind: str) -> tuple[bool | int, ...]:
    """The partition that suits a class best sorts first."""
    cards = [name for machine in partition.machines for name, _ in machine.gpus]
    return (
        kind == "gpu" and bool(cards) and all(map(POOR_CARD.search, cards)),
        bool(_SPECIAL.search(partition.name)),
        0 < partition.limits.max_minutes < 60,
        not partition.admits("Accounts", "any other"),
        partition.gives_whole_nodes,
        not partition.is_default,
        -sum(partition.machines.values()),
    )


def _cards(partition: Partition, limits: Limits) -> tuple[list[Entry], list[Machine]]:
    """How to ask for the partition's commonest good card, and the nodes that have it."""
    if not partition.has_gpus:
        why = "Slurm lists no GPUs, but this partition's name or features suggest them"
        return [Entry("gpu", "gpu_request", "none", why, True)], list(partition.machines)
    cards: Counter[tuple[str, str]] = Counter()  # by type, or else by a feature that names one
    holders: dict[tuple[str, str], dict[Machine, int]] = {}
    for machine, nodes in partition.machines.items():
        named = (f for f in sorted(machine.features) if _CARD.search(f) or POOR_CARD.search(f))
        feature = next(named, "")
        for name, count in machine.gpus:
            card = ("gpu_type", name) if name else ("constraint", feature)
            cards[card] += nodes * count
            holders.setdefault(card, {})[machine] = count
    best = min(cards, key=lambda card: (bool(POOR_CARD.search(card[1])), -cards[card]))
    (key, name), others = best, [card[1] or "unnamed cards" for card in cards if card != best]
    found = []
    if name and (others or key == "gpu_type"):
        why = f"there are also {_listed(others)}" if others else "sinfo"
        found.append(Entry("gpu", key, name, why, bool(others)))
    most = _least(max(holders[best].values()), limits.max_gpus)
    found.append(Entry("gpu", "gpus_per_node", most, "sinfo, within the limits of the QOS"))
    if limits.min_gpus > 1:
        found.append(Entry("gpu", "min_gpus", min(limits.min_gpus, most), "sacctmgr"))
    if partition.cpus_per_gpu:
        why = "the partition's default, which may not be a rule"
        found.append(Entry("gpu", "cpus_per_gpu", partition.cpus_per_gpu, why, True))
    return found, list(holders[best])


def _limits(found: Survey, partition: Partition, payer: tuple[Association, str] | None) -> Limits:
    """Return the limits that Slurm applies, by the rules of its page "Resource Limits".

    The first that is defined prevails, even if a later one is tighter. The partition's own limits
    hold as well, unless a flag of the job's QOS lifts them.
    """
    of_job = found.qos.get(payer[1], Limits()) if payer else Limits()
    order = [found.qos.get(partition.qos, Limits()), of_job]
    if "OverPartQOS" in of_job.flags:
        order.reverse()
    if payer:
        order.append(payer[0].limits)
    if not re.search("limits|safe", found.settings.get("AccountingStorageEnforce", "")):
        order = []

    def first(name: str) -> int:
        return next((getattr(limits, name) for limits in order if getattr(limits, name)), 0)

    own = partition.limits
    minutes = 0 if "PartitionTimeLimit" in of_job.flags else own.max_minutes
    nodes = 0 if "PartitionMaxNodes" in of_job.flags else own.max_nodes
    return Limits(
        max_minutes=_least(first("max_minutes"), minutes),
        max_nodes=_least(first("max_nodes"), nodes),
        max_cpus=_least(first("max_cpus"), own.max_cpus),
        max_gpus=first("max_gpus"),
        min_cpus=first("min_cpus"),
        min_gpus=first("min_gpus"),
    )


def _sizes(kind: str, machines: list[Machine], limits: Limits) -> Iterator[Entry]:
    gigabytes = max(machine.megabytes for machine in machines) // 1024
    if not gigabytes:
        yield Entry(kind, "allows_mem", False, "sinfo: Slurm is not told the nodes' memory")
    cpus = _least(max(machine.cpus for machine in machines), limits.max_cpus)
    for key, value, why in [
        ("min_cpus", min(limits.min_cpus, cpus), "sacctmgr"),
        ("max_cpus", cpus, "sinfo, within the limits of the partition and QOS"),
        ("max_memory_gb", gigabytes, "sinfo"),
        ("max_minutes", limits.max_minutes, "the limit of the partition, QOS or account"),
        ("max_nodes", limits.max_nodes, "the limit of the partition or QOS"),
    ]:
        if value:
            yield Entry(kind, key, value, why)


def _least(*limits: int) -> int:
    return min(filter(None, limits), default=0)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
