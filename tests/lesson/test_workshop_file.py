"""A workshop file, and the plan and copies that follow from it."""

import datetime
import html
import json
import re

import pytest
from markdown_it import MarkdownIt

from tfhpc import lesson, sites
from tfhpc.book.blocks import page_text
from tfhpc.cli import main
from tfhpc.errors import UserError
from tfhpc.lesson import project_steps, schedule, welcome, workshop_file
from tfhpc.lesson.notebooks import learner_notebook
from tfhpc.paths import ROOT
from tfhpc.workshop import morning
from workshop_fixtures import shown, write_workshop

pytestmark = pytest.mark.usefixtures("before_the_workshop")


def said(capsys, *command, status=0):
    assert main(list(map(str, command))) == status
    output = capsys.readouterr()
    return " ".join((output.out + output.err).split())


@pytest.mark.parametrize("track", lesson.TRACKS)
def test_a_track_is_a_workshop_file_that_needs_no_caution(track):
    assert [e.number for e in workshop_file.load(track).episodes] == lesson.TRACKS[track]
    assert schedule.cautions(workshop_file.load(track)) == []


def test_the_two_days_take_the_project_to_its_end():
    taught = {episode.number for episode in workshop_file.load("two-day").episodes}
    assert taught == {"01", "02", *project_steps.STEPS} - {"10"}


def minutes_of(*numbers):
    chosen = [episode for episode in lesson.episodes() if episode.number in numbers]
    return sum(episode.teaching + episode.exercises for episode in chosen)


def test_the_pages_example_is_planned(tmp_path, capsys):
    (tmp_path / "workshop.toml").write_text(shown("workshop", "toml")[0])
    (tmp_path / "site.toml").write_text('format = 2\n[gpu]\npartition = "accel"')
    text = said(capsys, "workshop", "plan", "--workshop", tmp_path / "workshop.toml")
    for words in (
        "Episode 03 relies on 02, which is left out",
        f"| 13:45 | {minutes_of('03')} | 03 Your first training job",
        "| 10 | Our storage, explained",
        "called tf-class for that account on Monday 2027-03-15, 12:30-",
        "4 GPUs in the partition accel",
        "help@example.edu",
    ):
        assert words in text
    assert "09 relies on" not in text


def test_a_wrong_order_and_a_long_stretch_are_named(tmp_path):
    workshop = workshop_file.load(write_workshop(tmp_path, "[2, 1, 5, 3]"))
    assert schedule.cautions(workshop) == [
        "Episode 05 relies on 03, which comes later: your project's program and job script.",
        f"From 09:15, {minutes_of('01', '02', '03', '05')} minutes have no break.",
    ]


def test_a_file_as_people_type_it_reads_as_a_clean_one(tmp_path):
    clean = 'dates = [2027-03-15]\nstart = "09:30"\ncontacts = ["Desk"]\nlearners = ["a", "b"]'
    expected = workshop_file.load(
        write_workshop(tmp_path, '["01", "02", "break", "05", "lunch: 45"]', clean)
    )
    typed = (
        'Format = "1"\ntitle = ""\n\n'
        'Programme = [1, "Episode\xa02", " Break", "", "05-TF-data.md", "Lunch: 45 min"]'
        '\nDates = "2027-03-15"\nstart = "9:30"\ncontacts = "Desk"\nlearners = "a; b"\n'
    )
    expected.path.write_text(typed, encoding="utf-8-sig", newline="\r\n")
    assert workshop_file.load(expected.path) == expected


@pytest.mark.parametrize(
    ("programme", "more", "says"),
    [
        ('["01", "brake"]', "", "Did you mean 'break'"),
        ('["99"]', "", "'99' is no episode"),
        ('["01", 1]', "", "01-setup twice"),
        ('["break"]', "", "needs an episode"),
        ('["01", "next day"]', "", "something on every day"),
        ("[01, 02]", "", "episode numbers in straight quotes"),
        ('["01"]', 'dates = ["15/03/2027"]', "year first"),
        ('["01"]', "dates = [2027-03-15, 2027-03-16]", "2 dates for a programme of 1 days"),
        ('["01"]', "date = 2027-03-15", "Did you mean 'dates'"),
        ('["01"]', 'start = "2 pm"', "such as"),
        ('["01"]', 'Programme = ["02"]', "gives programme twice"),
        ('["01", "05-tf-data: 40"]', "", "gives minutes to an episode"),
        ('["01", "Episode 5: 40 min"]', "", "gives minutes to an episode"),
        ('["01", "Lunch: 1 h"]', "", "Give anything else minutes"),
        ('["01"]', 'place = "a\\u2028b"', "one line"),
        ('["01"]', "gpus = 0", "gpus must be a whole number"),
        ('["01"]', 'title = "a\\nb"', "one line"),
    ],
)
def test_a_mistake_is_named(programme, more, says, tmp_path):
    with pytest.raises(UserError, match=re.escape(says)):
        workshop_file.load(write_workshop(tmp_path, programme, more))


