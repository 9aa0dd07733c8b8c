"""What a file of questions holds."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomllib

from tfhpc.checks.questions.units import all_spellings, named_in
from tfhpc.errors import UserError

FOLDER = Path(__file__).parent
_RIGHT = {"choice": str, "several": dict, "order": list, "number": int | float | list, "text": str}


@dataclass
class Mistake:
    """The numbers that meet every bound given."""

    says: str
    equals: list[float] | None = None
    above: float | None = None
    below: float | None = None
    at_least: float | None = None
    at_most: float | None = None


@dataclass
class Part:
    """One thing to answer."""

    kind: str = "choice"
    key: str = "answer"
    label: str = ""
    right: Any = ""
    wrong: dict[str, str] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    before: list[list[str]] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)
    units: dict[str, float] = field(default_factory=dict)
    whole: str = ""
    otherwise: str = ""

    def __post_init__(self) -> None:
        _expect(self.kind in _RIGHT, f"kind is one of {', '.join(_RIGHT)}")
        _expect(isinstance(self.right, _RIGHT[self.kind]), f"`right` does not suit {self.kind}")
        if self.kind == "number":
            self.right = self.right if isinstance(self.right, list) else [self.right] * 2
            _expect(len(self.right) == 2, "`right` is a number, or [lowest, highest]")
            _expect(self.otherwise, "a number needs `otherwise`")
            self.units = all_spellings(self.units or named_in(self.own_words()))
        elif self.kind != "text":
            self._complete_options()

    def own_words(self) -> list[str]:
        """Return the words by which the question names this part."""
        return words(f"{self.key} {self.label}")

    def _complete_options(self) -> None:
        if self.otherwise:
            others = [option for option in self.options if option != self.right]
            self.wrong = dict.fromkeys(others, self.otherwise) | self.wrong
        named = [*([self.right] if self.kind == "choice" else self.right), *self.wrong]
        self.options = self.options or sorted(named)
        if self.right:
            _expect(sorted(named) == sorted(set(self.options)), "each option is right or wrong")
        _expect(len(self.options) > 1, "there must be options to choose from")
        _expect(self.before or self.kind != "order", "an order needs `before`")
        for first, then, _ in self.before:
            kept = [step for step in self.right if step in (first, then)] == [first, then]
            _expect(kept, f"`right` does not have {first} before {then}")


@dataclass
class Rule:
    """A fault in how the parts fit together."""

    says: str
    when: dict[str, list[str]] = field(default_factory=dict)
    unless: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Question:
    parts: list[Part]
    rules: list[Rule]
    dictionary: str = ""
    note: str = ""


def words(text: str) -> list[str]:
    """Return a text's words, in lower case."""
    return re.findall(r"[^\W_]+", text.lower())


def load(folder: Path = FOLDER) -> dict[str, Question]:
    """Every question of a folder's files, by its check's name."""
    questions: dict[str, Question] = {}
    for file in sorted(folder.glob("*.toml")):
        place = str(file)
        try:
            for name, entry in tomllib.loads(file.read_text(encoding="utf-8-sig")).items():
                place = f"{file}, [{name}]"
                _expect(name not in questions, "another file has this name too")
                questions[name] = _question(**entry)
        except (TypeError, ValueError) as error:
            raise UserError(f"{place}: {error}") from error
    return questions


def _question(
    parts: Any = ({},), rules: Any = (), dictionary: str = "", note: str = "", **shared: Any
) -> Question:
    entries = [shared | part for part in parts]
    for entry in entries:
        entry["mistakes"] = [Mistake(**mistake) for mistake in entry.get("mistakes", [])]
    question = Question([Part(**e) for e in entries], [Rule(**r) for r in rules], dictionary, note)
    keys = [part.key for part in question.parts]
    _expect(
        dictionary or (len(set(keys)) == len(keys) and all(map(str.isidentifier, keys))),
        "without `dictionary`, each part's key is the name of an argument",
    )
    texts = {part.key for part in question.parts if part.kind == "text"}
    for rule in question.rules:
        named = {*rule.when, *rule.unless}
        _expect(named <= set(keys), "a rule names a key that no part has")
        _expect(not named & texts, "a rule cannot judge a text. Give a model answer in `note`")
    if texts and not note:
        question.note = "Your sentence was not judged. Compare it with the solution."
    return question


def _expect(condition: Any, message: str) -> None:
    if not condition:
        raise ValueError(message)
