"""The words that may stand beside a number, in all their usual spellings."""

from collections.abc import Mapping

# In each family, a line gives the names of one unit and its size. Plurals are added below.
_FAMILIES: list[dict[str, float]] = [
    {
        "ms, millisecond": 0.001,
        "s, sec, second": 1,
        "m, min, minute": 60,
        "h, hr, hour": 3600,
        "d, day": 86400,
    },
    {
        "b, byte": 1,
        "kb, kilobyte": 1e3,
        "m, mb, megabyte": 1e6,
        "g, gb, gig, gigabyte": 1e9,
        "t, tb, terabyte": 1e12,
        "kib, kibibyte": 2**10,
        "mib, mebibyte": 2**20,
        "gib, gibibyte": 2**30,
        "tib, tebibyte": 2**40,
    },
    {"%, percent, per cent": 1},
    {"core, cpu, cpu core": 1},
    {"gpu, card": 1},
    {"example, sample, image, item, tile, scan": 1},
    {"trace, graph, time": 1},
    {"step, update": 1},
    {"weight, parameter": 1},
    {"epoch": 1},
]


def _sizes(family: Mapping[str, float]) -> dict[str, float]:
    sizes = {}
    for names, size in family.items():
        for name in names.split(", "):
            sizes[name] = size
            if len(name) > 1 and not name.endswith("s"):
                sizes[name + "s"] = size
    return sizes


_SIZES = [_sizes(family) for family in _FAMILIES]


def all_spellings(units: Mapping[str, float]) -> dict[str, float]:
    """Add the other spellings and sizes of these units: `{"min": 1}` gains `"hours": 60`."""
    given = {name.lower(): factor for name, factor in units.items()}
    added: dict[str, float] = {}
    for name, factor in given.items():
        families = [sizes for sizes in _SIZES if name in sizes]
        if len(families) == 1:  # "m" alone could be minutes or megabytes
            (sizes,) = families
            added |= {other: factor * size / sizes[name] for other, size in sizes.items()}
    return added | given


def named_in(words: list[str]) -> dict[str, float]:
    """Return the unit that a question's own words name, as "The last epoch" names epochs."""
    known = [word for word in words if any(word in sizes for sizes in _SIZES)]
    # "Time, in minutes" asks for minutes, and does not count how many times.
    known = [word for word in known if len(word) > 1 and word != "time"]
    after_in = [word for word in known if f" in {word} " in f" {' '.join(words)} "]
    return dict.fromkeys((after_in or known)[:1], 1)
