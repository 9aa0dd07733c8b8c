"""A committed record says what today's program does."""

import json

import pytest

from tfhpc import behaviour, programs
from tfhpc.paths import ROOT

RESULTS = {path.stem: json.loads(path.read_text()) for path in ROOT.glob("recorded/results/*")}
del RESULTS["bench"]  # a stale benchmark marks its own row instead


@pytest.mark.parametrize("name", sorted(RESULTS))
def test_a_result(name):
    assert not programs.changed(RESULTS[name]["programs"]), "run scripts/record_results.py"
    assert RESULTS[name]["command"].split()[1] in RESULTS[name]["programs"]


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


PROGRAM = 'def double(x):\n    return f"{2 * x:>4}"\n'
SCRIPT = "#!/bin/bash\n#SBATCH --time=5\necho '# a' $#\ncat <<END\n# b\nEND\n"


@pytest.mark.parametrize(
    ("name", "before", "after", "same"),
    [
        ("a.py", PROGRAM, f'"""About it."""\n\n# A comment.\n{PROGRAM}', True),
        ("a.py", PROGRAM, PROGRAM.replace(":\n", ':\n    """Twice."""\n'), True),
        ("a.py", PROGRAM, PROGRAM.replace("(x)", "(\n    x: int,\n) -> str"), True),
        ("a.py", PROGRAM, PROGRAM.replace('"', "'"), True),
        ("a.py", PROGRAM, PROGRAM.replace("2", "2.0"), False),
        ("a.py", PROGRAM, PROGRAM.replace(">4", ">5"), False),
        ("a.py", "x = 1", "x = True", False),
        ("a.py", "x = '# a'", "x = '# b'", False),
        ("a.py", "if a:\n  b()\n  c()", "if a:\n  b()\nc()", False),
        ("a.py", "x[1:]", "x[:1]", False),
        ("a.sbatch", SCRIPT, SCRIPT.replace("echo", "\n# Why.\n  echo"), True),
        ("a.sbatch", SCRIPT, SCRIPT.replace("$#", "$#  # how many"), True),
        ("a.sbatch", SCRIPT, SCRIPT.replace("=5", "=6"), False),
        ("a.sbatch", SCRIPT, SCRIPT.replace("# a", "# c"), False),
        ("a.sbatch", SCRIPT, SCRIPT.replace("# b", "# c"), False),
        ("a.txt", "# a", "# b", False),
    ],
)
def test_only_what_the_code_does_counts(tmp_path, name, before, after, same):
    path = tmp_path / name
    path.write_text(before)
    recorded = behaviour.checksum(path)
    path.write_text(after)
    assert (behaviour.checksum(path) == recorded) == same


def test_a_file_that_only_a_comment_names_is_not_used(tmp_path):
    (tmp_path / "slurm").mkdir()
    (tmp_path / "slurm/job.sbatch").write_text("# Like other.py.\npython main.py\n")
    (tmp_path / "slurm/main.py").write_text('"""It differs\nfrom other programs."""')
    (tmp_path / "slurm/other.py").touch()
    used = programs.used_by("sbatch job.sbatch", tmp_path)
    assert {path.name for path in used} == {"job.sbatch", "main.py"}


@pytest.mark.parametrize(
    ("code", "steps"),
    [
        ('out / "result.json"', set()),
        ('Path("../recorded/project/11") / "result.json"', {"11"}),
        ('project.add_recorded_jobs("03"); read("result.json")', {"03"}),
    ],
)
def test_a_recorded_job_is_used_only_by_code_that_names_its_step(tmp_path, code, steps):
    for step in ("03", "11"):
        (tmp_path / "recorded/project" / step).mkdir(parents=True)
        (tmp_path / "recorded/project" / step / "result.json").touch()
    assert {path.parent.name for path in programs.used_by(code, tmp_path)} == steps
