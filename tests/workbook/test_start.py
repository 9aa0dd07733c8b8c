"""`tfhpc start`: a learner's copy, its updates and its kernel."""

import functools
import json
import re
import shutil
import subprocess
import sys
import tarfile

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from slurm_fixtures import finish
from tfhpc import files, lesson, sites
from tfhpc.cli import main
from tfhpc.workbook import copy, kernel

material = functools.cache(copy.material)


@pytest.fixture
def top(tmp_path):
    return tmp_path / "my workbook"


@pytest.fixture
def start(top, monkeypatch, capsys):
    def run(*options, release=None):
        monkeypatch.setattr(copy, "material", lambda *given: material(*given) | (release or {}))
        assert main(["start", str(top), *options]) == 0
        return capsys.readouterr().out

    return run


def test_copy_has_every_notebook_with_its_kernel_and_the_sites_scripts(top, start):
    start("--site", "sagehen")
    for episode in lesson.episodes():
        notebook = nbformat.read(top / "notebooks" / f"{episode.name}.ipynb", as_version=4)
        assert notebook.metadata.kernelspec.name == "tfhpc"
    generic = (lesson.ROOT / "slurm/train.sbatch").read_text()
    script = (top / "slurm/train.sbatch").read_text()
    assert script == sites.fill(generic, sites.load("sagehen")) != generic
    first_job = nbformat.read(top / "notebooks/03-first-job.ipynb", as_version=4)
    resources = re.search(r"(?s)# --- resources.*end of resources", script)[0]
    assert any(resources in cell.source for cell in first_job.cells)
    assert (top / ".venv/bin/python").exists()


def test_update_brings_new_material_and_keeps_edits(top, start):
    start()
    mine = top / "notebooks/02-keras.ipynb"
    mine.write_text("my answers")
    (top / "slurm/job.py").write_text("my program")
    release = dict.fromkeys(["notebooks/02-keras.ipynb", "slurm/train.py", "slurm/new.py"], b"new")

    said = start(release=release)

    assert mine.read_text() == "my answers" and "02-keras.ipynb" in said
    assert (top / "slurm/job.py").read_text() == "my program" and "job.py" not in said
    assert (top / "slurm/train.py").read_text() == (top / "slurm/new.py").read_text() == "new"


def test_a_notebook_that_was_only_opened_and_unfolded_is_updated(top, start):
    start()
    opened = {}
    for path in top.glob("notebooks/*.ipynb"):
        notebook = json.loads(path.read_text())
        notebook["metadata"]["language_info"]["version"] = "3.12.1"
        for cell in notebook["cells"]:
            cell["metadata"] = {"editable": True, "tags": []}
        path.write_text(json.dumps(notebook))
        opened[f"notebooks/{path.name}"] = b"newer"

    assert "You changed" not in start(release=opened)
    assert {(top / name).read_bytes() for name in opened} == {b"newer"}


def test_files_that_were_there_first_are_kept(top, start):
    (top / "slurm").mkdir(parents=True)
    (top / "slurm/train.py").write_text("mine")
    start()
    start()
    assert (top / "slurm/train.py").read_text() == "mine"


def test_fresh_copy_keeps_every_old_one(top, start):
    start()
    notebook = top / "notebooks/02-keras.ipynb"
    original = notebook.read_text()
    for number, typed in enumerate(["2", "notebooks/02-Keras.ipynb"], 1):
        notebook.write_text(f"attempt {number}")
        start("--fresh", typed)
        assert notebook.read_text() == original
    old = sorted(top.glob("notebooks/02-*-old*"))
    assert [path.read_text() for path in old] == ["attempt 1", "attempt 2"]


def test_no_reservation_frees_edited_scripts_too_and_is_remembered(top, start):
    start("--account", "lab", "--reservation", "class")
    edited = top / "slurm/train.sbatch"
    assert "--reservation=class" in edited.read_text()
    edited.write_text(edited.read_text() + "echo mine\n")

    start("--no-reservation")
    start()

    assert edited.read_text().endswith("echo mine\n")
    for script in top.glob("slurm/*.sbatch"):
        assert "#SBATCH --reservation" not in script.read_text()
        assert "--account=lab" in script.read_text()


