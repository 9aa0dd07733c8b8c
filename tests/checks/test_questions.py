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
def test_an_episode_asks_a_question_that_the_site_can_check(page):
    assert asked(page)


def test_every_question_is_asked_by_an_episode_or_a_released_notebook():
    names = {name for page in lesson.pages("episodes") for name in asked(page)}
    for calls in (lesson.ROOT / "tests/migrations").glob("*/check-calls.txt"):
        names.update(re.findall(r"""check\(\s*["']([\w-]+)""", calls.read_text()))
    assert set(QUESTIONS) <= names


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


@pytest.mark.parametrize(
    ("name", "key", "right", "wrong"),
    [
        ("largest-batch", "examples", ["32 examples", "32 images"], ["31", "33", "33.5", "35"]),
        ("largest-batch", "examples", ["32"], ["32 GB", "32 epochs", "not 32"]),
        ("warning-time", "seconds", ["180 sec", "3 mins", "about 180", "3:00"], ["3", "180 h"]),
        ("array-time", "time_limit", ["00:30:00", "0.5 hrs", "30m"], ["30:00:00", "30 s"]),
        ("next-request", "minutes", ["0-04:00:00", "3h30m"], ["4:00", "4 GB"]),
        ("next-request", "cores", ["4 CPUs", "5 CPU cores"], ["4 GPUs", "4.5 cores"]),
        ("patience", "last_epoch", ["epoch 8", "the 8th epoch", "eight"], ["epoch 5", "8 min"]),
        ("untrained-loss", "answer", ["ln(10)", "-log(0.1)"], ["ln(0.1)", "log10(10)"]),
        ("choose-route", "A", ["tf_keras", "TF Keras", "use tf-keras"], ["tf.keras", "a port"]),
        ("which-memory", "B", ["main memory", "the host memory"], ["GPU memory", "not main"]),
        ("gpu-count", "long_run", ["2 GPUs"], ["1 GPU", "2 or 4 GPUs"]),
        ("silent-rate", "answer", ["option B", "(b)"], ["a b", "not b"]),
    ],
)
def test_an_answer_is_judged_by_its_meaning(name, key, right, wrong):
    question = QUESTIONS[name]
    values = right_answers(name)
    index = [part.key for part in question.parts].index(key)
    for typed in right + wrong:
        values[index] = typed
        expected = "Correct." if typed in right else "Not yet: "
        assert judged(question, values).startswith(expected), typed


def test_a_sentence_is_not_judged_and_gets_a_model_answer():
    question = QUESTIONS["your-project"]
    for sentence in ("It has to fit on an ESP32.", "banana team banana soup"):
        said = judged(question, ["keras", "either", "either", "keras", sentence])
        assert said.startswith("Correct.\n") and "not judged" in said and "model answer" in said


def test_a_rule_cannot_search_a_sentence_for_key_words(tmp_path):
    entry = '[why]\nkind = "text"\nrules = [{ unless.answer = ["gpu"], says = "name the GPU." }]'
    (tmp_path / "own.toml").write_text(entry)
    with pytest.raises(UserError, match="cannot judge a text"):
        questions.load(tmp_path)
