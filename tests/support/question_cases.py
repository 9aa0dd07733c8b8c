"""Answers to the book's questions, for the tests of both judges."""

import contextlib
import io
from dataclasses import astuple
from functools import cache
from itertools import combinations, islice, permutations
from unittest import mock

import numpy as np
import tomllib

from tfhpc import check, lesson
from tfhpc.checks import questions
from tfhpc.checks.questions.judge import read
from tfhpc.checks.questions.units import all_spellings
from tfhpc.lesson.exercises import exercises

QUESTIONS = questions.load()


@cache
def asked(page):
    """The exercises of an episode that are questions, by name."""
    named = {exercise.label.removeprefix("ex-"): exercise for exercise in exercises(page)}
    return {name: exercise for name, exercise in named.items() if name in QUESTIONS}


def verdict(name, *answers, **named_answers):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        check(name, *answers, **named_answers)
    return printed.getvalue().strip()


def arguments(code):
    """What a cell gives to check, or None if the cell needs its episode's libraries."""
    calls = []
    code = code.replace("from tfhpc import check", "")
    with contextlib.suppress(NameError):
        exec(code, {"np": np, "check": lambda _, *answers: calls.append(answers)})
    return calls[0] if calls else None


def rows(page):
    """Yield (name, arguments, the words of its hint or None) for each answer in plain values."""
    written = tomllib.loads((lesson.ROOT / "tests/answers" / f"{page.stem}.toml").read_text())
    for name, exercise in asked(page).items():
        call = exercise.solution[exercise.solution.rindex("\ncheck(") :]
        listed = [row for kind in written.get(name, {}).values() for row in kind]
        cells = [(row["code"] + call, row.get("says")) for row in listed]
        for code, says in [(exercise.solution, None), *cells]:
            if given := arguments(code):
                yield name, given, says


# Numbers as people type them, with the units of UNITS. None is one that cannot be read.
UNITS = all_spellings({"GB": 1, "%": 0.01})
TYPED = {
    "12": 12, " 12.0 ": 12, "12.": 12, ".5": 0.5, "−3": -3, "1e3": 1000, "2E-2": 0.02,
    "12 GB": 12, "12gb": 12, "12\u00a0GB": 12, "12040 MB": 12.04, "69.5 %": 0.695,
    "20 000": 20000, "1\u202f200\u202f000": 1200000, "20_000": 20000,
    "180/200": 0.9, "(0.40 + 0.99) / 2": 0.695, "0.1 * 3": 0.3, "2 + 3 × 4": 14, "9 - 2 - 1": 6,
    "8 ÷ 2 ÷ 2": 2, "2 * -3": -6, "20 000 x 224 x 224 x 3 x 4 bytes": 12.04224,
    "twelve": 12, "about 12 gigs.": 12, "~12": 12, "0.5 TB": 500, "1 GB 500 MB": 1.5,
    "50 per cent": 0.5, "ln(1)": 0, "-np.log(1 / 10)": 2.30258509299, "ln 10": 2.30258509299,
    "ln(0)": None, "ln(-1)": None, "ln": None, "log10(10)": None, "not 12": None, "about": None,
    "12 or 13": None, "6 GB 6 GB": None, "12 GB 3": None, "12 hours": None,
    "GB": None, "1 2": None, "1.2.3": None, "(1": None, "1)": None,
    "1 +": None, "2**3": None, "1/0": None, "1/(1/0)": None, "1e999": None, "nan": None,
    "Infinity": None, "True": None, "00:30:00": None, "٣": None, "<b>1</b>": None,
    "(" * 199 + "1": None, "1+" * 100 + "1": None,
}  # fmt: skip
# Times and counts, which only some questions can read.
WORDED = [
    "180 sec", "3 mins", "about 180", "00:30:00", "3:00", "0-04:00:00", "3h30m", "2 min and 30 s",
    "30 s 2 min", "1:2:3:4", "4 CPUs", "4 CPU cores", "epoch 8", "the 8th epoch", "32 examples",
]  # fmt: skip
SENTENCES = ["Because.", "no no no no", "My LAB uses it, and so does Zoë.", "It must fit an ESP32."]


def candidates(part):
    """Every answer that a form can give for a part, or for a number those near each bound."""
    if part.kind == "text":
        return [*SENTENCES, " "]
    if part.kind == "choice":
        return [*part.options, ""]
    if part.kind == "number":
        bounds = [*part.right]
        for mistake in part.mistakes:
            bounds += mistake.equals or []
            bounds += [b for b in astuple(mistake) if isinstance(b, int | float)]
        near = [str(bound + step) for bound in bounds for step in (-1, -1e-3, 0, 1e-3, 1)]
        with_units = [f"{part.right[0]} {unit}" for unit in part.units]
        return [*near, *with_units, *TYPED, *WORDED, "0,5", ""]
    sizes = range(len(part.options) + 1)
    subsets = [list(subset) for size in sizes for subset in combinations(part.options, size)]
    if part.kind == "several":
        return subsets
    return subsets + [list(order) for order in islice(permutations(part.right), 5040)]


def right_answers(name):
    """One right value for each part, as a form would hold it."""
    for page in lesson.pages("episodes"):
        if name in asked(page):
            return form_values(QUESTIONS[name], arguments(asked(page)[name].solution))
    return [_right_answer(part) for part in QUESTIONS[name].parts]  # only older notebooks ask it


def _right_answer(part):
    if part.kind == "number":
        return str(part.right[0])
    return part.right if part.kind == "choice" else list(part.right)


def form_values(question, given):
    values = questions.values_of(question, *given)
    return [
        read(part, value, question.dictionary)
        for part, value in zip(question.parts, values, strict=True)
    ]


def judged(question, values):
    """What check prints for these values of the parts."""
    keys = [part.key for part in question.parts]
    entries = {key: [v for k, v in zip(keys, values, strict=True) if k == key] for key in keys}
    answer = {key: held[0] if len(held) == 1 else held for key, held in entries.items()}
    with mock.patch.object(questions, "load", lambda folder: {"this": question}):
        return verdict("this", *([answer] if question.dictionary else values))
