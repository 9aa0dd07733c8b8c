"""The generator, on a lesson of one small episode."""

import nbformat
import pytest

from tfhpc import lesson, sites
from tfhpc.book import kernel
from tfhpc.book.sync import sync
from tfhpc.errors import UserError
from tfhpc.lesson import source
from tfhpc.lesson.notebooks import learner_notebook
from tfhpc.paths import ROOT

EPISODE = """\
---
kernelspec: {name: python3, display_name: Python 3}
---

# Doubling

A {term}`Job` is in `{term}`, and see [words](../learners/glossary.md#more-words).

```{code-cell}
import sys
sys.path.insert(0, "../slurm")
from program import FACTOR
print(FACTOR)
```

::::{exercise} Double it
:label: ex-double
Do {ref}`ex-double`.

:::{dropdown} Hint
Multiply.
:::
::::

:::{solution-start} ex-double
:::

```{code-cell}
def double(x):
    # <answer>
    return x * FACTOR
    # <starter>
    # if x:
    #     return x
    # </answer>
```

Because.

:::{solution-end}
:::

```{code-cell}
:tags: [remove-cell]
assert FACTOR == 2
```

:::{literalinclude} ../slurm/settings.py
:start-at: FACTOR
:::

:::{admonition} Instructor notes
:class: instructor dropdown
Private.
:::
"""


@pytest.fixture
def root(tmp_path):
    files = {
        "_toc.yml": "root: a\nparts: [chapters: [file: episodes/01-a, file: learners/glossary]]",
        "episodes/01-a.md": EPISODE,
        "learners/glossary.md": "# Glossary\n\n:::{glossary}\njob\n  Work.\n:::\n\n## More words\n",
        "requirements/lock.txt": "numpy==2\n",
        "slurm/program.py": "from settings import FACTOR\n",
        "slurm/settings.py": "# not shown\nFACTOR = 2\n",
        "slurm/unused.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_learner_gets_the_starter_and_plain_markdown(root):
    cells = learner_notebook(root / "episodes/01-a.md", sites.load()).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert code[1:] == ["def double(x):\n    if x:\n        return x"]
    assert "A [Job](reference/glossary.ipynb#job) is in `{term}`" in prose
    assert "[words](reference/glossary.ipynb#More-words)" in prose
    assert "Do exercise “Double it”." in prose
    assert (
        "Solution</b></summary>\n\n```python\ndef double(x):\n    return x * FACTOR\n```" in prose
    )
    assert "```text\nFACTOR = 2\n```" in prose
    assert ":::" not in prose and "Private" not in prose


def test_a_page_with_no_notebook_is_named_and_its_namesake_is_linked(root):
    for folder in ("tools", "reference"):
        (root / folder).mkdir()
        (root / folder / "explain.md").write_text("# Explain\n\n## The `--json` Keys\n")
    links = "[tool](../tools/explain.md), [`keys`](../reference/explain.md#the---json-keys)"
    links += ", [code](../slurm/program.py)"
    edit(root / "episodes/01-a.md", "Because.", links)
    edit(root / "learners/glossary.md", "Work.", links)
    for page, to_reference, to_top in [
        ("episodes/01-a.md", "reference/", "../"),
        ("learners/glossary.md", "", "../../"),
    ]:
        text = "".join(cell.source for cell in learner_notebook(root / page, sites.load()).cells)
        assert "tool (on this workbook's web site)" in text
        assert f"[`keys`]({to_reference}explain.ipynb#The---json-Keys)" in text
        assert f"[code]({to_top}slurm/program.py)" in text


def test_a_page_quotes_a_figure_from_its_record(root, monkeypatch):
    monkeypatch.setattr(source, "ROOT", root)
    (root / "cost.json").write_text('{"runs": [{"seconds": 12.34}]}')
    page = root / "page.md"
    page.write_text('It took {{ record("cost.json").runs[0].seconds | round(1) }} s. {{ other }}')
    assert source.read_text(page, sites.load()) == "It took 12.3 s. {{ other }}"


def test_no_two_pages_share_a_notebook():
    paths = [lesson.notebook_path(page) for page in lesson.notebook_pages()]
    assert len(set(paths)) == len(paths)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (":::{dropdown} Hint", ":::{mermaid} Hint", "unknown directive {mermaid}"),
        ("Because.", "{cite}`x`", "unknown role {cite}"),
        ("Because.", "{term}`jbo`", "not in the glossary"),
        ("Because.", "[next](02-b.md)", "does not exist"),
        ("Because.", "{{ site.nonsense }}", "unknown site value"),
        ("Because.", "{{ block quiz }}", "unknown block 'quiz'"),
        ("Because.", '{{ record("recorded/none.json").x }}', "cannot work out"),
        ("Because.", '{{ record("recorded/results/bench.json").none }}', "cannot work out"),
        (":start-at: FACTOR", ":pyobject: gone", "does not define gone"),
        (":start-at: FACTOR", ":start-at: GONE", "has no 'GONE'"),
        (":::{solution-start} ex-double", ":::{solution-start} ex-other", "must follow"),
    ],
)
def test_bad_markup_is_an_error_with_file_and_line(root, old, new, cause):
    edit(root / "episodes/01-a.md", old, new)
    line = EPISODE[: EPISODE.index(old)].count("\n") + 1
    with pytest.raises(UserError, match=rf"01-a\.md:{line}: .*{cause}"):
        list(sync(root, [], check=True))


@pytest.mark.tensorflow
def test_executes_only_when_code_a_program_or_the_lock_changed(root, monkeypatch):
    assert "executing" in "".join(sync(root, []))
    monkeypatch.setattr(kernel, "execute", lambda *_: pytest.fail("executed"))
    assert list(sync(root, [], check=True)) == []

    edit(root / "episodes/01-a.md", "Because.", "Since.")
    (root / "slurm/unused.py").write_text("x = 1")
    assert len(list(sync(root, [], check=True))) == len(list(sync(root, []))) == 2
    solution = nbformat.read(root / "solutions/01-a.ipynb", as_version=4)
    assert solution.cells[1].outputs[0].text == "2\n"

    for name, old, new in [
        ("episodes/01-a.md", "print(FACTOR)", "print(-FACTOR)"),
        ("slurm/settings.py", "= 2", "= 3"),
        ("requirements/lock.txt", "2", "3"),
    ]:
        edit(root / name, old, new)
        assert any("must be executed" in line for line in sync(root, [], check=True)), name
        edit(root / name, new, old)


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("print('careful', file=sys.stderr)", "this cell warns"),
        ("print(sys.executable)", "prints a path"),
        ("print('Not yet: no.')", "rejects the solution"),
    ],
)
def test_bad_output_is_not_stored(root, code, cause):
    edit(root / "episodes/01-a.md", "print(FACTOR)", code)
    with pytest.raises(UserError, match=cause):
        list(sync(root, []))
    assert not (root / "solutions/01-a.ipynb").exists()


def test_committed_notebooks_are_up_to_date():
    assert list(sync(ROOT, [], check=True)) == []
