"""Finds the #SBATCH lines that sbatch would refuse, and reads what their writer meant.

A slip is corrected before the line is read, so that one slip gives one fault and the other rules
still know what the job asks for.
"""

import difflib
import re
import unicodedata

from tfhpc.lint.faults import Fault, advice, error
from tfhpc.scheduler import Directives, Option, directive, directives, options
from tfhpc.scheduler.directives import Argument, spelt

BLANK = "<>"  # stands for whatever a template left to be filled in
EXAMPLES = {
    "time": "01:30:00", "mem": "8G", "mem-per-cpu": "4G", "mem-per-gpu": "16G", "gres": "gpu:1",
    "array": "0-9", "signal": "B:USR1@120", "mail-type": "END,FAIL", "open-mode": "append",
    "dependency": "afterok:1234",
}  # fmt: skip

_PLACEHOLDER = re.compile(
    r"<[^<>]*>|\{\{.*?\}\}|(?<!\$)\{\w+\}|\[[A-Za-z][^\[\]*&|]*\]|\.\.\.|…|XXX+(\w+XXX)?"
)
# Names from old versions, other schedulers and srun, and likely guesses.
_MISTAKEN = {
    "workdir": "chdir", "share": "oversubscribe", "queue": "partition", "walltime": "time",
    "memory": "mem", "name": "job-name", "project": "account", "gpu": "gpus", "ngpus": "gpus",
    "cpus": "cpus-per-task", "cpu": "cpus-per-task", "ncpus": "cpus-per-task", "node": "nodes",
    "nnodes": "nodes", "ntask": "ntasks", "email": "mail-user", "mail": "mail-user",
    "stdout": "output", "stderr": "error", "log": "output", "mem-per-node": "mem",
    "mem-per-task": "mem-per-cpu", "cpus-per-node": "cpus-per-task", "time-limit": "time",
}  # fmt: skip
_ONLY_FOR_SRUN = (
    "pty", "mpi", "label", "cpu-bind", "cpu_bind", "accel-bind", "unbuffered", "kill-on-bad-exit",
    "exact", "overlap", "multi-prog", "preserve-env", "task-prolog", "task-epilog", "het-group",
)  # fmt: skip

_DASH = "[\u2010-\u2015\u2212]"
_LONG = "|".join(sorted(options.NAMES, key=len, reverse=True))
_PASTED = "sbatch cannot read the {} here, which comes from a web page or a document. Retype it."
# Each slip has its pattern, its correction and its message.
_SLIPS = [
    (r"[\u00a0\u2000-\u200a\u202f\u3000]+", " ", _PASTED),
    (r"[\u200b-\u200f\u2060\ufeff]", "", _PASTED),
    (rf"(?<!\S)(?:-?{_DASH}+-?)(?=\w[\w-])", "--", _PASTED),
    (rf"(?<!\S){_DASH}(?=\w)|(?<=[a-z\d]){_DASH}(?=[a-z\d])(?!\S*\.)", "-", _PASTED),
    (r"[\u201c\u201d\u2018\u2019](?=.*[\u201d\u2019])|[\u201d\u2019]$", '"', _PASTED),
    (r"^[:=] *", "", "Only a space may follow #SBATCH."),
    (r"(?<!\S)(?:- -|-- |---)(?=[a-z]{2})", "--", "An option starts with two hyphens, unspaced."),
    (rf"(?<!\S)-(?=(?:{_LONG})(?:[= ]|$))", "--", "A long option needs two hyphens."),
    (rf"^(?=(?:{_LONG})=)", "--", "A long option needs two hyphens."),
    (r"(?<!\S)--([A-Za-z])(?:[= ]|(?=\d))", r"-\1 ", "A one-letter option takes one hyphen."),
    (r"(?<!\S)(-[A-Za-z]) ?= ?", r"\1 ", "After a one-letter option, = becomes part of the value."),
    (r"(?<!\S)(--[\w-]+)(?: = ?|= (?!-)|==)(?=\S)", r"\1=", "Write one = with no spaces round it."),
    (rf"(--(?:{_LONG})): ?", r"\1=", "Join an option to its value with =, not a colon."),
    (r"^([^\"']*\w), (?=\w)", r"\1,", "A space after the comma ends the list too soon."),
]


def read_as_meant(script: str) -> tuple[Directives, list[Fault]]:
    """Return the options that the script was meant to have, and the faults in how they read."""
    lines, end = directives.header(script)
    meant = Directives(end=end)
    faults: list[Fault] = []
    for number, text in lines.items():
        if directives.starts_component(text):
            meant.heterogeneous = True
            continue
        text, slips = _corrected(text, number)
        faults += slips
        faults += _read_line(text, number, meant)
    return meant, faults


