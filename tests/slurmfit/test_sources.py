"""Versions of a program, and running the copy that a run keeps."""

import os
import subprocess
import sys

import pytest

from slurmfit import bytecode, sources
from tfhpc.paths import ROOT

FILES = {
    "train.py": '''"""Train."""
import pathlib, sys
import slurmfit
from lab import nets
EPOCHS = 10
data = pathlib.Path(__file__).with_name("data.txt").read_text()
print(nets.width(), data, sys.argv, slurmfit.sources.running().version)
''',
    "lab/__init__.py": "",
    "lab/nets.py": "def width():\n    from .sizes import WIDTH\n    return WIDTH\n",
    "lab/sizes.py": "WIDTH = 16\n",
    "plot.py": "print('not imported')\n",
    "data.txt": "rain",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)


def python(*arguments):
    env = os.environ | {"PYTHONPATH": str(ROOT / "slurm")}
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("name", "old", "new", "edited"),
    [
        ("train.py", '"""Train."""', '"""Train well."""\n\n# Why.', []),
        ("train.py", '("data.txt")', "(\n    'data.txt',\n)", []),
        ("lab/nets.py", "def width():", 'def width():\r\n    """How wide."""', []),
        ("plot.py", "not", "never", []),
        ("train.py", "10", "20", ["train.py"]),
        ("lab/sizes.py", "16", "32", ["lab/sizes.py"]),
        ("lab/nets.py", "return", "return (", ["lab/nets.py", "lab/sizes.py"]),
    ],
)
def test_a_version_follows_what_the_code_does(tmp_path, name, old, new, edited):
    before = sources.read("train.py")
    (tmp_path / name).write_text(FILES[name].replace(old, new))
    now = sources.read("train.py")
    assert now.edited_since(before) == edited
    assert (now.version != before.version) == bool(edited)
    assert now.differs_only_in(before, 10, 20) == (not edited or new == "20")


def test_the_copy_runs_as_the_original_did_whatever_has_become_of_that(tmp_path):
    first = python("train.py", "--fast")
    copy = sources.keep(sources.read("train.py"), tmp_path / "run")
    assert sources.keep(sources.read("train.py"), tmp_path / "run") == copy
    (tmp_path / "train.py").write_text("def half_written(")
    (tmp_path / "lab/sizes.py").unlink()
    assert python(*sources.replay_arguments(copy, "train.py"), "--fast") == first
    assert first.startswith("16 rain ['train.py', '--fast']")
    assert sources.keep(sources.read("train.py"), tmp_path / "run").name == "code-2"


def test_a_program_that_was_edited_as_it_started_has_no_copy(tmp_path):
    edit = "open(__file__, 'a').write('\\nwidth = 2')"
    report = "import slurmfit; print(slurmfit.sources.running())"
    (tmp_path / "train.py").write_text(f"{edit}\n{report}")
    assert python("train.py") == "None\n"


def test_packages_count_as_installed_wherever_a_cluster_puts_them(tmp_path, monkeypatch):
    (tmp_path / "apps/keras-3.10.0.dist-info").mkdir(parents=True)
    monkeypatch.setattr(sys, "path", [str(tmp_path), str(tmp_path / "apps"), str(tmp_path / "lab")])
    assert bytecode.is_library(str(tmp_path / "apps/keras/layers.py"))
    assert not bytecode.is_library(str(tmp_path / "lab/nets.py"))
