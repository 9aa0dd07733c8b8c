"""The rules, which are data: the TOML files here. docs/explain-rules.md describes them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import tomllib


def load(name: str) -> dict[str, Any]:
    """Read one of the TOML files in this folder."""
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text(encoding="utf-8"))


READING = load("reading")
LIMITS: dict[str, int] = READING["limits"]
SHAPES = {name: re.compile(text) for name, text in READING["shapes"].items()}
WORDING: dict[str, str] = load("wording")
CHECKS: dict[str, dict[str, str]] = load("checks")

# Where two entries match one line, the kind that comes first here is reported.
KINDS = ("harmless", "failure", "warning", "general", "symptom", "echo", "hint", "stall")
_INNER_GROUP = re.compile(r"(\([^()]*)\([^()]*\)")
_NEEDED_GROUP = re.compile(r"\((?!\?)([^()]*)\)(?![?*{])")


@dataclass(frozen=True)
class Entry:
    name: str
    group: str
    title: str
    message: str
    patterns: tuple[str, ...]
    means: str
    fix: str = ""
    kind: str = "failure"
    bash: str = ""
    python: str = ""
    read: str = ""
    quoted: bool = False
    source: str = ""
    trails: tuple[str, ...] = ()
    details: tuple[tuple[str, str], ...] = ()
    explains: tuple[str, ...] = ()
    more_lines: int = 0
    lasting: bool = False
    set_up: bool = False
    after_set_up: bool = False
    raised: bool = False
    proves: str = ""
    proof: str = ""
    check: str = ""

    @property
    def anchor(self) -> str:
        """The id that Sphinx gives the entry's heading."""
        return re.sub(r"[^a-z0-9]+", "-", self.title.lower()).strip("-")

    @property
    def page(self) -> str:
        """Where `read` lies in the book, without an ending."""
        return self.read and f"{'episodes' if self.read[0].isdigit() else 'learners'}/{self.read}"

    def particulars(self, evidence: str) -> list[str]:
        """The sentences of `details` that apply, filled in from the evidence."""
        matches = [(regex(pattern).search(evidence), says) for pattern, says in self.details]
        return list(dict.fromkeys(says.format_map(match) for match, says in matches if match))


@cache
def entries() -> list[Entry]:
    found = []
    for path in sorted((Path(__file__).parent / "failures").glob("*.toml")):
        table = tomllib.loads(path.read_text(encoding="utf-8"))
        group = table.pop("group")
        raised = table.pop("raised", False)
        for name, fields in table.items():
            for key in ("patterns", "trails", "explains"):
                fields[key] = tuple(fields.get(key, ()))
            fields["details"] = tuple(tuple(pair) for pair in fields.get("details", ()))
            found.append(Entry(name, group, raised=raised, **fields))
    return found


@cache
def signs() -> dict[str, list[str]]:
    return load("signs")


@cache
def sign(name: str) -> re.Pattern[str]:
    """Matches whatever one of the sign's patterns does."""
    return regex("|".join(signs()[name]))


@cache
def regex(text: str) -> re.Pattern[str]:
    """Compile a rule. Rules name their groups as JavaScript does."""
    text = re.sub(r"\\k<(\w+)>", r"(?P=\1)", re.sub(r"\(\?<(?=\w)", "(?P<", text))
    # Bounded, so that a line of a megabyte cannot make a search quadratic.
    return re.compile(text.replace(".*", ".{0,400}"), re.MULTILINE | re.ASCII)


class Pattern:
    """One of an entry's regular expressions, and the words that any match must hold."""

    def __init__(self, text: str, entry: Entry) -> None:
        self.entry = entry
        self.text = text
        # Escapes, sets of characters and inner groups hold no word that a match must have.
        outline = re.sub(r"\\.|\[(?:\\.|[^]])*\]", " ", text)
        while _INNER_GROUP.search(outline):
            outline = _INNER_GROUP.sub(r"\1 ", outline)
        self.words = _words(re.sub(r"\([^()]*\)", " ", outline))
        # For a group such as (a|b), a match must have the longest word of one alternative.
        self.choices = []
        for group in _NEEDED_GROUP.findall(outline):
            alternatives = [_words(alternative) for alternative in group.split("|")]
            if all(alternatives):
                self.choices.append([words[0] for words in alternatives])

    def may_match(self, has: Callable[[str], bool]) -> bool:
        """Far quicker than a search. `has` says whether the text holds a word."""
        return all(map(has, self.words)) and all(any(map(has, words)) for words in self.choices)

    def search(self, text: str, pos: int = 0, endpos: int = 2**62) -> re.Match[str] | None:
        return regex(self.text).search(text, pos, endpos)


def _words(text: str) -> list[str]:
    return sorted(re.findall("[A-Za-z]+", re.sub(".[?*]", " ", text)), key=len, reverse=True)
