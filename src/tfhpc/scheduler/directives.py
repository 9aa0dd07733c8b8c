"""Reads and writes a script's #SBATCH lines, by the rules of sbatch."""

import re
import shlex
from dataclasses import dataclass, field

from tfhpc.scheduler import options
from tfhpc.scheduler.values import whole_number

_MARK = re.compile(r"#SBATCH|#SLURM")
# A backslash escapes the next character, even inside single quotes. That is unlike a shell.
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_TOKEN = re.compile(rf"""(?:\\.?|{_QUOTED}|[^ \t\r"'#\\])+|#.*|["']""")


@dataclass(frozen=True)
class Option:
    name: str  # the long name, in full
    value: str
    line: int


@dataclass(frozen=True)
class Argument:
    """One option as it was written, which sbatch may not know."""

    word: str  # such as -G1 or --gres=gpu
    name: str
    value: str | None  # None if it has none, which is different from --name=


@dataclass
class Directives:
    """The options at the top of a script."""

    options: list[Option] = field(default_factory=list)
    end: int = 0  # the line of the first command, at which Slurm stops reading
    heterogeneous: bool = False

    def find(self, *names: str) -> Option | None:
        """Return the last of these options, which is the one that Slurm obeys."""
        return next((option for option in reversed(self.options) if option.name in names), None)

    def get(self, name: str, default: str = "") -> str:
        option = self.find(name)
        return option.value if option else default

    def number(self, name: str) -> int | None:
        return whole_number(self.get(name))

    def on_line(self, line: int) -> list[Option]:
        return [option for option in self.options if option.line == line]


def read_directives(script: str) -> Directives:
    """Read the options that sbatch would find. `tfhpc.lint` says which of them it would refuse."""
    lines, end = header(script)
    found = Directives(end=end)
    for number, text in lines.items():
        if starts_component(text):
            found.heterogeneous = True
            continue
        arguments, _ = read_arguments(text)
        found.options += [Option(one.name, one.value or "", number) for one in arguments]
    return found


def header(script: str) -> tuple[dict[int, str], int]:
    """Return the text after #SBATCH on each line that Slurm reads, and the first command's line."""
    lines = script.removeprefix("\ufeff").split("\n")
    found = {}
    for number, line in enumerate(lines, 1):
        if mark := _MARK.match(line):
            found[number] = line[mark.end() :].rstrip("\r")
        elif line.strip(" \t\r\f\v")[:1] not in ("", "#"):
            return found, number
    return found, len(lines) + 1


def starts_component(text: str) -> bool:
    """Say whether this line begins the next part of a heterogeneous job."""
    return words_of(text) in (["hetjob"], ["packjob"])


def words_of(text: str) -> list[str]:
    """Split the text of a directive, leaving the quotes on and the comment off."""
    return [token for token in _TOKEN.findall(text) if not token.startswith("#")]


def comment_of(text: str) -> str:
    """Return the comment at the end of a directive's text, with the spaces before it."""
    for token in _TOKEN.finditer(text):
        if token[0].startswith("#"):
            return text[len(text[: token.start()].rstrip()) :]
    return ""


def has_open_quote(text: str) -> bool:
    return any(word in ('"', "'") for word in words_of(text))


def read_arguments(text: str) -> tuple[list[Argument], list[str]]:
    """Return the options in a directive's text, and any words from the first that is no option."""
    words = [_unquoted(word) for word in words_of(text) if word != "\\"]
    arguments = []
    while words and re.match(r"--.|-[A-Za-z]", words[0]):
        word = words.pop(0)
        name, value = _name_and_value(word)
        if name in options.NO_VALUE and word[1] != "-" and value and value[0] in options.SHORT:
            words.insert(0, f"-{value}")  # -HN2 is -H -N2
            value = None
        if value is None and words and _takes(name, words[0]):
            value = words.pop(0)
        arguments.append(Argument(word, name, value))
    return arguments, words


def argument(name: str, value: str) -> str:
    """Write one option for a command line, without quotes. A flag's value is empty."""
    return f"--{name}={value}" if value or name in options.WITH_VALUE else f"--{name}"


def spelt(name: str, value: str) -> str:
    """Write one option for an #SBATCH line, with quotes round any unusual character."""
    if value:
        value = shlex.quote(value.replace("\\", "\\\\"))
    return argument(name, value)


def directive(name: str, value: str = "") -> str:
    """Write a whole #SBATCH line."""
    return f"#SBATCH {spelt(name, value)}"


def without_option(script: str, name: str, value: str | None = None) -> str:
    """Take an option out of a script. With `value`, take it out only where it has that value."""
    found = read_directives(script)
    texts, _ = header(script)
    kept_lines = []
    for number, line in enumerate(script.split("\n"), 1):
        given = found.on_line(number)
        kept = [one for one in given if one.name != name or value not in (None, one.value)]
        if kept == given:
            kept_lines.append(line)
        elif kept:
            words = " ".join(spelt(one.name, one.value) for one in kept)
            kept_lines.append(f"#SBATCH {words}{comment_of(texts[number])}")
    return "\n".join(kept_lines)


def _name_and_value(word: str) -> tuple[str, str | None]:
    if word[1] in options.SHORT:
        return options.SHORT[word[1]], word[2:] or None
    name, equals, value = word.removeprefix("-").partition("=")
    if name.startswith("-"):
        name = options.full_name(name.removeprefix("-"))
    return name, value if equals else None


def _takes(name: str, next_word: str) -> bool:
    """Say whether the next word is this option's value. A plug-in may add options of its own."""
    if name in options.NAMES:
        return name in options.WITH_VALUE
    return not next_word.startswith("-")


def _unquoted(word: str) -> str:
    def inside(piece: re.Match[str]) -> str:
        text = piece[0] if piece[0].startswith("\\") else piece[0][1:-1]
        return re.sub(r"\\(.?)", r"\1", text)

    return re.sub(rf"\\.?|{_QUOTED}", inside, word)