@pytest.mark.parametrize(
    ("record", "options", "cause"),
    [
        (json.dumps({"format": 3}), [], "newer tfhpc"),
        ("", [], "damaged"),
        (json.dumps({"format": 1}), ["--fresh", "train"], "train.py, train.sbatch"),
    ],
)
def test_refusals_change_nothing(top, capsys, record, options, cause):
    top.mkdir()
    (top / copy.RECORD).write_text(record)
    assert main(["start", str(top), *options]) == 1
    assert cause in capsys.readouterr().err
    assert {path.name for path in top.iterdir()} <= {copy.RECORD, ".tfhpc.lock"}
    assert (top / copy.RECORD).read_text() == record


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("5", "notebooks/05-tf-data.ipynb"),
        ("01-setup", "notebooks/01-setup.ipynb"),
        ("glossary", "notebooks/reference/glossary.ipynb"),
        ("reference/setup.ipynb", "notebooks/reference/setup.ipynb"),
        ("readme", "slurm/README.md"),
        ("tfhpc.def", "containers/tfhpc.def"),
        ("~/workbook/containers/bin/python", "containers/bin/python"),
        ("../slurm/train.sbatch", "slurm/train.sbatch"),
        ("training/job.py", "slurm/training/job.py"),
    ],
)
def test_fresh_takes_a_file_as_people_name_it(typed, meant):
    assert copy.find(typed, material(sites.load())) == meant


def test_fresh_can_name_every_file():
    offered = material(sites.load())
    assert [copy.find(name, offered) for name in offered] == list(offered)


def test_starting_inside_a_copy_updates_that_copy(top, start, monkeypatch):
    start()
    (top / "slurm/train.py").unlink()
    monkeypatch.chdir(top / "notebooks/reference")
    assert main(["start", "."]) == 0
    assert list(top.rglob(copy.RECORD)) == [top / copy.RECORD] and (top / "slurm/train.py").exists()


@pytest.mark.parametrize("existing", [False, True])
def test_an_interrupted_update_leaves_no_trace(top, start, monkeypatch, existing):
    def write(path, content):
        if path.name == "resumable.sbatch":
            raise KeyboardInterrupt
        files.write(path, content)

    if existing:
        start()
    with monkeypatch.context() as patch:
        patch.setattr(copy, "write", write)
        assert main(["start", str(top), "--site", "della", "--account", "one"]) == 130

    assert "You changed" not in start("--account", "two")
    wanted = material(sites.load("della", "two"))
    assert {name: (top / name).read_bytes() for name in wanted} == wanted


@pytest.mark.full
@pytest.mark.tensorflow
def test_two_at_once_take_turns(top):
    command = [sys.executable, "-m", "tfhpc", "start", top, "--account"]
    both = [subprocess.Popen([*command, name], stdout=subprocess.PIPE) for name in ("one", "two")]
    assert not any(b"You changed" in run.communicate()[0] or run.returncode for run in both)
    account = f"--account={copy.read_record(top).account}"
    assert all(account in script.read_text() for script in top.glob("slurm/*.sbatch"))


def test_a_failed_write_names_its_file_and_keeps_the_old_one(top, start, monkeypatch, capsys):
    def full(file):
        if "train.sbatch" in file.name:
            raise OSError(122, "Disk quota exceeded")

    start()
    before = (top / "slurm/train.sbatch").read_text()
    monkeypatch.setattr(files.os, "fsync", full)
    assert main(["start", str(top), "--account", "lab"]) == 1
    assert f"Cannot write {top}/slurm/train.sbatch: Disk quota" in capsys.readouterr().err
    assert (top / "slurm/train.sbatch").read_text() == before and not [*top.rglob("*.partial")]


