"""slurmfit's own suite, in tests/slurmfit/alone/, and what makes it a package that stands alone."""

import ast
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slurmfit
from distributed_support import private_network
from tfhpc.lesson import ROOT

PACKAGE = ROOT / "slurm/slurmfit"
OLDEST = ROOT / ".venv-oldest/bin/python"
QUICK = "equals_plain or come_back or two_fits or two_workers or refused or new_order"


def suite(python, folder, *options):
    command = [*private_network(), python, "-m", "pytest", "-q", f"--basetemp={folder}", *options]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    done = subprocess.run(
        command, cwd=ROOT / "tests/slurmfit/alone", env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-2000:]


@pytest.mark.tensorflow
def test_the_main_promises(tmp_path):
    suite(sys.executable, tmp_path, "-k", QUICK)


@pytest.mark.full
def test_all_the_rest(tmp_path):
    suite(sys.executable, tmp_path, "-k", f"not ({QUICK})")


@pytest.mark.full
def test_on_the_oldest_tensorflow_with_no_tfhpc(tmp_path):
    if not OLDEST.exists():
        pytest.skip("no .venv-oldest: run make oldest")
    suite(OLDEST, tmp_path)


def test_imports_only_what_a_cluster_s_module_has():
    nodes = [n for path in PACKAGE.rglob("*.py") for n in ast.walk(ast.parse(path.read_text()))]
    names = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    names += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    others = {name.partition(".")[0] for name in names} - sys.stdlib_module_names
    assert others == {"tensorflow", "keras", "numpy"}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.integers(1, 60), max_size=6), st.sampled_from([0.1, 0.2, 0.5]), st.integers(0, 9)
)
def test_the_split_takes_its_share_of_every_class(sizes, fraction, seed):
    sizes = [*sizes, 40]
    labels = np.repeat(np.arange(len(sizes)), sizes)
    kept, held = slurmfit.split(labels, fraction, seed)
    assert sorted([*kept, *held]) == list(range(len(labels)))
    assert set(labels[kept]) == set(labels)
    shares = np.bincount(labels[held], minlength=len(sizes))
    assert np.abs(shares - fraction * np.array(sizes)).max() <= 1
    assert held.tolist() == slurmfit.split(labels, fraction, seed)[1].tolist()
    assert held.tolist() != slurmfit.split(labels, fraction, seed + 1)[1].tolist()
