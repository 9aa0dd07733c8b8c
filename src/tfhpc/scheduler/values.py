"""Single values as Slurm prints them: exit codes, times, sizes and the names of logs."""

import re


def exit_of(text: str) -> tuple[int, int]:
    """The exit status and the signal, each 0 if there is none."""
    if match := re.fullmatch(r"(\d+):(\d+)", text):
        return int(match[1]), int(match[2])
    if text.isdigit() and int(text) < 1 << 16:  # before 23.02, squeue prints the raw wait status
        status, signal = int(text) >> 8, int(text) & 0x7F
        return (0, signal) if signal else (status, 0)
    return 0, 0


def seconds_of(text: str) -> int | None:
    """Seconds in [DAYS-][HOURS:]MINUTES:SECONDS. None for words such as UNLIMITED."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)(?:\.\d+)?", text)
    if not match:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def bytes_of(text: str) -> int | None:
    """Bytes in a size such as 303124K or 1.50G. None if the text is no size."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([KMGTP]?)", text)
    return round(float(match[1]) * 1024 ** " KMGTP".index(match[2] or " ")) if match else None


def memory_per_node(tres: str) -> int | None:
    """From a list such as cpu=4,mem=16G,node=2, which is for the whole job."""
    amounts = dict(re.findall(r"([^,=]+)=([^,]*)", tres))
    memory = bytes_of(amounts.get("mem", ""))
    return memory // (int(amounts.get("node", 1)) or 1) if memory else None


def expanded(pattern: str, values: dict[str, str]) -> str:
    """A log's name, with sbatch's filename patterns filled in. `values` is by letter."""
    if "\\" in pattern:  # which switches patterns off
        return pattern.replace("\\", "")

    def fill(match: re.Match[str]) -> str:
        width, letter = match.groups()
        value = (values | {"%": "%"}).get(letter, match[0])
        return value.zfill(min(int(width), 10)) if width and value.isdigit() else value

    return re.sub(r"%(\d*)(.)", fill, pattern)
