"""An update leaves a learner's own programs with every module that they need."""

import json
import subprocess
import sys

import pytest

from tfhpc import files
from tfhpc.workbook import copy, fresh
from tfhpc.workbook.update import update

OLD = {
    "slurm/train.py": b"from training import job\nprint(job.old())\n",
    "slurm/training/__init__.py": b"",
    "slurm/training/job.py": b"from .words import WORD\ndef old(): return WORD\n",
    "slurm/training/words.py": b"WORD = 'old'\n",
    "slurm/slurmfit/__init__.py": b"from .run import VERSION\n",
    "slurm/slurmfit/run.py": b"VERSION = 1\n",
    "slurm/helper.py": b"import inner\n",
    "slurm/inner.py": b"",
}
NEW = {
    "slurm/train.py": b"from training import job\nprint(job.new())\n",
    "slurm/training/__init__.py": b"",
    "slurm/training/job.py": b"def new(): return 'new'\n",
    "slurm/slurmfit/__init__.py": b"from .run import VERSION\n",
    "slurm/slurmfit/run.py": b"VERSION = 2\n",
}


@pytest.fixture
def top(tmp_path):
    update(tmp_path, OLD, copy.Record())
    return tmp_path


def refresh(top, lesson=NEW):
    return update(top, lesson, copy.read_record(top))


def output(top, program):
    command = [sys.executable, "-B", f"slurm/{program}"]
    return subprocess.check_output(command, cwd=top, text=True).strip()


def notebook(code):
    return json.dumps({"cells": [{"source": code.splitlines(keepends=True)}]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("slurm/mine.py", "import helper"),
        ("slurm/mine.py", "import os, helper as h  # a comment"),
        ("slurm/mine.py", "\ufeffimport os, \\\r\n    helper\r\n"),
        ("slurm/mine.py", "def half_written(:\n    from helper import (\n a,\n b)"),
        ("slurm/mine.py", "import os; import helper"),
        ("slurm/mine.py", "importlib.import_module('helper')"),
        ("slurm/lab/deep/mine.py", "from ...helper import *"),
        ("project/mine.py", "from slurm import helper"),
        ("mine.sh", "cd slurm && python -m helper"),
        ("mine.sbatch", "python -c 'import helper'"),
        ("slurm/mine.sbatch", "srun python slurm/helper.py"),
        ("notebooks/mine.ipynb", notebook("%cd ../slurm\n!ls\nimport helper")),
        ("Untitled.ipynb", notebook("%run slurm/helper.py")),
    ],
)
def test_a_needed_module_stays_with_what_it_imports(top, name, text):
    files.write(top / name, text.encode())
    assert refresh(top).retired.keys() == {"slurm/helper.py", "slurm/inner.py"}
    assert (top / "slurm/helper.py").exists() and (top / "slurm/inner.py").exists()
    assert not (top / "slurm/training/words.py").exists()


def test_a_word_that_is_no_import_keeps_nothing(top):
    (top / "slurm/mine.py").write_text("# import helper\nhelper = 1\nfrom os import helper\n")
    assert not refresh(top).retired and not (top / "slurm/helper.py").exists()


def test_their_program_keeps_the_old_modules_while_the_lessons_get_the_new(top):
    text = "import settings\nfrom training import job\nprint(job.old(), settings.RATE)\n"
    (top / "slurm/mine.py").write_text(text)
    (top / "slurm/settings.py").write_text("RATE = 1")

    assert refresh(top).moved == ["slurm/mine.py"]

    assert (output(top, "mine.py"), output(top, "train.py")) == ("old 1", "new")
    assert (top / "slurm/mine.py").read_text() == text
    (top / "slurm/mine.py").write_text(text + "print('edited')")
    (top / "slurm/settings.py").write_text("RATE = 2")
    assert not refresh(top, NEW | {"slurm/training/job.py": b"# newer"}).moved
    assert output(top, "mine.py") == "old 2\nedited"
    moved = top.rename(top.with_name(f"{top.name} moved"))
    assert output(moved, "mine.py") == "old 2\nedited"


def test_an_edited_module_goes_with_the_program_and_fresh_spares_both(top):
    (top / "slurm/train.py").write_bytes(OLD["slurm/train.py"] + b"# mine")
    (top / "slurm/training/words.py").write_text("WORD = 'mine'")
    refresh(top)
    assert output(top, "train.py") == "mine"

    fresh.set_aside(top / "slurm/train.py")
    refresh(top)

    assert (output(top, "train-old1.py"), output(top, "train.py")) == ("mine", "new")


def test_a_program_that_uses_only_what_slurmfit_offers_gets_its_corrections(top):
    (top / "slurm/mine.py").write_text("import slurmfit\nprint(slurmfit.VERSION)")
    (top / "slurm/deep.py").write_text("import slurmfit\nprint(slurmfit.run.VERSION)")
    assert refresh(top).moved == ["slurm/deep.py"]
    assert (output(top, "mine.py"), output(top, "deep.py")) == ("2", "1")


def test_nothing_moves_when_the_modules_are_the_same(top):
    (top / "slurm/train.py").write_bytes(OLD["slurm/train.py"] + b"# mine")
    assert not refresh(top, OLD | {"slurm/helper.py": b"# newer"}).moved
    assert not list(top.glob("slurm/kept-*"))
