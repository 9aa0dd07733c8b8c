"""Whose each handed-in file is. No notebook is run here."""

import io
import json
import os
import zipfile

import pytest

from tfhpc import lesson
from tfhpc.errors import UserError
from tfhpc.workshop.marking import hand_ins, roster

EPISODES = lesson.episodes()


def content(name):
    """A notebook of Episode 2 if the name says so, and otherwise of Episode 3."""
    if ".ipynb" not in name.lower():
        return b"Some text"
    exercise = "honest-score" if "keras" in name or "_02." in name else "killed-job"
    cell = {"cell_type": "code", "source": [f"# {name}\n", f'check("{exercise}", "c")']}
    return json.dumps({"cells": [cell]}).encode()


def write(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content(name))


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def students(folder, **options):
    rows = roster.rows(hand_ins.read(folder), EPISODES, **options)
    return {row.name: sorted(one.path for one in row.hand_ins) for row in rows}


STAMP = "2027-03-15-09-30-00"
CLASSES = {
    "folders and files": {
        "ada": ["ada/02-keras.ipynb", "ada/work/renamed.IPYNB", "ada_03-first-job-old1.ipynb"],
        "bo": ["bo_03-first-job.ipynb.txt", "02-keras (1) bo.ipynb"],
        "007": ["03-first-job 007.ipynb"],
        "cy": ["cy_03-first-job.pdf"],
    },
    "spellings of a name": {
        "Ada Li": ["Ada Li_02-keras.ipynb", "ada_li_03_First_Job final.ipynb", "ada.li/x.ipynb"],
        "Zoë": ["Zoe\N{COMBINING DIAERESIS}/02-keras.ipynb", "zoë/03-first-job.ipynb"],
        "Zoe": ["Zoe/03-first-job.ipynb"],
    },
    "a folder around the files": {
        "ada": ["submissions/ada_02-keras.ipynb", "submissions/ada_03-first-job.ipynb"],
        "bo": ["submissions/bo_03-first-job.ipynb"],
        "cy": ["cy/03-first-job.ipynb"],
    },
    "folders around the folders": {
        "ada": ["ML 101/export/ada/02-keras.ipynb"],
        "bo": ["ML 101/export/bo/03-first-job.ipynb"],
    },
    "two folders that name nobody": {
        "ada": ["ML/spring/ada.ipynb"],
        "bo": ["ML/spring/bo.ipynb"],
    },
    "a class of one": {"ada": ["export/ada/my keras.ipynb", "export/ada/the job.ipynb"]},
    "numbers for names": {
        "1001": ["tuesday/1001/03-first-job.ipynb"],
        "1002": ["tuesday/1002/03-first-job.ipynb"],
    },
    "a folder for each week": {
        "ada": ["week 1/ada/02-keras.ipynb", "Week2/ada.ipynb"],
        "bo": ["week 1/bo/02-keras.ipynb", "03-first-job/bo.ipynb"],
    },
    "students' own subfolders": {
        "ada": ["ada/notebooks/02-keras.ipynb", "ada/more/03-first-job.ipynb", "ada/slurm/a.py"],
        "bo": ["bo/day1/02-keras.ipynb", "bo/day2/Untitled3.ipynb", "bo/old/02-keras-Copy1.ipynb"],
        "cy": ["cy/my keras.ipynb", "cy/the job.ipynb"],
        "di": ["di/di_02-keras.ipynb", "di/Di Wu 03-first-job.ipynb"],
        "Ed submission": ["Ed submission/03-first-job.ipynb"],
    },
    "episodes by number": {"ada": ["ada_02.ipynb", "ada_03.ipynb"], "bo": ["bo_03.ipynb"]},
    "students by number": {"student_02": ["student_02.ipynb"], "student_04": ["student_04.ipynb"]},
    "files with no name": {
        "submissions/03-first-job.ipynb": ["submissions/03-first-job.ipynb"],
        "submissions/03-first-job (1).ipynb": ["submissions/03-first-job (1).ipynb"],
        "submissions/03-first-job-2.ipynb": ["submissions/03-first-job-2.ipynb"],
    },
    "Canvas": {
        "liada (41)": ["a/liada_41_9001_02-keras.ipynb", "b/liada_LATE_41_9002_my job-1.ipynb"],
        "liada (42)": ["a/liada_42_9003_02-keras.ipynb"],
        "wubo": ["a/wubo_43_text.html", "a/wubo_43_9004_41_9001_03-first-job.ipynb"],
        "anon (Xy3Zq)": ["c/anon_Xy3Zq_9005_x.ipynb", "c/LATE_anon_Xy3Zq_9006_02-keras.ipynb"],
        "anon (Ab1Cd)": ["c/anon_Ab1Cd_9007_x.ipynb"],
    },
    "not Canvas": {
        "ml_101_2027_ada": ["ml_101_2027_ada.ipynb"],
        "ml_101_2027_bo": ["ml_101_2027_bo.ipynb"],
    },
    "Blackboard": {
        "a_li": [f"g/Lab_1_a_li_attempt_{STAMP}_x.ipynb", f"g/Lab_1_a_li_attempt_{STAMP}.txt"],
        "b_li": [
            f"g/Lab_1_b_li_attempt_{STAMP}_02-keras.ipynb",
            "g/Lab_1_b_li_attempt_2027-03-16-10-00-00_03-first-job.ipynb",
            f"h/Lab 2_b_li_poging_{STAMP}_03-first-job.ipynb",
        ],
        "cy": [f"h/Lab 2_cy_poging_{STAMP}_03-first-job.ipynb"],
    },
    "Brightspace": {
        "Mary-Jane Li": [
            "41-700 - Mary-Jane Li - Mar 15, 2027 930 AM/02-keras.ipynb",
            "41-701 - Mary-Jane Li- Mar 16, 2027 1159 PM - 03-first-job.ipynb",
        ],
        "Bo Wu (42)": ["42-700 - Bo Wu - 15 March, 2027 0931/02-keras.ipynb"],
        "Bo Wu (43)": ["43-700 - Bo Wu - Mar 15, 2027 932 AM - 02-keras.ipynb"],
    },
    "Moodle": {
        "Ada Li": [
            "a/Ada Li_11_assignsubmission_file/02-keras.ipynb",
            "a/Ada Li_11_assignsubmission_onlinetext/onlinetext.html",
            "b/Ada Li_57_assignsubmission_file_03-first-job.ipynb",
        ],
        "Bo Wu (12)": ["a/Bo Wu_12_assignsubmission_file_/02-keras.ipynb"],
        "Bo Wu (13)": ["a/Bo Wu_13_assignsubmission_file_/Ada Li_11_assignsubmission_file.ipynb"],
    },
}