def test_each_time_of_day_is_refused_with_its_line(tmp_path):
    entries = ["Coffee 10:30", "Lunch: 12:00", "Q&A: 1:30", "Tour at 2: 15", "Talk 12: 00"]
    entries += ["Break 10: 30", "12:15", "Tour 14:00-14:45", "Visit 2:30 pm", "Lunch 12 : 30"]
    programme = '["01",\n' + "".join(f"  '{entry}',\n" for entry in entries) + "]"
    with pytest.raises(UserError) as refusal:
        workshop_file.load(write_workshop(tmp_path, programme))
    named = re.findall(r"line (\d+): the programme's '(.*)' looks like a time", str(refusal.value))
    assert named == [(str(line), entry) for line, entry in enumerate(entries, 3)]


@pytest.mark.parametrize(
    ("entry", "title", "minutes"),
    [
        ("Lab 2: 20", "Lab 2", 20),
        ("Coffee break 2: 10", "Coffee break 2", 10),
        ("Q&A:20", "Q&A", 20),
        ("Setup: 10", "Setup", 10),
        ("Talk: GPUs in 2027: 25 Minutes", "Talk: GPUs in 2027", 25),
        ("Tour at 2: 15 min", "Tour at 2", 15),
        ("LUNCH : 45", "Lunch", 45),
    ],
)
def test_an_item_keeps_its_title_and_minutes(entry, title, minutes, tmp_path):
    [[_, item]] = workshop_file.load(write_workshop(tmp_path, f'["01", "{entry}"]')).days
    assert (item.title, item.minutes, item.episode) == (title, minutes, None)


def test_a_name_that_two_episodes_have_is_refused(tmp_path):
    (tmp_path / "episodes").mkdir()
    (tmp_path / "episodes/50-keras.md").touch()
    with pytest.raises(UserError, match="could be 02-keras or 50-keras"):
        workshop_file.load(write_workshop(tmp_path, '["keras"]'))


def test_unlikely_times_and_dates_get_a_caution(tmp_path):
    facts = 'start = "1:30"\ndates = [2027-03-16, 2027-03-15]'
    programme = '["01", "next day", "Visit: 900", "Dinner: 730"]'
    notes = " ".join(
        schedule.cautions(workshop_file.load(write_workshop(tmp_path, programme, facts)))
    )
    assert "01:30 at night" in notes and "out of order" in notes and "past midnight" in notes


def test_the_files_texts_stay_text_in_what_learners_read(tmp_path):
    text = "<script>a()</script> *b* [c](d) `e` | $2 or $3 {term}`f` &amp; #"
    facts = f"title = '{text}'\nplace = '{text}'\ncontacts = ['{text}']\nclass_folder = 'class'"
    workshop = workshop_file.load(write_workshop(tmp_path, f"['01', '{text}: 5']", facts))
    parts = [welcome.heading(workshop), welcome.timetables(workshop, "{}.md")]
    markdown = "\n\n".join([*parts, welcome.privacy(workshop)])
    page = MarkdownIt().enable("table").render(markdown)
    assert "<script" not in page
    assert html.unescape(re.sub(r"<[^>]*>", "", page)).count(text) == 4
    assert "<code>tfhpc start ~/workbook --no-sharing</code>" in page


def test_a_new_file_plans_as_it_stands_and_with_every_line_uncommented(tmp_path, capsys):
    path = tmp_path / "ours.toml"
    said(capsys, "workshop", "new", path, "--track=one-day", "--site=della")
    assert "06 Transfer learning" in said(capsys, "workshop", "plan", "--workshop", path)
    assert "exists" in said(capsys, "workshop", "new", path, status=1)
    path.write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", path.read_text()))
    assert workshop_file.load(path).class_folder == str(tmp_path / "class")
    path.write_text(path.read_text().replace("format = 1", "format = 2"))
    assert "needs a newer tfhpc" in said(capsys, "workshop", "plan", "--workshop", path, status=1)


