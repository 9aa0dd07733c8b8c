"""The plan, and the pages that are generated with it."""

import itertools
import re

import pytest

from tfhpc import lesson, sites
from tfhpc.cli import main
from tfhpc.lesson import source
from tfhpc.lesson.exercises import exercises
from tfhpc.lesson.schedule import LONGEST_STRETCH, timetable
from tfhpc.workshop.demand import Class, demand

THIRTY = Class(students=30, gpus=10, track="half-day")


@pytest.mark.parametrize("track", lesson.TRACKS)
def test_a_timetable_has_the_track_in_order_with_breaks(track):
    days = timetable(track)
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
    assert "too few GPUs" in need.advice(Class(30, 1, "one-day"), 60)
    assert demand("sweep_collect", sites.load()) is None


def test_the_plan_uses_the_instructors_numbers(capsys):
    options = "--students 24 --gpus 6 --track two-day --start 8:30 --date 2027-03-15 --site sagehen"
    assert main(["workshop", "plan", *options.split(), "--job-minutes", "5"]) == 0
    plan = " ".join(capsys.readouterr().out.split())
    assert "| 08:30 | 15 | Welcome" in plan
    assert "| train | 2 × 1 | 35 min |" in plan
    for words in (
        "Monday 2027-03-15, 07:30-",
        "Tuesday 2027-03-16",
        "6 l40s GPUs",
        "48 more cores",
    ):
        assert words in plan


@pytest.mark.parametrize("bad", ["--gpus=0", "--students=many", "--start=25:00", "--date=3/4/27"])
def test_bad_numbers_are_refused(bad, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["workshop", "plan", "--students=30", "--gpus=10", bad])
    assert "is not a" in capsys.readouterr().err


def test_the_handout_has_every_task_and_no_solution():
    handout = source.read_text(lesson.ROOT / "instructors" / "handout.md", sites.load())
    every = [exercise for episode in lesson.episodes() for exercise in exercises(episode.path)]
    assert len(re.findall(r"^### ", handout, re.MULTILINE)) == len(every)
    for exercise in every:
        assert exercise.starter in handout
        assert not exercise.solution or exercise.solution not in handout
