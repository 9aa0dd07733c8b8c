"""Amounts as people read them."""


def size(mib: float) -> str:
    return f"{mib:.0f} MiB" if mib < 1024 else f"{mib / 1024:.1f} GiB"


def time_unit(seconds: float) -> tuple[int, str]:
    """Return the length in seconds, and the name, of the unit that suits this duration."""
    if seconds < 3 * 60:
        return 1, "s"
    if seconds < 3 * 3600:
        return 60, "min"
    return 3600, "h"


def duration(seconds: float) -> str:
    length, unit = time_unit(seconds)
    return f"{seconds / length:.1f} {unit}"
