"""A workshop file and a learner's verdicts, as commit 0131ffb wrote them."""

import datetime
import grp
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from tfhpc.lesson import workshop_file
from tfhpc.workshop import class_folder

STORED = Path(__file__).parent / "0131ffb" / "workshop"


def test_the_file_from_workshop_new_opens_as_it_is_and_filled_in(tmp_path):
    workshop = workshop_file.load(STORED / "new.toml")
    assert (workshop.site, workshop.students, workshop.gpus, workshop.start) == (
        "della",
        30,
        10,
        540,
    )
    assert [int(episode.number) for episode in workshop.episodes] == list(range(1, 16))
    assert [len(day) for day in workshop.days] == [11, 10]

    text = re.sub(r"(?m)^# (\w+ = )", r"\1", (STORED / "new.toml").read_text())
    (tmp_path / "ours.toml").write_text(text.replace("2027-03-15", "2027-03-15, 2027-03-16"))
    assert workshop_file.load(tmp_path / "ours.toml") == replace(
        workshop,
        path=tmp_path / "ours.toml",
        dates=[datetime.date(2027, 3, 15), datetime.date(2027, 3, 16)],
        place="Room 2.14",
        contacts=["Research Computing, help@example.edu"],
        account="tf-workshop",
        reservation="tf-class",
        class_folder=str(tmp_path / "class"),
        group="tf-class",
    )


def test_verdicts_stay_when_a_folder_that_was_open_to_all_is_closed(tmp_path):
    folder = tmp_path / "class"
    folder.mkdir()
    folder.chmod(0o1733)  # as that commit left it, if the workshop had no group
    shutil.copy(STORED / "verdicts.jsonl", folder)
    workshop = replace(workshop_file.load(STORED / "new.toml"), class_folder=str(folder))
    assert "Any user of the cluster can write" in class_folder.trouble(workshop)
    entries = class_folder.read(folder)
    assert [(entry.exercise, entry.verdict) for entry in entries] == [
        ("", "joined"),
        ("killed-job", "to do"),
        ("killed-job", "not yet"),
        ("killed-job", "correct"),
    ]
    assert entries[2].diagnosis.startswith("Slurm would have written DUE TO TIME LIMIT.")

    workshop = replace(workshop, group=grp.getgrgid(os.getgid()).gr_name)
    class_folder.open_up(workshop)
    assert class_folder.trouble(workshop) == ""
    assert class_folder.read(folder) == entries
