"""Labelled sentences from a CSV file, as people save one."""

import pytest

from tfhpc.data import tables
from tfhpc.errors import UserError

ROWS = [
    (f'"Naïve; good, {n}"' if n % 2 else f"Poor {n}", "yes" if n % 2 else "no") for n in range(12)
]
CLEAN = "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS)


def read(tmp_path, content):
    (path := tmp_path / "mine.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    texts, labels, names = tables.sentences(path)
    return [(text, names[label]) for text, label in zip(texts, labels, strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("ï", "i\u0308"),
        "My survey, 2026\n\n" + CLEAN.replace("text,label", " Text , LABEL,,") + ",,\n\n",
        CLEAN.replace(",yes", ",Yes ", 2) + "Poor  0,no\n",
        *(f"id{s}label{s}text\n" + "".join(f"1{s}{b}{s}{a}\n" for a, b in ROWS) for s in ";\t"),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, content):
    assert read(tmp_path, content) == [(text.strip('"'), label) for text, label in ROWS]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "Good, cheap,yes\n", "line 14: a text that holds ',' needs quotes"),
        (CLEAN + '"Open quote,yes\nNext,no\n', "needs both a text and a label"),
        (CLEAN + "Poor 0,yes\n", "line 2 gives it another label"),
        (CLEAN + "Fine,yse\n", "labelled 'yse'"),
        (CLEAN.replace("yes", "no"), "two different labels"),
        (CLEAN.replace("label", "class"), "no header row"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("text,label\n", "two different labels"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, content)


def test_the_shipped_reviews_are_balanced_and_distinct():
    texts, labels, names = tables.sentences()
    assert names == ["negative", "positive"] and len(set(texts)) == len(texts) > 3000
    assert 0.48 < labels.mean() < 0.52