@pytest.mark.parametrize("layout", CLASSES)
def test_each_student_gets_one_row_with_their_own_files(layout, tmp_path):
    expected = {name: sorted(paths) for name, paths in CLASSES[layout].items()}
    write(tmp_path, [path for paths in expected.values() for path in paths])
    write(tmp_path, ["index.html", ".DS_Store", "__MACOSX/._ada_02-keras.ipynb"])
    composed = json.loads(json.dumps(expected).replace("e\\u0308", "\\u00eb"))
    assert students(tmp_path) == composed


def test_blackboards_receipts_say_where_the_user_name_begins(tmp_path):
    for lab in ("Lab_1", "Lab_2"):
        write(tmp_path, [f"{lab}_a_li_attempt_{STAMP}_x.ipynb"])
        receipt = tmp_path / f"{lab}_a_li_attempt_{STAMP}.txt"
        receipt.write_bytes(f"Name: Ada Li (a_li)\r\nAssignment: {lab}\r\n".encode())
    assert list(students(tmp_path)) == ["a_li"]


@pytest.mark.parametrize(
    "unclear",
    [
        ["tuesday/ada/02-keras.ipynb", "tuesday/bo/03-first-job.ipynb"],
        ["tuesday/ada_02-keras.ipynb", "tuesday/bo_03-first-job.ipynb"],
        ["tuesday/ada.ipynb", "tuesday/bo.ipynb"],
    ],
)
def test_a_folder_that_could_be_one_student_or_two_is_not_guessed_at(unclear, tmp_path):
    write(tmp_path, [*unclear, "cy/03-first-job.ipynb"])
    with pytest.raises(UserError, match=f"whether {unclear[0]} and {unclear[1]} are one student"):
        students(tmp_path)
    assert list(students(tmp_path, folder_each=True)) == ["cy", "tuesday"]


def test_zip_files_are_read_as_folders(tmp_path):
    own = zipped({"workbook/notebooks/02-keras.ipynb": content("keras.ipynb")})
    files = {"ada.zip": own, "bo_03-first-job.ipynb": content(".ipynb"), "cy/": b""}
    (tmp_path / "submissions.zip").write_bytes(zipped(files))
    assert students(tmp_path) == {
        "ada": ["submissions.zip/ada.zip/workbook/notebooks/02-keras.ipynb"],
        "bo": ["submissions.zip/bo_03-first-job.ipynb"],
        "cy": ["submissions.zip/cy"],
    }


def test_every_file_that_cannot_be_marked_has_a_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(hand_ins, "MOST_MEGABYTES", 1)
    write(tmp_path, ["ada/03-first-job.ipynb", "ada/.ipynb_checkpoints/a.ipynb", "bo/a.tar.gz"])
    (tmp_path / "bo/cut.ipynb").write_text('{"cells": [')
    (tmp_path / "bo/blank.ipynb").write_text('{"cells": []}')
    (tmp_path / "bo/result.json").write_text("{}")
    (tmp_path / "bo/broken.zip").write_text("no zip")
    (tmp_path / "bo/big.zip").write_bytes(zipped({"big.ipynb": b" " * 2 * 10**6}))
    (tmp_path / "bo/copied.ipynb").symlink_to(tmp_path / "ada/03-first-job.ipynb")
    os.mkfifo(tmp_path / "bo/pipe")
    (tmp_path / "cy").mkdir()
    assert {one.path: one.why_not_marked for one in hand_ins.read(tmp_path)} == {
        "ada/03-first-job.ipynb": "",
        "ada/.ipynb_checkpoints": "hidden, or added by a program",
        "bo/a.tar.gz": "an archive: unpack it first",
        "bo/cut.ipynb": "not a readable notebook",
        "bo/blank.ipynb": "a notebook with no exercise",
        "bo/result.json": "not a notebook",
        "bo/broken.zip": "cannot be read (File is not a zip file)",
        "bo/big.zip/big.ipynb": "over 1 MB",
        "bo/copied.ipynb": "a link, which is not followed",
        "bo/pipe": "not an ordinary file",
        "cy": "an empty folder",
    }
    assert list(students(tmp_path)) == ["ada", "bo", "cy"]
