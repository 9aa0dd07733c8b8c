"""A committed record says what today's program does."""

import json

import pytest

from tfhpc import programs
from tfhpc.lesson import ROOT

RESULTS = {path.stem: json.loads(path.read_text()) for path in ROOT.glob("recorded/results/*")}
PAIRS = {key: pair for key, pair in RESULTS.pop("bench").items() if key != "format"}


@pytest.mark.parametrize("name", sorted(RESULTS))
def test_a_result(name):
    assert not programs.changed(RESULTS[name]["programs"]), "run scripts/record_results.py"
    assert RESULTS[name]["command"].split()[1] in RESULTS[name]["programs"]


@pytest.mark.parametrize("key", PAIRS)
def test_a_benchmark(key):
    assert not programs.changed(PAIRS[key]["programs"]), "see docs/benchmarks.md"
    assert any(name.startswith("slurm/") for name in PAIRS[key]["programs"])
    assert not PAIRS[key]["quick"]


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("recorded/*.txt")))
def test_a_transcript(name):
    recipe = ROOT / f"recorded/recipes/{name}.sh"
    present = programs.checksums(programs.behind_transcript(recipe.read_text()))
    assert json.loads(recipe.with_suffix(".checksums").read_text()) == present, "run tfhpc record"


def test_a_change_in_what_a_program_imports_is_seen(tmp_path):
    (tmp_path / "slurm/shared").mkdir(parents=True)
    (tmp_path / "slurm/main.py").write_text("from shared import part")
    (tmp_path / "slurm/other.py").touch()
    (part := tmp_path / "slurm/shared/part.py").write_text("RATE = 1")
    record = programs.checksums(programs.behind_result("slurm/main.py", tmp_path), tmp_path)
    (tmp_path / "slurm/other.py").write_text("unused = 1")
    assert programs.changed(record, tmp_path) == []
    part.write_text("RATE = 2")
    assert programs.changed(record, tmp_path) == ["slurm/shared/part.py"]
    part.unlink()
    assert programs.changed(record, tmp_path) == ["slurm/shared/part.py"]
