"""Judging a question. The site's judge.js does the same, and the tests hold the two together."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from tfhpc.checks import NotYet, ToDo, attempted, require
from tfhpc.checks.questions.arithmetic import number
from tfhpc.checks.questions.reader import Mistake, Part, Question, words

_SMALL_WORDS = {"a", "an", "the", "by", "on", "to", "use", "option", "answer"}


def judge(question: Question, answers: list[Any]) -> str:
    """Raise at the first fault. Otherwise return the note on what was not judged, if any."""
    attempted(*answers)
    if any(isinstance(answer, str | list) and not _filled(answer) for answer in answers):
        raise ToDo("give an answer." if len(answers) == 1 else "answer every part.")
    given = {}
    for part, answer in zip(question.parts, answers, strict=True):
        value = read(part, answer, question.dictionary)
        _JUDGES[part.kind](part, value)
        given[part.key] = value
    for rule in question.rules:
        applies = all(given[key] in listed for key, listed in rule.when.items())
        excused = any(given[key] in listed for key, listed in rule.unless.items())
        require(excused or not applies, rule.says)
    return question.note


def read(part: Part, answer: Any, subject: str = "") -> Any:
    """Return what a form would hold, from any of the ways to write it in a notebook."""
    if part.kind == "text":
        return str(answer)
    if part.kind == "number":
        return answer if isinstance(answer, str) else _numeral(answer)
    if part.kind == "choice":
        return _read_choice(part, answer, subject)
    return _read_letters(part, answer)


def _read_choice(part: Part, answer: Any, subject: str) -> str:
    spellings = {_plain(option): option for option in part.options}
    spellings |= {_plain(alias): option for alias, option in part.aliases.items()}
    typed = _plain(answer)
    if typed not in spellings:
        # "Main memory" and "2 GPUs" repeat words of the question, which change nothing.
        repeated = {word.removesuffix("s") for word in [*part.own_words(), *words(subject)]}
        meaningful = {"no", "not", *" ".join(spellings).split()}
        spare = (_SMALL_WORDS | repeated) - meaningful
        kept = [word for word in typed.split() if word.removesuffix("s") not in spare]
        typed = _plain(" ".join(kept))
    listed = ", ".join(f'"{option}"' for option in part.options)
    where = "" if part.key == "answer" else f"for {part.key}, "
    require(typed in spellings, f"{where}answer with one of {listed}.")
    return spellings[typed]


def _read_letters(part: Part, answer: Any) -> list[str]:
    require(
        part.kind != "order" or not isinstance(answer, set | frozenset),
        "a set has no order. Put the letters in square brackets.",
    )
    is_listed = isinstance(answer, Iterable) and not isinstance(answer, str)
    text = " ".join(map(str, answer)) if is_listed else str(answer)
    letters = re.findall(r"\w", re.sub(r"\b(and|then)\b", "", text.lower()))
    require(
        letters and set(letters) <= set(part.options),
        f"give a list of letters from {part.options[0]} to {part.options[-1]}, each in quotes.",
    )
    return letters


def _filled(answer: str | list[Any]) -> bool:
    return bool(answer.strip() if isinstance(answer, str) else answer)


def _plain(answer: Any) -> str:
    text = str(answer).casefold()
    return " ".join(re.split(r"[\s_-]+", text)).strip(" ().'\"").removesuffix(".0")


def _numeral(answer: Any) -> str:
    try:
        return str(answer if isinstance(answer, bool) else float(answer))
    except (TypeError, ValueError, OverflowError):
        raise NotYet("give one plain number, such as 45.") from None


def _choice(part: Part, option: str) -> None:
    if option in part.wrong:
        raise NotYet(part.wrong[option])


def _several(part: Part, letters: list[str]) -> None:
    for letter in sorted(letters):
        _choice(part, letter)
    for letter, missing in part.right.items():
        require(letter in letters, missing)


def _order(part: Part, letters: list[str]) -> None:
    require(len(set(letters)) == len(letters), "use each letter only once.")
    for letter in letters:
        _choice(part, letter)
    for letter in sorted(part.right):
        require(letter in letters, f"{letter} is needed too.")
    for first, then, says in part.before:
        require(letters.index(first) < letters.index(then), says)


def _number(part: Part, typed: str) -> None:
    value = number(typed, part.units)
    for mistake in part.mistakes:
        require(not _is_made(mistake, value), mistake.says)
    require(not part.whole or value % 1 == 0, part.whole)
    require(part.right[0] <= value <= part.right[1], part.otherwise)


def _is_made(mistake: Mistake, value: float) -> bool:
    return (
        (mistake.equals is None or value in mistake.equals)
        and (mistake.above is None or value > mistake.above)
        and (mistake.below is None or value < mistake.below)
        and (mistake.at_least is None or value >= mistake.at_least)
        and (mistake.at_most is None or value <= mistake.at_most)
    )


def _text(_: Part, text: str) -> None:
    require(len(set(words(text))) >= 3, "write a whole sentence.")


_JUDGES: dict[str, Callable[[Part, Any], None]] = {
    "choice": _choice,
    "several": _several,
    "order": _order,
    "number": _number,
    "text": _text,
}
