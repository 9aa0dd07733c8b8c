"""Single values in Slurm's formats: numbers, times, sizes, signals and the names of logs."""

import math
import re

_TIME = re.compile(r"(?:(?P<days>\d{1,9})-)?(?P<clock>\d{1,9}(?::\d{1,9}){0,2})?", re.ASCII)
_SIGNALS = {
    "1": "HUP", "2": "INT", "3": "QUIT", "6": "ABRT", "9": "KILL", "10": "USR1", "12": "USR2",
    "13": "PIPE", "14": "ALRM", "15": "TERM", "17": "CHLD", "18": "CONT", "19": "STOP",
    "20": "TSTP", "21": "TTIN", "22": "TTOU", "23": "URG", "24": "XCPU",
}  # fmt: skip
_UNITS = {"": 1, "K": 1024, "M": 1024**2, "G": 1024**3, "T": 1024**4, "P": 1024**5}


def whole_number(text: str | None) -> int | None:
    """Return the number, or None if the text is anything but digits."""
    return int(text) if text and re.fullmatch(r"[0-9]{1,12}", text) else None


def seconds_of(time: str) -> int | None:
    """Read M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. Anything else, such as UNLIMITED, gives None."""
    match = _TIME.fullmatch(time)
    if not time or not match:
        return None
    fields = [int(field) for field in (match["clock"] or "0").split(":")]
    # One or two fields begin with minutes, unless days come first.
    begins_with_hours = match["days"] is not None or len(fields) == 3
    units = (3600, 60, 1) if begins_with_hours else (60, 1)
    seconds = sum(field * unit for field, unit in zip(fields, units, strict=False))
    return int(match["days"] or 0) * 24 * 3600 + seconds


def minutes_of(limit: str) -> int | None:
    """Read a time limit, rounded up as Slurm does. 0 means no limit, and None is not a time."""
    if limit.lower() in ("-1", "infinite", "unlimited"):
        return 0
    seconds = seconds_of(limit)
    return None if seconds is None else math.ceil(seconds / 60)


def clock(minutes: int) -> str:
    """Write a time limit as hours:minutes:seconds."""
    return f"{minutes // 60:02}:{minutes % 60:02}:00"


def bytes_of(size: str) -> int | None:
    """Read a size that Slurm printed, such as 303124K or 1.50G. A bare number is bytes."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([KMGTP]?)", size)
    return round(float(match[1]) * _UNITS[match[2]]) if match else None


def megabytes_of(size: str) -> float | None:
    """Read a size in a request, such as 16G. It has no fraction, and a bare number is megabytes."""
    match = re.fullmatch(r"(\d{1,15})(?:([KMGT])B?)?", size.upper())
    return int(match[1]) * _UNITS[match[2] or "M"] / _UNITS["M"] if match else None


def size_text(megabytes: int) -> str:
    """Write a size for a request, in gigabytes if that is exact."""
    return f"{megabytes}M" if megabytes % 1024 else f"{megabytes // 1024}G"


def amounts_in(tres: str) -> dict[str, str]:
    """Read a list of resources, such as cpu=4,mem=16G,node=2."""
    return dict(re.findall(r"([^,=]+)=([^,]*)", tres))


def details_in(line: str) -> dict[str, str]:
    """Read one line of `scontrol --oneliner show`. A value ends at its first space."""
    details: dict[str, str] = {}
    for name, value in re.findall(r"(?<!\S)([\w/:]+)=(\S*)", line):
        details.setdefault(name, value)
    return details


def memory_per_node(tres: str) -> int | None:
    """Return the bytes on each node, from a list of resources that is for the whole job."""
    amounts = amounts_in(tres)
    memory = bytes_of(amounts.get("mem", ""))
    nodes = whole_number(amounts.get("node")) or 1
    return memory // nodes if memory else None


def tasks_on_nodes(listed: str) -> list[int]:
    """Read SLURM_TASKS_PER_NODE, in which 2(x3),1 stands for 2, 2, 2 and 1."""
    tasks = []
    for count, repeats in re.findall(r"(\d+)(?:\(x(\d+)\))?", listed):
        tasks += [int(count)] * int(repeats or 1)
    return tasks


def array_ranges(value: str) -> list[range] | None:
    """Read the value of --array, such as 1-5:2,8%2. Return None if sbatch would refuse it."""
    ranges = []
    for item in re.sub(r"%\d+$", "", value).strip("[]").split(","):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?", item)
        if not match:
            return None
        first, last, step = match.groups()
        ranges.append(range(int(first), int(last or first) + 1, int(step or 1)))
    return ranges if all(ranges) else None


def signal_name(word: str) -> str:
    """Return USR1 for any of 10, usr1 and SIGUSR1."""
    return _SIGNALS.get(word, word.upper().removeprefix("SIG"))


def warning_signal(value: str) -> tuple[bool, str, int] | None:
    """Read --signal: whether it goes to the batch shell, its name, and the seconds of warning."""
    match = re.fullmatch(r"(?:([BR]{1,2}):)?(\w+)(?:@(\d{1,5}))?", value.upper())
    if not match:
        return None
    name = signal_name(match[2])
    seconds = int(match[3] or 60)
    is_known = name in _SIGNALS.values() or name.isdigit()
    if not is_known or seconds > 65535:
        return None
    return "B" in (match[1] or ""), name, seconds


def exit_of(text: str) -> tuple[int, int]:
    """Return a job's exit status and the signal that ended it, each 0 if there is none."""
    if match := re.fullmatch(r"(\d+):(\d+)", text):
        return int(match[1]), int(match[2])
    if text.isdigit() and int(text) < 1 << 16:  # before 23.02, squeue prints the raw wait status
        status, signal = int(text) >> 8, int(text) & 0x7F
        return (0, signal) if signal else (status, 0)
    return 0, 0


def expanded(pattern: str, values: dict[str, str]) -> str:
    """Fill in a log's name, such as %x-%j.out. The keys of `values` are the letters."""
    if "\\" in pattern:  # a backslash switches all the patterns off
        return pattern.replace("\\", "")

    def fill(match: re.Match[str]) -> str:
        width, letter = match.groups()
        value = (values | {"%": "%"}).get(letter, match[0])
        return value.zfill(min(int(width), 10)) if width and value.isdigit() else value

    return re.sub(r"%(\d*)(.)", fill, pattern)
