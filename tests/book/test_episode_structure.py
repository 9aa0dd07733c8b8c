"""The structure that docs/writing-an-episode.md asks for."""

import re
from types import SimpleNamespace

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager

from tfhpc import lesson, optional, sites
from tfhpc.book import minutes, outputs
from tfhpc.lesson import source
from tfhpc.lesson.exercises import exercises, has_answer
from tfhpc.lesson.markup import directives
from tfhpc.paths import ROOT


@pytest.fixture(scope="module", params=lesson.pages("episodes"), ids=lambda page: page.stem)
def episode(request):
    page = request.param
    cells = source.read_cells(page, sites.load())
    text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    solution = nbformat.read(ROOT / "solutions" / f"{page.stem}.ipynb", as_version=4)
    return SimpleNamespace(
        page=page,
        text=text,
        directives=list(directives(text)),
        code=[cell for cell in cells if cell.cell_type == "code"],
        executed=outputs.code_cells(solution),
        exercises=exercises(page),
    )


def boxes(episode, kind):
    return [d for d in episode.directives if kind in d.options.get("class", "").split()]


def global_names(code):
    return optional.cell_names(TransformerManager().transform_cell(code))


def test_has_the_carpentries_boxes(episode):
    for kind in ("questions", "objectives", "keypoints"):
        assert len(boxes(episode, kind)) == 1, kind
    notes = boxes(episode, "instructor")
    assert notes and all("dropdown" in note.options["class"] for note in notes)


def test_each_objective_is_assessed(episode):
    objectives = re.split(r"(?m)^[-*] ", boxes(episode, "objectives")[0].body)[1:]
    assert 2 <= len(objectives) <= 4
    assert all(re.search(r"\{ref\}`[^`]*ex-", objective) for objective in objectives)


def test_no_cell_hides_its_value_by_a_semicolon_which_nbval_ignores(episode):
    assert not [cell.source for cell in episode.code if cell.source.rstrip().endswith(";")]


def test_fits_its_time(episode):
    facts = lesson.read_episode(episode.page)
    assert facts.teaching + facts.exercises <= 60


def test_the_core_folds_only_imports_and_plotting(episode):
    for cell in minutes.core_cells(episode.page):
        if cell.cell_type == "code" and "hide-input" in source.tags(cell):
            assert minutes.may_be_folded(cell.source), cell.source


def test_exercises_have_solutions_and_checks(episode):
    assert len(episode.exercises) >= 3
    solved = [d.argument for d in episode.directives if d.name == "solution-start"]
    assert solved == [exercise.label for exercise in episode.exercises]
    for exercise in episode.exercises:
        assert exercise.title and exercise.label.startswith("ex-")
        if exercise.starter:
            assert exercise.starter != exercise.solution
            assert re.search(rf'\ncheck\(\s*"{exercise.label[3:]}"', exercise.starter)


def test_no_cell_depends_on_an_exercise(episode):
    from_exercises = set()
    for cell in episode.code:
        defined, used = global_names(cell.source)
        assert not used & from_exercises, cell.source
        if has_answer(cell.source):
            from_exercises |= defined
        else:
            from_exercises -= defined


def test_figures_have_alt_text(episode):
    alts = [d.options.get("alt", "") for d in episode.directives if d.name == "figure"]
    for cell, executed in zip(episode.code, episode.executed, strict=True):
        if any("image/png" in output.get("data", {}) for output in executed.outputs):
            alts.append(cell.metadata.get("mystnb", {}).get("image", {}).get("alt", ""))
    assert len(alts) >= 2
    assert all(len(alt.split()) >= 8 for alt in alts), alts


def test_cells_are_short_and_use_known_tags(episode):
    for cell in episode.code:
        tags = set(source.tags(cell))
        known = {"setup", "numbers-vary", "output-varies", "remove-cell"}
        assert tags <= known | {"hide-input", "hide-output"}
        if not tags & {"remove-cell", "hide-input"}:
            lines = [line for line in cell.source.splitlines() if line and not has_answer(line)]
            assert len(lines) <= 40, cell.source


def test_masked_results_are_bounded_by_assertions(episode):
    if any("numbers-vary" in source.tags(cell) for cell in episode.code):
        hidden = [cell for cell in episode.code if "remove-cell" in source.tags(cell)]
        assert any("assert" in cell.source for cell in hidden)


def test_no_word_makes_a_stuck_learner_feel_slow(episode):
    assert not re.findall(r"(?i)\b(?:simply|just|obviously|trivially)\b", episode.text)