def line_with(asked: Directives, option: Option, new: str) -> str:
    """Return the option's line with `new` in its place, or switched off if nothing is left."""
    words = [
        new if other is option else spelt(other.name, other.value)
        for other in asked.on_line(option.line)
    ]
    if not any(words):
        return "#" + directive(option.name, option.value)
    return " ".join(["#SBATCH", *filter(None, words)])


def _corrected(text: str, number: int) -> tuple[str, list[Fault]]:
    """Return a directive's text without its comment and its slips, and a fault for each slip."""
    faults = []
    if directives.has_open_quote(text):
        text = re.sub("[\"']", "", text)
        message = "sbatch refuses a quotation mark that is not closed."
        faults.append(error(number, "directive-syntax", message, f"#SBATCH{text}"))
    text = " ".join(directives.words_of(text))
    if blank := _PLACEHOLDER.search(text):
        faults.append(advice(number, "placeholder", f"Fill in {blank[0]} first."))
        text = _PLACEHOLDER.sub(BLANK, text)
    for pattern, correction, message in _SLIPS:
        if slip := re.search(pattern, text):
            text = re.sub(pattern, correction, text)
            odd = next((character for character in slip[0] if not character.isascii()), "-")
            message = message.format(unicodedata.name(odd, "odd character").lower())
            faults.append(error(number, "directive-syntax", message, f"#SBATCH {text}"))
    return text, faults


def _read_line(text: str, number: int, meant: Directives) -> list[Fault]:
    """Add one line's options to `meant`, and return their faults."""
    is_template = BLANK in text  # which already has its advice
    arguments, stray_words = directives.read_arguments(text)
    faults = []
    for argument in arguments:
        name = argument.name
        if name not in options.NAMES:
            name, fault = _unknown(argument, number)
            if not is_template:
                faults.append(fault)
        elif argument.value is None and name in options.WITH_VALUE:
            faults.append(_without_value(argument, number))
            continue
        elif argument.value is not None and name in options.NO_VALUE:
            message = f"sbatch refuses a value after --{name}."
            faults.append(error(number, "directive-syntax", message, directive(name)))
        meant.options.append(Option(options.SYNONYMS.get(name, name), argument.value or "", number))
    if stray_words and stray_words[0] != "--" and not is_template:
        faults.append(_stray(stray_words, number, meant))
    return faults


def _without_value(argument: Argument, number: int) -> Fault:
    message = f"{argument.word} has no value, so sbatch takes the next option for one, or stops."
    if argument.name in EXAMPLES:
        message += f" An example is --{argument.name}={EXAMPLES[argument.name]}."
    return error(number, "directive-syntax", message)


def _stray(words: list[str], number: int, meant: Directives) -> Fault:
    message = f"sbatch refuses the stray word {words[0]!r}."
    if not meant.on_line(number):
        message += " If this line is a comment, begin it with '# '."
        return error(number, "directive-syntax", message, "# " + " ".join(words))

    last = meant.on_line(number)[-1]
    is_unit_or_count = re.fullmatch(r"[KMGT]B?|:?\d+", words[0].upper())
    if last.name in ("job-name", "comment", "output", "error") and not words[0].startswith("("):
        message += " A space ends the value."
        fix = line_with(meant, last, spelt(last.name, "_".join([last.value, *words])))
    elif len(words) == 1 and (not last.value or is_unit_or_count):
        fix = line_with(meant, last, spelt(last.name, last.value + words[0]))
    else:
        message += " A comment begins with #."
        fix = f"{line_with(meant, last, spelt(last.name, last.value))}  # {' '.join(words)}"
    return error(number, "directive-syntax", message, fix)


def _unknown(argument: Argument, number: int) -> tuple[str, Fault]:
    """Return the option that was most likely meant, and the fault."""
    name = argument.name
    message = f"sbatch has no option {argument.word.partition('=')[0]}"
    if name in _ONLY_FOR_SRUN:
        return name, error(number, "unknown-option", f"{message}. It is an option of srun.")
    if meant := _likely_name(name):
        fix = directive(meant, argument.value or "")
        return meant, error(number, "unknown-option", f"{message}.", fix)
    is_ambiguous = any(full.startswith(name) for full in options.NAMES)
    if is_ambiguous or not argument.word.startswith("--"):
        return name, error(number, "unknown-option", f"{message}. See `man sbatch`.")
    return name, advice(number, "unknown-option", f"{message}, unless your cluster adds it.")


def _likely_name(name: str) -> str:
    if name.startswith("container-"):  # the Pyxis plug-in has a dozen of these
        return ""
    plain = name.lower().replace("_", "-")
    near = difflib.get_close_matches(plain, options.NAMES, n=1, cutoff=0.82)
    if near and difflib.get_close_matches(plain, _ONLY_FOR_SRUN, n=1, cutoff=0.9):
        return ""
    near = near or [one for one in options.NAMES if sorted(one) == sorted(plain)]
    return _MISTAKEN.get(plain) or (near[0] if near else "")
