"""Generic resources (GRES), which is how Slurm counts GPUs: in a request, and on a node."""

import re

_RESOURCE = re.compile(
    r"""(?P<name> [A-Za-z][\w.-]* )
        (?: : (?! \d+ (?::|$) ) (?P<type> [\w.+-]+ ) )?  # a type is never only digits
        (?: : (?P<count> \d{1,12} ) \w? )?""",
    re.VERBOSE,
)
# These look like other resources, but no cluster has them.
_SLIP = re.compile(r"gpus?\d*|cpus?|nodes?", re.IGNORECASE)


def gpus_asked(option: str, value: str) -> list[tuple[str, int]] | None:
    """Return the type and count of each kind of GPU in one option, such as --gpus=a100:2.

    A type is empty if it is not named. The result is None if sbatch could not read the value.
    """
    gpus = []
    for item in value.split(","):
        resource = _RESOURCE.fullmatch(_as_gres(option, item))
        if not resource or resource["type"] == "gpu":
            return None
        if resource["name"] == "gpu":
            if re.search(r":\d+([a-zA-Z]|\.\d+)$", resource[0]):  # as in gpu:1G or gpu:0.5
                return None
            gpus.append((resource["type"] or "", int(resource["count"] or 1)))
        elif option == "gres" and _SLIP.fullmatch(resource["name"]):
            return None
    return gpus


def gpu_count(option: str, value: str) -> int | None:
    """Return the number of GPUs in one option, or None if sbatch could not read the value."""
    gpus = gpus_asked(option, value)
    return None if gpus is None else sum(count for _, count in gpus)


def besides_gpus(gres: str) -> list[str]:
    """Return the other resources in the value of --gres, such as nvme:100."""
    items = [item for item in gres.split(",") if item not in ("", "none")]
    return [item for item in items if not gpus_asked("gres", item)]


def gpus_in(gres: str) -> tuple[tuple[str, int], ...]:
    """Return the types and counts that a node has, from a list such as gpu:a100:4(S:0,1),nvme:9."""
    gpus = []
    for item in re.sub(r"\([^)]*\)|:no_consume", "", gres).split(","):
        gpu = re.fullmatch(r"gpu(?::(.+))?:(\d+)", item)
        if gpu and int(gpu[2]):
            gpus.append((gpu[1] or "", int(gpu[2])))
    return tuple(gpus)


def _as_gres(option: str, item: str) -> str:
    """Rewrite one item of any GPU option as NAME:TYPE:COUNT, the form that --gres takes."""
    if option == "tres-per-task":
        item = item.replace("=", ":")
    elif option != "gres":
        item = f"gpu:{item}"
    return re.sub(r"^gres[:/]", "", item)
