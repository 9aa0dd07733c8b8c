"""Labelled sentences from a CSV file, as people save one."""

import numpy as np
import pytest

from slurmfit import Refused
from texts import sentence_table
from tfhpc.data import tables
from tfhpc.errors import UserError

ROWS = [
    (f'"Naïve; good, {n}"' if n % 2 else f"Poor {n}", "yes" if n % 2 else "no") for n in range(12)
]
CLEAN = "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS)
TABS = "label\ttext\n" + "".join(f"{label}\t{text}\n" for text, label in ROWS)


def read(tmp_path, content):
    (path := tmp_path / "mine.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    data = sentence_table.read(path)
    return [(text, data.classes[n]) for text, n in zip(data.texts, data.labels, strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("ï", "i\u0308"),
        "My survey, 2026\n\n" + CLEAN.replace("text,label", " Text , LABEL,,") + ",,\n\n",
        CLEAN.replace(",yes", ",Yes ", 2) + "POOR  0,no\n",
        CLEAN + "\n" + CLEAN,
        CLEAN.replace("; good, ", ";\ngood,\n"),
        *(f"id{s}label{s}text\n" + "".join(f"1{s}{b}{s}{a}\n" for a, b in ROWS) for s in ";\t"),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, content):
    assert read(tmp_path, content) == [(text.strip('"'), label) for text, label in ROWS]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "Good, cheap,yes\n", "line 14: a text that holds ',' needs quotes"),
        (CLEAN + '"Open quote,yes\nNext,no\n', "line 14: the quote before 'Open quote,yes'"),
        (CLEAN + '"Open, quote,yes\nA screen of 5",no\n', "line 14: the quote before"),
        (TABS + 'no\t"Open', "line 14: the quote before 'Open'"),
        (TABS + 'no\t"Open\nyes\tHe said "wow" twice\n', "line 14: the quote before"),
        (TABS + 'no\t"Open\nthird\tA screen of 5"\n', "line 14: the quote before"),
        ("Fine,yes\n" + CLEAN, "line 1: this row is above the header"),
        (CLEAN + "label,text\nyes,Fine\n", "line 14: a second table"),
        (CLEAN + "Fine,\n", "line 14: the row needs both a text and a label"),
        (CLEAN + "#NAME?,yes\n", "line 14: #NAME. is a spreadsheet's error"),
        *(
            (CLEAN + "".join(f"More {n},{gap}\n" for n in range(6)), f"line 14: .*{gap}")
            for gap in ("NA", "NaN", "null", "#N/A")
        ),
        (CLEAN.replace("yes", "1.5") + "Fine,1.50\n", "line 14: are the labels 1.5 and 1.50 one"),
        ("text,label,author\n" + CLEAN.partition("\n")[2].replace("\n", ",Ann\n"), "too few"),
        (CLEAN + "Poor 0,yes\n", "line 2 gives it another label"),
        (CLEAN + "Fine,yse\n", "labelled 'yse'"),
        (CLEAN.replace("yes", "no"), "two different labels"),
        (CLEAN.replace("label", "class"), "no header row"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("text,label\n", "two different labels"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(Refused, match=cause):
        read(tmp_path, content)


def test_a_whole_number_is_one_class_however_it_is_written(tmp_path):
    spellings = ["1", "1.0", "1,00", "+1", "01", "0", "0.0", "-0", "0,0", "0."]
    content = "text;label\n" + "".join(f"Text {n};{label}\n" for n, label in enumerate(spellings))
    assert [label for _, label in read(tmp_path, content)] == [*"1111100000"]


def test_every_line_that_is_not_used_is_named(tmp_path, capsys):
    read(tmp_path, "Reviews\n" + CLEAN + "text,label\nPoor 0,no\n")
    title, header, repeat = capsys.readouterr().out.splitlines()
    assert "line 1 " in title and "line 15 " in header and "repeats line 3" in repeat


def test_no_author_is_on_both_sides_of_the_split(tmp_path):
    rows = [f"Text {n},{n % 2},Person {n % 15}" for n in range(90)]
    (tmp_path / "mine.csv").write_text("\n".join(["text,label,Author ID", *rows]))
    train, test = sentence_table.read(tmp_path / "mine.csv").split(0.2)
    assert sorted([*train, *test]) == list(range(90)) and len(test) == 18
    assert not np.intersect1d(train % 15, test % 15).size


def test_the_shipped_reviews_are_balanced_and_distinct():
    texts, labels, names = tables.sentences()
    assert names == ["negative", "positive"] and len(set(texts)) == len(texts) > 3000
    assert 0.48 < labels.mean() < 0.52
    with pytest.raises(UserError, match="--data FILE"):
        tables.sentences("mine.csv")
