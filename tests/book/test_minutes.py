"""The minutes of an episode's core, and the timetables that follow from them."""

import nbformat
import pytest

from tfhpc import lesson, sites
from tfhpc.book import minutes, outputs, site
from tfhpc.book.minutes import Load
from tfhpc.errors import UserError
from tfhpc.lesson import workshop_file
from tfhpc.lesson.schedule import timetable
from tfhpc.paths import ROOT

EPISODE = f"""\
---
kernelspec: {{name: python3, display_name: Python 3}}
lesson: {{teaching: 5, exercises: 1}}
---

# Title

{"word " * 57} [a link](01-a.md)

```{{code-cell}}
one = 1

two = 2
```

```{{code-cell}}
:tags: [hide-input]
import math
```

```{{code-cell}}
:tags: [remove-cell]
assert math
```

:::{{literalinclude}} ../job.sh
:start-at: second
:::

:::{{playground}} rounding
Not read, where the sliders are.
:::

:::{{exercise}} Add
:label: ex-add
Add them.
:::

:::{{solution-start}} ex-add
:::

```{{code-cell}}
# <answer>
three = one + two
# <starter>
# three = ...
# </answer>
```

:::{{solution-end}}
:::

:::{{admonition}} Instructor notes
:class: instructor dropdown
Not for learners.
:::

## Going further

{"more " * 500}

```{{code-cell}}
further = 1
```
"""


@pytest.fixture
def page(tmp_path):
    for folder in ("episodes", "solutions"):
        (tmp_path / folder).mkdir()
    (tmp_path / "job.sh").write_text("first\nsecond\nthird\n")
    solution = nbformat.v4.new_notebook(metadata={"tfhpc": {"seconds": [10, 20, 400, 3, 500]}})
    nbformat.write(solution, tmp_path / "solutions/01-a.ipynb")
    (tmp_path / "episodes/01-a.md").write_text(EPISODE)
    return tmp_path / "episodes/01-a.md"


def test_only_what_is_taught_live_counts(page):
    load = minutes.core_load(page)
    assert load["teaching"] == Load(words=60, lines=4, seconds=10 + 20 + 120)
    assert load["teaching"].minutes == 1 + 1 + 2.5
    assert load["exercises"] == Load(words=4, lines=1, seconds=3)


def test_too_few_minutes_are_refused_with_the_right_number(page):
    minutes.refuse_too_few(lesson.read_episode(page))
    page.write_text(EPISODE.replace("teaching: 5", "teaching: 4"))
    with pytest.raises(UserError, match="states 4 minutes of teaching, and its core needs 5"):
        minutes.refuse_too_few(lesson.read_episode(page))


@pytest.mark.parametrize("episode", lesson.episodes(), ids=lambda episode: episode.name)
def test_episode_states_enough_and_has_a_run_time_for_every_cell(episode):
    minutes.refuse_too_few(episode)
    solution = ROOT / "solutions" / f"{episode.name}.ipynb"
    cells = outputs.code_cells(nbformat.read(solution, as_version=4))
    assert len(outputs.seconds(solution)) == len(cells)


@pytest.mark.parametrize(("track", "hours"), [("half-day", 3.5), ("one-day", 7), ("two-day", 7)])
def test_a_day_with_its_breaks_fits(track, hours):
    for day in timetable(workshop_file.load(track)):
        assert day[-1].end - day[0].start <= hours * 60


def test_the_build_fails_on_too_few_minutes(monkeypatch, tmp_path):
    monkeypatch.setattr(minutes, "WORDS_A_MINUTE", 6)
    with pytest.raises(UserError, match=r"01-setup.md states \d+ minutes of teaching"):
        site.build(sites.load(), tmp_path)
