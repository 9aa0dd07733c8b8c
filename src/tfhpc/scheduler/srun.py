"""Reads a call of srun: which words are its options, and which are the command that it runs."""

from tfhpc.scheduler import options

# What srun has and sbatch has not, or has with another meaning.
_WITH_VALUE = options.WITH_VALUE | frozenset(
    """bcast-exclude cpu-bind cpu_bind epilog het-group jobid mpi msg-timeout prolog relative
    slurmd-debug task-epilog task-prolog threads wait""".split()  # noqa: SIM905
)
_SHORT = options.SHORT | {
    **{"E": "preserve-env", "I": "immediate", "K": "kill-on-bad-exit", "l": "label"},
    **{"r": "relative", "T": "threads", "u": "unbuffered", "X": "disable-status"},
    "Z": "no-allocate",
}
_SHORT_WITH_OPTIONAL_VALUE = "IKk"

Options = dict[str, str | None]  # by their long names; None if an option has no value


def read_call(arguments: list[str]) -> tuple[Options, list[str]]:
    """Return the options and the command. An option that is not known is taken to be a flag."""
    words = list(arguments)
    found: Options = {}
    while words and words[0].startswith("-") and words[0] != "-":
        word = words.pop(0)
        if word == "--":
            break
        if word.startswith("--"):
            name, equals, text = word[2:].partition("=")
            name = name if name in _WITH_VALUE else options.full_name(name)
            value = text if equals else None
        else:
            name, value = _SHORT.get(word[1], word[1]), word[2:] or None
            if value and name not in _WITH_VALUE and word[1] not in _SHORT_WITH_OPTIONAL_VALUE:
                words.insert(0, f"-{value}")  # -lu is -l -u
                value = None
        if value is None and name in _WITH_VALUE and words:
            value = words.pop(0)
        found[name] = value
    return found, words


def written(found: Options) -> list[str]:
    """Write each option as one word."""
    return [f"--{name}" if value is None else f"--{name}={value}" for name, value in found.items()]
