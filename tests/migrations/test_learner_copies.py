"""Copies that each release made, brought up to date by `tfhpc start`.

Each archive holds the record, slurm/ and some notebooks of a copy. 2b3a6da's has format 1, and
JupyterLab has opened and saved its notebook. 0131ffb's has format 2, from the options
`--workshop half-day --account one --reservation tf-class --no-sharing`.
"""

import functools
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from slurm_fixtures import finish, submit
from small_data import write_small_data
from tfhpc import files, sites
from tfhpc.cli import main
from tfhpc.lesson import workshop_file
from tfhpc.workbook import copy

FIRST, SECOND = "2b3a6da", "0131ffb"


@functools.cache
def released(commit):
    with tarfile.open(Path(__file__).with_name(commit) / "copy.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


@pytest.fixture
def top(tmp_path, commit):
    folder = tmp_path / "my workbook"
    for name, content in released(commit).items():
        files.write(folder / name, content)
    return folder


@pytest.fixture
def start(top, capsys):
    def run(*options):
        assert main(["start", str(top), *options]) == 0
        return capsys.readouterr().out

    return run


def edit(path):
    path.write_text(path.read_text() + "# mine\n")


@pytest.mark.parametrize("commit", [FIRST, SECOND])
def test_an_untouched_copy_becomes_a_new_one_and_keeps_its_choices(top, start, commit):
    assert "changed" not in start()

    if commit == FIRST:
        wanted = copy.material(sites.load(account="one"))
    else:
        wanted = copy.material(
            sites.load("generic", "one", "tf-class"), workshop_file.load("half-day")
        )
        assert copy.read_record(top).shares is False
    present = {path for path in top.glob("[!.]*/**/*") if path.is_file()}
    assert {path.relative_to(top).as_posix(): path.read_bytes() for path in present} == wanted


@pytest.mark.parametrize("change", [{"source": "mine"}, {"execution_count": 1}])
@pytest.mark.parametrize(
    ("commit", "name"),
    [(FIRST, "notebooks/11-sweeps.ipynb"), (SECOND, "more/16-when-it-does-not-fit.ipynb")],
)
def test_a_notebook_that_was_typed_in_or_run_is_kept(top, start, name, change):
    notebook = json.loads((top / name).read_text())
    next(cell for cell in notebook["cells"] if cell["cell_type"] == "code").update(change)
    (top / name).write_text(json.dumps(notebook))
    start()
    assert json.loads((top / name).read_text()) == notebook


@pytest.mark.parametrize("commit", [FIRST])
def test_old_modules_stay_only_while_something_needs_them(top, start):
    edit(top / "slurm/classifier.py")
    edit(top / "slurm/multi_node.sbatch")
    edit(top / "slurm/records.py")
    (top / "mine.py").write_text("import sys\nsys.path.append('slurm')\nimport os, sweep_table\n")

    said = start()

    assert "classifier.py: you changed it" in said
    assert "workers.py: your slurm/multi_node.sbatch needs it" in said
    assert "sweep_table.py: your mine.py needs it" in said
    assert "slurm/job.py: your slurm/records.py needs it" in said
    assert (top / "slurm/job.py").exists() and not (top / "slurm/timeline.py").exists()
    (top / "mine.py").unlink()
    start()
    assert not (top / "slurm/sweep_table.py").exists()


@pytest.mark.parametrize("commit", [SECOND])
def test_the_old_reservation_is_known_and_dropped(top, start):
    edit(top / "slurm/train.sbatch")
    start("--no-reservation")
    script = (top / "slurm/train.sbatch").read_text()
    assert "--reservation" not in script and script.endswith("# mine\n")


@pytest.mark.parametrize("commit", [FIRST, SECOND])
@pytest.mark.parametrize(("made_after_the_record", "is_ours"), [(-1, True), (60, False)])
def test_the_link_to_the_environment(top, start, tmp_path, made_after_the_record, is_ours):
    files.write(tmp_path / "other/bin/tfhpc", b"")
    (top / ".venv").symlink_to(tmp_path / "other")
    made = (top / copy.RECORD).stat().st_mtime + made_after_the_record
    os.utime(top / ".venv", (made, made), follow_symlinks=False)
    start()
    assert (top / ".venv").resolve() == Path(
        sys.prefix if is_ours else tmp_path / "other"
    ).resolve()


# One process starts TensorFlow once, and gives each program the imports that Python would.
ASK_EACH_FOR_HELP = """
import os, runpy, sys
for program in sys.argv[1:]:
    sys.path[0] = os.path.dirname(os.path.realpath(program))
    for name, module in list(sys.modules.items()):
        if os.path.realpath(vars(module).get("__file__") or "/").startswith(os.getcwd()):
            del sys.modules[name]
    sys.argv = [program, "--help"]
    try:
        runpy.run_path(program, run_name="__main__")
    except SystemExit as end:
        assert not end.code, (program, end.code)
"""


@pytest.mark.tensorflow
@pytest.mark.parametrize("commit", [FIRST, SECOND])
def test_edited_programs_still_start_and_train(top, start, cluster, commit):
    old = released(commit)
    programs = [name for name in old if name.count("/") == 1 and b"job.run(main)" in old[name]]
    for name in programs:
        edit(top / name)

    said = start("--no-reservation", "--account", "")
    start()

    outdated = re.findall(r"Your (\S+) cannot run now", said)
    assert outdated == (["slurm/image_folders.py", "slurm/predict.py"] if commit == SECOND else [])
    assert len(programs) > 10
    assert all((top / name).read_bytes() == old[name] + b"# mine\n" for name in programs)
    small = write_small_data(top / "small.npz")
    job_id = submit(cluster, top, "slurm/train.sbatch", "--data", small, "--epochs", "1")
    others = [name for name in programs if name not in outdated]
    subprocess.run([sys.executable, "-c", ASK_EACH_FOR_HELP, *others], cwd=top, check=True)
    job = finish(cluster, top, job_id)
    assert job.returncode == 0 and list(top.glob("runs/*/model.keras")), job.log


@pytest.mark.full
@pytest.mark.tensorflow
@pytest.mark.parametrize("commit", [FIRST, SECOND])
def test_an_edited_program_that_resumes_runs_under_the_new_script(top, start, cluster):
    edit(top / "slurm/resumable.py")
    start("--no-reservation", "--account", "")
    options = ["--data", write_small_data(top / "small.npz"), "--epochs", "1", "--out", "runs/a"]
    job = finish(cluster, top, submit(cluster, top, "slurm/resumable.sbatch", *options))
    assert job.returncode == 0 and (top / "runs/a/result.json").exists(), job.log
