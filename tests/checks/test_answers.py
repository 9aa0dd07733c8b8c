"""Each check accepts right answers, and turns down the starter and the usual wrong ones."""

import re

import pytest
import tomllib
from nbformat.v4 import new_code_cell

from tfhpc import lesson, sites
from tfhpc.book import kernel
from tfhpc.checks import questions
from tfhpc.lesson import source
from tfhpc.lesson.exercises import exercises
from tfhpc.lesson.notebooks import assemble
from tfhpc.paths import ROOT


def attempts(page):
    """Yield (description, code, pattern that the check's verdict must match)."""
    answers = tomllib.loads((ROOT / "tests/answers" / f"{page.stem}.toml").read_text())
    checked = {e.label.removeprefix("ex-"): e for e in exercises(page) if e.starter}
    # The research project's answers are files, which tests/project/ tries.
    checked = {name: e for name, e in checked.items() if not name.startswith("project-")}
    assert checked.keys() - questions.load().keys() <= answers.keys() <= checked.keys()
    # Starters come first, so that no solution has defined a name for them.
    for name, exercise in checked.items():
        yield f"{name}: starter", exercise.starter, r"^(Still to do|Not yet): (?!trying.*NameError)"
    for name, exercise in checked.items():
        call = "\n" + exercise.solution[exercise.solution.rindex("\ncheck(") :]
        rows = answers.get(name, {})
        assert name in questions.load() or (rows.get("right") and rows.get("wrong")), name
        for number, wrong in enumerate(rows.get("wrong", []), 1):
            verdict = f"^Not yet: .*{re.escape(wrong['says'])}"
            yield f"{name}: wrong answer {number}", wrong["code"] + call, verdict
        for number, right in enumerate(rows.get("right", []), 1):
            yield f"{name}: right answer {number}", right["code"] + call, r"^Correct\.$"
        yield f"{name}: solution", exercise.solution, r"^Correct\.$"


@pytest.mark.tensorflow
@pytest.mark.parametrize("page", lesson.pages("episodes"), ids=lambda page: page.stem)
def test_checks_tell_right_from_wrong(page):
    cells = source.read_cells(page, sites.load())
    setup = [new_code_cell(cell.source) for cell in cells if "setup" in source.tags(cell)]
    tried = list(attempts(page))
    notebook = assemble(setup + [new_code_cell(code) for _, code, _ in tried])

    kernel.execute(notebook, ROOT / "notebooks")

    misjudged = []
    for (description, _, verdict), cell in zip(tried, notebook.cells[len(setup) :], strict=True):
        printed = "".join(out.text for out in cell.outputs if out.get("name") == "stdout")
        if not re.search(verdict, printed, re.MULTILINE | re.DOTALL):
            misjudged.append(f"{description} got {printed!r}")
    assert not misjudged, "\n".join(misjudged)
