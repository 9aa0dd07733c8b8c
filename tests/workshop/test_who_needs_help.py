"""What the instructor is told: who is stuck, why a job failed or waits, and the two pages."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tfhpc import checks, lesson, project, sites
from tfhpc.cli import main
from tfhpc.errors import UserError
from tfhpc.lesson import workshop_file
from tfhpc.lesson.exercises import exercises
from tfhpc.scheduler import Job
from tfhpc.workbook import copy
from tfhpc.workshop import class_folder, page, progress, status
from tfhpc.workshop.class_folder import Entry
from tfhpc.workshop.view import View
from workshop_fixtures import write_workshop

NOW = 10_000
HOSTILE = "--><script>document.title = 'ran'</script><img src=x>"


def wrong(user, exercise="killed-job", diagnosis="a hint", ago=10):
    return Entry(NOW - ago, user, exercise, "not yet", diagnosis)


def right(user, exercise="killed-job", ago=5):
    return Entry(NOW - ago, user, exercise, "correct", "")


def measured(entries, roll=()):
    return progress.measure(entries, lesson.episodes()[:6], lesson.episodes()[6:], list(roll), NOW)


def words(text):
    return " ".join(str(text).split())


def test_people_are_counted_and_not_tries():
    entries = [wrong("a", diagnosis="rare", ago=100)] * 5
    entries += [wrong(user, diagnosis="common") for user in "bc"]
    entries += [Entry(NOW, "d", "", "joined", ""), Entry(NOW, "d", "gpu-gain", "to do", "")]
    text = words(progress.report(measured(entries, "abcde")))
    assert "| 03 killed-job | 0 | 3 | 2 | 2 × common |" in text and "gpu-gain" not in text
    assert "Stuck: 1 a killed-job, 5 tries in 1 min: rare" in text
    assert text.endswith("Not started: 1 d Not started, and no sign of their copy: 1 e")


def test_the_commonest_diagnosis_is_of_those_who_still_have_it():
    entries = [wrong(user, diagnosis="old") for user in "abc"]
    entries += [right("a"), right("b"), wrong("c", diagnosis="new", ago=1)]
    assert measured(entries).exercises[0].commonest == ("new", 1)
    assert measured([*entries, right("c", ago=0)]).exercises[0].commonest == ("", 0)


def test_a_learner_is_stuck_until_they_solve_it():
    entries = [wrong("a", ago=7200)] * 3
    entries += [Entry(NOW - 60, "a", "killed-job", "to do", ""), right("a", "mend-script")]
    (stuck,) = measured(entries).stuck
    assert (stuck.exercise, stuck.effort) == (
        "killed-job",
        "3 tries in 120 min, the last 120 min ago",
    )
    assert measured([*entries, right("a"), *[wrong("a", ago=1)] * 3]).stuck == []


def test_each_learner_is_placed_at_their_last_step_of_the_project():
    entries = [right(user, "project-program") for user in "abc"]
    entries += [right("b", "project-job"), wrong("c", "project-job"), right("a", "project-folds")]
    entries += [wrong("d", "project-program"), wrong("d", "project-job")]
    standing = measured(entries, "e")
    assert words(progress.report(standing)).endswith(
        "No step yet: 2 d, e 03 project-program: 1 c 03 project-job: 1 b 11 project-folds: 1 a"
    )
    assert list(standing.steps[1].diagnoses) == ["c"]  # d has not reached it.
    assert "project-replicas" not in [step.name for step in standing.steps]  # It is not taught.


@pytest.fixture
def in_class(tmp_path, monkeypatch):
    """Work in a copy that shares. Returns a function that gives the verdicts so far."""
    (tmp_path / "class").mkdir()
    (tmp_path / "class").chmod(0o1700)
    (tmp_path / "copy/notebooks").mkdir(parents=True)
    record = {"format": 3, "class_folder": str(tmp_path / "class"), "shares": True}
    (tmp_path / "copy/.tfhpc.json").write_text(json.dumps(record))
    monkeypatch.chdir(tmp_path / "copy/notebooks")
    return lambda: [entry.verdict for entry in class_folder.read(tmp_path / "class")]


IN_IPYTHON = """
import sys
from IPython.core.interactiveshell import InteractiveShell
for cell in ["from tfhpc import check", *sys.argv[1:]]:
    InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()
