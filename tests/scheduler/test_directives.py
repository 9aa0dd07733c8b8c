"""Reading #SBATCH lines. tests/lint/test_claims_about_slurm.py puts the same to a real sbatch."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lint_cases import GPU_SPELLINGS, script
from tfhpc import scheduler
from tfhpc.scheduler import Request


def options(short):
    found = scheduler.read_directives(script(f"{short} | true"))
    return [(option.name, option.value) for option in found.options]


@pytest.mark.parametrize(("short", "gpus"), GPU_SPELLINGS)
def test_every_spelling_of_gpus_is_counted(short, gpus):
    assert scheduler.read_request(script(f"{short} | true")).gpus_per_node == gpus


@pytest.mark.parametrize(
    ("short", "wanted"),
    [
        ("-t5 --part gpu  # -A x", [("time", "5"), ("partition", "gpu")]),
        ("-HN2", [("hold", ""), ("nodes", "2")]),
        ("--tasks-per-n=2", [("ntasks-per-node", "2")]),
        ("""-J "it's #1" --comment=a\\ b""", [("job-name", "it's #1"), ("comment", "a b")]),
        ("--exclusive --requeue", [("exclusive", ""), ("requeue", "")]),
        ("--from-a-plug-in a -t 5", [("from-a-plug-in", "a"), ("time", "5")]),
    ],
)
def test_a_line_is_read_as_sbatch_reads_it(short, wanted):
    assert options(short) == wanted


def test_reading_stops_at_the_first_command():
    text = "#!/bin/bash\r\n\r\n#SBATCH -t 5\r\n #SBATCH -N 2\n##SBATCH -c 2\nls\n#SBATCH -G 1\n"
    assert scheduler.read_request(text) == Request(minutes=5)


@pytest.mark.parametrize(
    ("short", "wanted"),
    [
        ("-c 4 --mem-per-cpu=2G -t 1-0", Request(cpus_per_task=4, megabytes=8192, minutes=1440)),
        ("-n 8 --ntasks-per-node=4 --mem=500", Request(2, tasks_per_node=4, megabytes=500)),
        ("-N 2-4 -a 1-5:2,8%2", Request(nodes=2, array_tasks=4)),
        ("-G a100:2 --cpus-per-gpu=3 --mem-per-gpu=1G", Request(1, 1, 6, 2, "a100", 2048)),
    ],
)
def test_a_request_adds_up(short, wanted):
    assert scheduler.read_request(script(f"{short} | true")) == wanted


def test_times_sizes_and_lists():
    times = {"5": 5, "5:30": 6, "02:10:00": 130, "1-2": 1560, "1-0:30": 1470, "1-00:00:01": 1441}
    times |= {"0-2": 120, "UNLIMITED": 0, "2h": None, "1:2:3:4": None, "": None}
    assert {text: scheduler.minutes_of(text) for text in times} == times
    sizes = {"16": 16, "2gb": 2048, "1T": 1024**2, "1.5G": None, "": None}
    assert {text: scheduler.megabytes_of(text) for text in sizes} == sizes
    assert scheduler.tasks_on_nodes("2(x3),1") == [2, 2, 2, 1]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(st.sampled_from(" '\"\\#$a-=é")))
def test_a_written_value_is_read_back(value):
    found = scheduler.read_directives(scheduler.directive("comment", value))
    assert [option.value for option in found.options] == [value]


def test_an_option_is_taken_out_in_any_spelling_and_only_by_its_value():
    before = "#!/bin/bash\n#SBATCH --reserv 'a b'\n#SBATCH --reservation=c -t 5  # why\ntrue\n"
    after = "#!/bin/bash\n#SBATCH --time=5  # why\ntrue\n"
    assert scheduler.without_option(before, "reservation") == after
    assert scheduler.without_option(before, "reservation", "a") == before
    assert "=c -t 5" in scheduler.without_option(before, "reservation", "a b")
