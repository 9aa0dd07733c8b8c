"""Values in #SBATCH lines that sbatch refuses, or that it does not expand as a shell would."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, error
from tfhpc.lint.job import Job
from tfhpc.lint.syntax import BLANK, EXAMPLES
from tfhpc.scheduler import Option, gpu_count, options, values

# What templates write for a value to be filled in: HH:MM:SS, XXG, N, NUM_TASKS, afterok:jobid.
_TO_FILL_IN = re.compile(
    r"(gpu:|after\w+:)?((?i:[dhms:-]{4,}|[nxyz?#]+[mg]?b?|job_?id)|[A-Za-z]+_[A-Za-z_]+)"
)
_DEPENDENCY = r"(singleton|\d+|after(any|ok|notok|corr|burstbuffer)?(:[\d_+*]+)+)"
_MAIL_TYPES = r"NONE|BEGIN|END|FAIL|REQUEUE|ALL|INVALID_DEPEND|STAGE_OUT|TIME_LIMIT\w*|ARRAY_TASKS"
_SHAPES = {
    "nodes": r"\d+[kK]?([-,:]\d+[kK]?)*",
    "mail-type": rf"(?i)(.*,)?({_MAIL_TYPES})(,.*)?",
    "open-mode": r"(?i)[at].*",
    "requeue": r"(?i)|expedite",
    "distribution": r"(?i)(\*|block|cyclic|arbitrary|plane|(no)?pack).*",
    "dependency": rf"|{_DEPENDENCY}([,?]{_DEPENDENCY})*",
}
_HINTS = {
    "time": " Write hours:minutes:seconds, or days-hours:minutes:seconds.",
    "mem": " Write the memory as a whole number and one of M, G or T.",
    "gres": " Write gpu:COUNT or gpu:TYPE:COUNT, in small letters.",
    "gpus": " Write COUNT or TYPE:COUNT.",
    "distribution": " That is the option which -m stands for. Memory is --mem.",
    "requeue": " It needs no value.",
    "array": " Write FIRST-LAST, or a list with commas.",
}
_IN_A_LOG_NAME = {
    "SLURM_JOB_?ID": "%j",
    "SLURM_JOB_NAME": "%x",
    "SLURM_ARRAY_JOB_ID": "%A",
    "SLURM_ARRAY_TASK_ID": "%a",
    "USER": "%u",
    "HOME": "/home/%u",
    "PWD": ".",
}


def refused(job: Job) -> Iterator[Fault]:
    for option in job.asked.options:
        name, value = option.name, option.value
        if BLANK in value or name in ("wrap", "comment") or name not in options.NAMES:
            continue
        if variable := re.search(r"\$[\w{(][\w}]*|`", value):
            yield _variable(job, option, variable[0])
        elif name in ("output", "error", "input", "chdir") and value.startswith("~"):
            yield _tilde(job, option)
        elif is_readable(name, value):
            continue
        elif _TO_FILL_IN.fullmatch(value):
            yield advice(option.line, "placeholder", f"Fill in {value} first.")
        else:
            hint = _HINTS.get(name.partition("-per-")[0], "")
            message = f"sbatch refuses {value!r} for --{name}.{hint}"
            meant = _corrected(name, value)
            if not meant and name in EXAMPLES:
                message += f" An example is --{name}={EXAMPLES[name]}."
            fix = job.rewritten(option, name, meant) if meant else ""
            yield error(option.line, "bad-value", message, fix)


def is_readable(name: str, value: str) -> bool:
    if name in ("time", "time-min"):
        return values.minutes_of(value) is not None
    if name in (*options.MEMORY_OPTIONS, "tmp"):
        return values.megabytes_of(value) is not None
    if name in options.GPU_OPTIONS and name != "tres-per-task":
        return gpu_count(name, value) is not None
    if name.startswith(("ntasks", "cpus-per")):
        return bool(values.whole_number(value))
    if name == "array":
        return values.array_ranges(value) is not None
    if name == "signal":
        return values.warning_signal(value) is not None
    return bool(re.fullmatch(_SHAPES.get(name, ".*"), value))


def _tilde(job: Job, option: Option) -> Fault:
    message = "Slurm does not expand ~, and looks for a folder of that name. Write it in full."
    fix = ""
    if option.name != "chdir":  # which takes no %u
        fix = job.rewritten(option, option.name, "/home/%u" + option.value[1:])
    return error(option.line, "not-expanded", message, fix)


def _variable(job: Job, option: Option, variable: str) -> Fault:
    message = f"Slurm does not expand {variable} in an #SBATCH line."
    value = option.value
    if option.name in ("output", "error"):
        for name, symbol in _IN_A_LOG_NAME.items():
            value = re.sub(rf"\$(\{{{name}\}}|{name}(?![A-Z]))", symbol, value)
    if re.search("[$`]", value):
        message += " Write the value out, or give the option as you submit."
        fix = f'sbatch --{option.name}="{option.value}" SCRIPT'
    else:
        fix = job.rewritten(option, option.name, value)
    is_harmless = option.name in ("mail-user", "export")
    return error(option.line, "not-expanded", message, fix, sure=not is_harmless)


def _corrected(name: str, value: str) -> str:
    """Return what a value that sbatch refuses must mean, or "" if that is not clear."""
    numbers = re.findall(r"\d{1,9}(?:\.\d{1,9})?", value)
    guess = value.strip(",;.")
    if is_readable(name, guess):
        return guess
    if name.startswith("mem") and (unit := re.search(r"(?i)\d ?([MGT])", value)):
        megabytes = float(numbers[0]) * 1024 ** "MGT".index(unit[1].upper())
        guess = values.size_text(round(megabytes))
    elif name == "time" and value.count(":") == 3:
        guess = value.replace(":", "-", 1)
    elif name == "time" and (unit := re.fullmatch(r"(?i)[\d.]*\d ?([mhd])[a-z]*", value)):
        minutes = float(numbers[0]) * {"m": 1, "h": 60, "d": 1440}[unit[1].lower()]
        guess = values.clock(round(minutes))
    elif name in options.GPU_OPTIONS:
        found = re.search(r"(?i)(?:^|[:=]|gpus?)(\d+)(?=$|[:,])", value)
        if found:
            guess = f"gpu:{found[1]}" if name == "gres" else found[1]
    elif name == "array" and len(numbers) == 2:
        guess = "-".join(sorted(numbers, key=float))
    return guess if is_readable(name, guess) else ""


RULES = [refused]