"""


def test_a_faulty_starter_is_not_a_try_until_it_is_changed(in_class, tmp_path, monkeypatch):
    first_job = lesson.episodes()[2].path
    monkeypatch.setattr(lesson, "notebook_pages", lambda _: [first_job])
    workshop = workshop_file.load(write_workshop(tmp_path, '["03"]', 'class_folder = "class"'))
    Path("../.tfhpc-starters").write_bytes(copy.material(sites.load(), workshop)[".tfhpc-starters"])
    (mend,) = [one for one in exercises(first_job) if one.label == "ex-mend-script"]
    changed = mend.starter.replace("--mem=16", "--mem=16G")
    cells = [mend.starter, f"{mend.starter} \n\n", changed, mend.solution]
    variables = os.environ | {"IPYTHONDIR": str(tmp_path / "ipython")}
    said = subprocess.check_output([sys.executable, "-c", IN_IPYTHON, *cells], env=variables)
    assert said.count(b"Not yet") == 3  # The learner still gets the hint.
    assert in_class() == ["to do", "to do", "not yet", "correct"]


def test_a_step_of_the_project_is_not_a_try_until_its_files_change(in_class, monkeypatch):
    folder = Path("../project").resolve()
    folder.mkdir()
    train = folder / "train.py"

    def find(name):
        return lambda: checks.require(name in train.read_text(), "the step is not there yet")

    def run_all():
        checks.check("project-first")
        checks.check("project-second")
        return in_class()[-2:]

    monkeypatch.setattr(checks, "_find", find)
    train.write_text("project-first")
    assert run_all() == ["correct", "to do"]
    train.write_text("project-first, and a try at the next")
    assert run_all() == run_all() == ["correct", "not yet"]
    project.catch_up(3, folder)
    assert run_all() == ["to do", "to do"]


def closed(number, user, state, **facts):
    """A job whose log the instructor cannot read."""
    return Job(str(number), user, "climate", state, log="/no/such/log.out", **facts)


def test_a_failure_has_the_cause_that_its_owner_shared_or_that_slurm_shows():
    jobs = [closed(number, "ada", "FAILED", exit_code=2) for number in (1, 2)]
    jobs += [closed(3, "ada", "OUT_OF_MEMORY"), closed(4, "ada", "TIMEOUT")]
    jobs += [closed(5, "bo", "FAILED", exit_code=1), closed(6, "bo", "COMPLETED")]
    reported = {("ada", "1"): "A package is not installed", ("bo", "2"): "Not bo's job"}
    failed = status.sort_out(jobs, reported=reported).failed
    assert [row.cause for row in failed[:4]] == [
        "A package is not installed",
        "It ended with exit status 2",
        "The job ran out of main memory",
        "The job ran out of time",
    ]
    assert "you cannot read its log" in failed[1].advice
    assert [row.is_put_right for row in failed] == [False] * 4 + [True]


def test_a_forgotten_reservation_is_named_until_the_learner_uses_it():
    jobs = [
        Job("1", "ada", "train", "COMPLETED"),
        Job("2", "bo", "train", "COMPLETED"),
        Job("3", "bo", "train", "RUNNING", reservation="class"),
        Job("4", "bo", "sys/dashboard/sys/jupyter", "RUNNING"),
        Job("5_[0-4]", "cy", "train", "PENDING", "Priority"),
    ]
    queue = status.sort_out(jobs, "class")
    assert [row.job.user for row in queue.unreserved] == ["cy", "ada"]
    assert "scontrol update JobId=5 Reservation=class" in queue.unreserved[0].advice
    assert queue.waiting[0].cause == "It was submitted without the reservation class"
    assert status.sort_out(jobs).unreserved == []


@pytest.fixture
def view():
    """A class of 24 in Episode 5, of whom one has written something nasty in their record."""
    users = [f"learner{number:02}" for number in range(24)]
    entries = []
    names = [name for one in lesson.episodes()[:5] for name in progress.check_names(one.path)[:3]]
    for position, name in enumerate([*names[:9], "project-job", *names[12:]]):
        ago = 5000 - 300 * position
        entries += [right(user, name, ago) for user in users[: 22 - position]]
    entries += [
        wrong(user, names[-1], "every epoch has the same order", 200) for user in users[12:17]
    ]
    entries += [wrong(users[20], names[-1], f"{users[1]} {HOSTILE}")] * 3
    jobs = [
        closed(number, users[number], "FAILED", exit_code=1, reservation="tf")
        for number in (1, 2, 3)
    ]
    jobs += [Job("4", users[4], HOSTILE, "PENDING", "Priority")]
    jobs += [
        Job("5", users[5], "climate", "RUNNING", "", "gpu01", "1:10", "10:00", reservation="tf")
    ]
    reported = {(users[number], str(number)): "A package is not installed" for number in (1, 2)}
    reported[users[3], "3"] = f"{users[1]} {HOSTILE}"
    queue = status.sort_out(jobs, "tf", reported)
    return View("Ours <b>", time.time(), measured(entries, users), queue, f"Only {users[0]} can.")


def test_the_pages_are_private_and_replace_no_other_file(view, tmp_path):
    path = tmp_path / "class.html"
    page.write(view, path, 20)
    path.chmod(0o644)
    page.write(view, path, 20)
    assert {file.name: file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {
        "class.html": 0o600,
        "class-projector.html": 0o600,
    }
    projected = page.projector_path(path).read_text()
    assert not re.search(r"learner\d|'ran'", projected)
    assert "2 learners failed: A package is not installed" in projected

    (tmp_path / "index.html").write_text("<p>Mine")
    for name in ("index.html", "workshop.toml"):
        with pytest.raises(UserError, match=r"another name|ends in \.html"):
            page.write(view, tmp_path / name, 20)
    assert (tmp_path / "index.html").read_text() == "<p>Mine"


def test_a_portal_that_shows_html_as_text_shows_the_view_first(view):
    text = page.render(view, 20, has_names=True).partition("-->")[0]
    assert "Without the class's reservation: 1" in text and "Finished well" in text
    assert text.count("<") == 3  # of the first line


@pytest.mark.tensorflow
def test_the_pages_in_a_browser(view, browser, tmp_path):
    path = tmp_path / "class.html"
    page.write(view, path, 600)
    with browser.new_context(viewport={"width": 1024, "height": 768}) as context:
        tab = context.new_page()
        tab.goto(path.as_uri())
        tab.screenshot(path=tmp_path / "instructor.png", full_page=True)
        assert tab.title() == "Ours <b>: who needs help" and not tab.locator("img").count()
        assert tab.locator("h2").all_inner_texts()[:2] == [
            "Without the class's reservation",
            "Stuck",
        ]
        assert tab.locator("body").inner_text().count(HOSTILE) == 4
        assert not tab.locator("#stale").is_visible()

        tab.goto(page.projector_path(path).as_uri())
        tab.screenshot(path=tmp_path / "projector.png", full_page=True)
        assert tab.evaluate("document.documentElement.scrollHeight") <= 768
        assert tab.evaluate("parseFloat(getComputedStyle(document.body).fontSize)") >= 24

        page.write(view, path, 1)
        tab.goto(path.as_uri())
        page.write(View("Later", time.time() - 3600, view.progress, view.queue), path, 600)
        tab.get_by_role("heading", name="Later").wait_for(timeout=120_000)
        tab.locator("#stale").wait_for()


@pytest.mark.tensorflow
def test_watching_outlasts_slurm_and_ends_quietly_on_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "tfhpc", "workshop", "status", "--watch=1", "--html=a.html"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def heed_ctrl_c():  # A shell has its background commands ignore it.
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(
        command, cwd=tmp_path, env={"PATH": "/nowhere"}, preexec_fn=heed_ctrl_c, **pipes
    ) as watcher:
        rounds = (line for line in watcher.stdout if "There is no squeue here" in line)
        assert next(rounds) and next(rounds)
        watcher.send_signal(signal.SIGINT)
        assert watcher.communicate()[1] == "" and watcher.returncode == 0
    assert "Slurm did not list the jobs" in (tmp_path / "a.html").read_text()


def test_with_neither_slurm_nor_a_class_folder_there_is_nothing_to_show(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "/nowhere")
    assert main(["workshop", "status"]) == 1
    assert "login node" in capsys.readouterr().err


def test_a_mistyped_user_is_not_shown_as_one_without_jobs(capsys):
    assert main(["workshop", "status", "--users=no-such-user"]) == 1
    assert "no user called 'no-such-user'" in capsys.readouterr().err