def test_handout_surveys_and_quiz_follow_the_programme(tmp_path):
    workshop = workshop_file.load(write_workshop(tmp_path, '["09", "05"]'))

    def page(name):
        return page_text(ROOT / f"instructors/{name}.md", sites.load(), workshop)

    assert re.findall(r"(?m)^## (\d\d)", page("handout")) == ["09", "05", "09", "05"]
    assert re.findall(r"(?m)^\| (\d+)\. ", page("surveys")) == ["9", "5", "9", "5"]
    assert re.findall(r"\[(\d\d)\]", page("quiz")) == ["05", "09"]


@pytest.mark.tensorflow
def test_a_copy_has_the_programme_first_and_no_broken_link(tmp_path, capsys):
    today = datetime.date.today()
    facts = f'title = "<b>Ours</b>"\nsite = "della"\nreservation = "ours"\ndates = [{today}]'
    path, copy = write_workshop(tmp_path, '["05", "03"]', facts), tmp_path / "copy"
    assert "00-welcome.ipynb" in said(capsys, "start", copy, "--workshop", path)
    names = sorted(notebook.stem for notebook in copy.glob("notebooks/*.ipynb"))
    assert names == ["00-welcome", "03-first-job", "05-tf-data"]
    assert len(list(copy.glob("more/*.ipynb"))) == len(lesson.episodes()) - 2
    assert "<b>" not in (copy / "notebooks/00-welcome.ipynb").read_text()
    for notebook in copy.glob("[nm]*/**/*.ipynb"):
        for link in re.findall(r"\]\(([\w./-]+\.(?:ipynb|svg|png))", notebook.read_text()):
            assert (notebook.parent / link).exists(), f"{notebook}: {link}"
    script = copy / "slurm/train.sbatch"
    assert "--reservation=ours" in script.read_text()
    assert json.loads((copy / ".tfhpc.json").read_text())["site"] == "della"

    script.write_text(script.read_text() + "# mine\n")
    write_workshop(tmp_path, '["05", "03"]', facts.replace(str(today), "2020-01-01"))
    said(capsys, "start", copy)
    assert "--reservation" not in script.read_text() and "# mine" in script.read_text()

    (tmp_path / "workshop.toml").unlink()
    assert "add --no-workshop" in said(capsys, "start", copy, status=1)
    said(capsys, "start", copy, "--no-workshop")
    assert len(list(copy.glob("notebooks/*.ipynb"))) == len(lesson.episodes())
    assert not list(copy.glob("more/*"))
    stored = json.loads((copy / ".tfhpc.json").read_text())
    assert not stored.get("workshop") and stored.get("class_folder") is None


def test_a_date_that_has_passed_is_refused_before_the_class_and_opens_after_it(tmp_path, capsys):
    path = write_workshop(tmp_path, more="dates = [2020-03-15]\nstudents = 9\ngpus = 3")
    plan = ["workshop", "plan", "--workshop", path]
    assert "2020-03-15, has passed" in said(capsys, *plan, status=1)
    assert "2026-12-31, has passed" in said(capsys, *plan, "--date=2026-12-31", status=1)
    assert "2027-01-01" in said(capsys, *plan, "--date=2027-01-01")
    workshop = workshop_file.load(path)
    options = morning.Options(group=None, hours=None, nodes=None, wait=1)
    first = next(morning._in_order(workshop, sites.load(), options, tmp_path))
    assert first.has_failed and "has passed" in str(first)

    path = write_workshop(tmp_path, '["01", "next day", "02"]', "dates = [2020-03-15, 2027-03-16]")
    assert "Check their years" in " ".join(schedule.cautions(workshop_file.load(path)))


def test_dollars_in_an_episode_do_not_become_a_formula_in_its_notebook(tmp_path):
    page = tmp_path / "episodes/50-costs.md"
    page.parent.mkdir()
    page.write_text(
        "# Costs\n\nA GPU costs $2 an hour, and a core \\$0.05. See `$HOME` and"
        " [prices](https://example.edu/$).\n\n```bash\necho $A $B\n```\n"
    )
    (cell,) = learner_notebook(page, sites.load()).cells
    assert "<span>&#36;</span>2 an hour, and a core <span>&#36;</span>0.05." in cell.source
    assert all(kept in cell.source for kept in ("`$HOME`", "edu/$)", "echo $A $B"))
