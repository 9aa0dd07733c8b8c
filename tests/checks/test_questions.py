"""The questions that are data, judged as in a notebook. Nothing here starts TensorFlow."""

import re
from collections import Counter
from itertools import permutations

import pytest

from question_cases import QUESTIONS, TYPED, UNITS, asked, judged, right_answers, rows, verdict
from tfhpc import lesson
from tfhpc.checks import NotYet, questions
from tfhpc.checks.questions.arithmetic import number
from tfhpc.errors import UserError

each_episode = pytest.mark.parametrize("page", lesson.pages("episodes"), ids=lambda page: page.stem)


@each_episode
def test_solutions_and_listed_answers_get_their_verdicts(page):
    for name, given, says in rows(page):
        wanted = f"Not yet: .*{re.escape(says)}" if says else r"Correct\."
        assert re.match(wanted, verdict(name, *given)), (name, given)


@each_episode
def test_each_letter_is_an_option_in_the_text(page):
    for name, exercise in asked(page).items():
        written = set(re.findall(r"\*\*([a-z])\.\*\*", exercise.task))
        options = {option for part in QUESTIONS[name].parts for option in part.options}
        assert written == {option for option in options if re.fullmatch("[a-z]", option)}, name


@each_episode
def test_no_order_is_right_as_it_is_written(page):
    for name in asked(page):
        for part in QUESTIONS[name].parts:
            assert part.kind != "order" or any(first > then for first, then, _ in part.before), name


@each_episode
def test_an_episode_asks_three_questions(page):
    assert len(asked(page)) >= 3


def test_every_question_is_asked_and_some_are_orders():
    assert {name for page in lesson.pages("episodes") for name in asked(page)} == set(QUESTIONS)
    assert sum(part.kind == "order" for q in QUESTIONS.values() for part in q.parts) >= 5


def test_no_letter_is_right_too_often():
    choices = [q.parts for q in QUESTIONS.values()]
    lettered = [
        [p.right for p in parts if p.kind == "choice" and "a" in p.options] for parts in choices
    ]
    key = Counter(letters[0] for letters in lettered if len(letters) == 1)
    assert max(key.values()) <= 0.4 * key.total(), key


def test_every_wrong_option_is_refused_with_its_diagnosis():
    for name, question in QUESTIONS.items():
        right = right_answers(name)
        for index, part in enumerate(question.parts):
            for option, says in part.wrong.items():
                answer = option if part.kind == "choice" else [*right[index], option]
                values = [*right[:index], answer, *right[index + 1 :]]
                assert judged(question, values) == f"Not yet: {says}"


ORDER = """
[dress]
kind = "order"
right = ["c", "b", "a"]
wrong.d = "it is summer."
before = [["c", "a", "socks first."], ["b", "a", "trousers first."]]
"""


def test_every_order_that_keeps_the_constraints_is_right(tmp_path):
    (tmp_path / "own.toml").write_text(ORDER)
    dress = questions.load(tmp_path)["dress"]
    accepted = ["".join(o) for o in permutations("abc") if judged(dress, [list(o)]) == "Correct."]
    assert accepted == ["bca", "cba"]
    for answer, said in [
        ("B, then C and A", "Correct."),
        ("cab", "Not yet: trousers first."),
        ("cbad", "Not yet: it is summer."),
        ("ca", "Not yet: b is needed too."),
        ("cbaa", "Not yet: use each letter only once."),
        ([3, 2, 1], "Not yet: give a list of letters from a to d, each in quotes."),
        ({"a", "b", "c"}, "Not yet: a set has no order. Put the letters in square brackets."),
        ([...], "Still to do: replace each ... with your answer."),
        ([], "Still to do: give an answer."),
    ]:
        assert judged(dress, [answer]) == said


@pytest.mark.parametrize(
    ("written", "edited", "cause"),
    [
        ('"order"', '"sort"', "kind is one of"),
        ("before", "befor", "befor"),
        ('["c", "b", "a"]', '["a", "b", "c"]', "does not have c before a"),
        ('["c", "b", "a"]', '"cba"', "does not suit order"),
        ("wrong.d", "wrong.a", "each option is right or wrong"),
        ('summer."', "summer.", "line 5"),
    ],
)
def test_a_faulty_entry_is_named(tmp_path, written, edited, cause):
    (tmp_path / "own.toml").write_text(ORDER.replace(written, edited))
    with pytest.raises(UserError, match=f"own.toml.*{cause}"):
        questions.load(tmp_path)


def test_numbers_are_read_as_people_type_them():
    for typed, value in TYPED.items():
        if value is None:
            with pytest.raises(NotYet, match="plain number"):
                number(typed, UNITS)
        else:
            assert number(typed, UNITS) == value, typed
    for typed in ("0,695", "12,040"):
        with pytest.raises(NotYet, match="without commas"):
            number(typed, UNITS)


@pytest.mark.parametrize("gpus", [True, float("nan"), [1], 10**400])
def test_what_is_not_a_number_is_refused(gpus):
    request = {"gpus": gpus, "cores": 5, "memory_gb": 15, "minutes": 240}
    assert re.match("Not yet: give .* plain number", verdict("next-request", request))


def test_released_arguments_may_be_given_by_name():
    assert verdict("patience", weights_from=8, last_epoch=8) == "Correct."
    assert verdict("count-traces", traces=6) == "Correct."


def test_a_verdict_admits_what_it_did_not_judge():
    said = judged(QUESTIONS["your-project"], right_answers("your-project"))
    assert said.startswith("Correct.\n") and "not judged" in said