@pytest.fixture
def released(top):
    """Part of a copy that the first release made. JupyterLab has opened and saved its notebook."""
    with tarfile.open(lesson.ROOT / "tests/migrations/2b3a6da/copy.tar.xz") as archive:
        for member in archive:
            files.write(top / member.name, archive.extractfile(member).read())


def test_an_untouched_copy_of_the_first_release_becomes_a_new_one(top, start, released):
    assert "changed" not in start()
    present = {path for path in top.glob("[!.]*/**/*") if path.is_file()}
    wanted = material(sites.load(account="one"))
    assert {path.relative_to(top).as_posix(): path.read_bytes() for path in present} == wanted


@pytest.mark.parametrize("change", [{"source": "mine"}, {"execution_count": 1}])
def test_a_notebook_that_was_typed_in_or_run_is_kept(top, start, released, change):
    path = top / "notebooks/11-sweeps.ipynb"
    notebook = json.loads(path.read_text())
    next(cell for cell in notebook["cells"] if cell["cell_type"] == "code").update(change)
    path.write_text(json.dumps(notebook))
    assert path.name in start() and json.loads(path.read_text()) == notebook


@pytest.mark.tensorflow
def test_edits_to_the_first_release_are_kept_explained_and_still_run(top, start, released):
    for name in ("classifier.py", "sweep.py", "multi_node.sbatch"):
        with (top / "slurm" / name).open("a") as file:
            file.write("# mine\n")

    said = start()

    assert (
        "classifier.py: you changed it, and the lesson's programs now use slurm/training/" in said
    )
    assert "workers.py: your slurm/multi_node.sbatch names it" in said
    assert (top / "slurm/workers.py").exists() and not (top / "slurm/sweep_table.py").exists()
    done = subprocess.run(
        [sys.executable, "slurm/sweep.py", "--check"], cwd=top, capture_output=True
    )
    assert b"is sound: 4 rows" in done.stdout, done.stderr


def test_each_copy_has_its_own_kernel(tmp_path, monkeypatch):
    def python_in(folder):
        launcher = tmp_path / "kernels/tfhpc/launch.sh"
        return subprocess.run(["bash", launcher], cwd=folder, capture_output=True, text=True).stdout

    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    for name in ("a", "a b", "c"):
        files.write(python := tmp_path / name / ".venv/bin/python", f"echo -n {name}".encode())
        python.chmod(0o755)
        kernel.install(tmp_path / name, sites.load())
    assert [python_in(tmp_path / name / ".venv") for name in ("a", "a b", "c")] == ["a", "a b", "c"]
    shutil.rmtree(tmp_path / "c")
    assert python_in(tmp_path / "a") == "a" and python_in(tmp_path) in ("a", "a b")


@pytest.mark.slurm
def test_kernel_runs_the_sites_set_up_and_can_submit(top, start, cluster, tmp_path, monkeypatch):
    profile = tmp_path / "site.toml"
    profile.write_text('format = 1\nsetup = ["export LOADED=yes"]')
    start("--site", str(profile))
    # As inside a site's own Jupyter app.
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    monkeypatch.setenv("SLURM_EXPORT_ENV", "NONE")
    monkeypatch.setenv("PYTHONPATH", "/elsewhere")
    cells = [
        "import os, sys; print(sys.prefix, os.getcwd(), os.getenv('PYTHONPATH'), sep='|')",
        "!cd .. && sbatch --parsable --wrap 'srun printenv LOADED'",
        "!cd .. && sbatch --parsable slurm/train.sbatch --help",
    ]
    notebook = new_notebook(cells=[new_code_cell(code) for code in cells])
    resources = {"metadata": {"path": str(top / "notebooks")}}

    NotebookClient(notebook, kernel_name="tfhpc", resources=resources).execute()

    where, job_id, training_id = (cell.outputs[0].text.strip() for cell in notebook.cells)
    assert where == f"{top}/.venv|{top}/notebooks|None"
    assert finish(cluster, top, job_id).log == "yes\n"
    assert "--epochs" in finish(cluster, top, training_id).log
