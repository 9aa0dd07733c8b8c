"""The plan, and the pages that are generated with it."""

import itertools
import re
from dataclasses import replace

import pytest

from tfhpc import lesson, sites
from tfhpc.book.blocks import page_text
from tfhpc.cli import main
from tfhpc.lesson import workshop_file
from tfhpc.lesson.exercises import exercises
from tfhpc.lesson.schedule import LONGEST_STRETCH, timetable
from tfhpc.paths import ROOT
from tfhpc.workshop import letter, plan
from tfhpc.workshop.demand import demand, submissions

pytestmark = pytest.mark.usefixtures("before_the_workshop")

THIRTY = replace(workshop_file.load("half-day"), students=30, gpus=10)


@pytest.mark.parametrize("track", lesson.TRACKS)
def test_a_timetable_has_the_track_in_order_with_breaks(track):
    days = timetable(workshop_file.load(track))
    assert len(days) == (2 if track == "two-day" else 1)
    taught = [slot.episode.name[:2] for day in days for slot in day if slot.episode]
    assert taught == lesson.TRACKS[track]
    for day in days:
        assert all(a.end == b.start for a, b in itertools.pairwise(day))
        assert [slot.title for slot in day].count("Lunch") == (track != "half-day")
        assert day[-1].end <= 18 * 60
        for is_episode, stretch in itertools.groupby(day, lambda slot: bool(slot.episode)):
            assert not is_episode or sum(slot.minutes for slot in stretch) <= LONGEST_STRETCH


@pytest.mark.parametrize(
    ("script", "site", "waves"),
    [
        ("train", "generic", 3),
        ("multi_gpu", "generic", 6),
        ("multi_node", "generic", 15),
        ("sweep", "generic", 12),
        ("train", "frontera", 15),  # ten GPUs are two whole nodes
    ],
)
def test_waves(script, site, waves):
    need = demand(script, sites.load(site))
    assert need.waves(THIRTY) == waves
    assert need.longest_wait(THIRTY) == (waves - 1) * 3


def test_advice_shares_jobs_until_they_fit():
    need = demand("multi_gpu", sites.load())
    assert [need.advice(THIRTY, minutes) for minutes in (18, 9, 6, 5)] == [
        *("everyone", "in pairs", "in threes", "demonstrate it")
    ]
    assert "too few GPUs" in need.advice(replace(THIRTY, gpus=1), 60)
    assert demand("sweep_collect", sites.load()) is None


def test_the_plan_uses_the_instructors_numbers(capsys):
    options = "--students 24 --gpus 6 --track two-day --start 8:30 --date 2027-03-15 --site sagehen"
    assert main(["workshop", "plan", *options.split(), "--job-minutes", "5"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "| 08:30 | 15 | Welcome" in text
    assert "| 05 | project/job | 2 × 1 | 35 min |" in text
    for words in (
        "Monday 2027-03-15, 07:30-",
        "Tuesday 2027-03-16",
        "6 l40s GPUs",
        "48 more cores",
    ):
        assert words in text


def test_every_job_is_counted_and_a_plan_that_does_not_fit_is_named():
    assert submissions(lesson.episodes()[4]) == {"project/job": 2}
    workshop = replace(workshop_file.load("two-day"), students=25, gpus=4)
    text = " ".join(plan.plan(workshop, sites.load()).split())
    assert "| 05 | project/job | 2 × 1 | 36 min | everyone |" in text
    assert "| 11 | project/job | 5 × 1 | 93 min | in pairs |" in text
    assert "Episode 11 does not fit: its jobs take 96 minutes, and it lasts " in text
    assert not plan.misfits(replace(THIRTY, students=25, gpus=5), sites.load())


def letter_to(site):
    return " ".join(letter.request(replace(THIRTY, students=25, gpus=4), site).split())


def test_the_letter_follows_the_sites_smallest_allocation_and_accounts():
    assert "400 more cores (16 is the smallest allocation)" in letter_to(sites.load("snellius"))
    assert "with 18 cores" in letter_to(sites.load("snellius"))
    assert "account class and class-gpu" in letter_to(sites.load("anvil", account="class"))


def test_the_letter_asks_whether_the_network_is_trusted():
    unknown = letter_to(sites.load())
    trusted = letter_to(replace(sites.load(), trusted_network=True))
    for text in (unknown, trusted):
        assert "is the network between the compute nodes trusted?" in text
    assert "stop before they open a port" in unknown
    assert "say that it is trusted. If it is not" in trusted


@pytest.mark.parametrize("bad", ["--gpus=0", "--students=many", "--start=25:00", "--date=3/4/27"])
def test_bad_numbers_are_refused(bad, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["workshop", "plan", "--students=30", "--gpus=10", bad])
    assert "is not a" in capsys.readouterr().err


def test_the_handout_has_every_task_and_no_solution():
    handout = page_text(ROOT / "instructors" / "handout.md", sites.load())
    every = [exercise for episode in lesson.episodes() for exercise in exercises(episode.path)]
    assert len(re.findall(r"^### ", handout, re.MULTILINE)) == len(every)
    for exercise in every:
        assert exercise.starter in handout
        assert not exercise.solution or exercise.solution not in handout


def test_the_letter_asks_for_the_nodes_that_several_workers_need(tmp_path):
    (tmp_path / "ours.toml").write_text('format = 1\nprogramme = ["10"]\nstudents = 25\ngpus = 4')
    text = letter.request(workshop_file.load(str(tmp_path / "ours.toml")), sites.load())
    assert "at least 2 on each of 2 nodes" in " ".join(text.split())
