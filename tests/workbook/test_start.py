"""`tfhpc start`: a learner's copy, its updates and its kernel."""

import functools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from slurm_fixtures import finish
from tfhpc import files, lesson, scheduler, sites
from tfhpc.checks import sharing
from tfhpc.cli import main
from tfhpc.paths import ROOT
from tfhpc.workbook import copy, fresh, kernel, update

new_material = copy.material
material = functools.cache(copy.material)


@pytest.fixture
def top(tmp_path):
    return tmp_path / "my workbook"


@pytest.fixture
def start(top, monkeypatch, capsys):
    def run(*options, release=None):
        def offered(site, workshop):
            return (new_material(site, workshop) if workshop else material(site)) | (release or {})

        monkeypatch.setattr(copy, "material", offered)
        assert main(["start", str(top), *options]) == 0
        return capsys.readouterr().out

    return run


def test_copy_has_every_notebook_with_its_kernel_and_the_sites_scripts(top, start):
    start("--site", "sagehen")
    for episode in lesson.episodes():
        notebook = nbformat.read(top / "notebooks" / f"{episode.name}.ipynb", as_version=4)
        assert notebook.metadata.kernelspec.name == "tfhpc"
    generic = (ROOT / "slurm/train.sbatch").read_text()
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


def write_workshop(folder, facts, programme='["01"]'):
    path = folder / "workshop.toml"
    path.write_text(f"format = 1\nprogramme = {programme}\n{facts}\n")
    return str(path)


OWN_SCRIPT = """#!/bin/bash\r
#SBATCH --reservation=tf-class-lab\r
# --reservation=tf-class was for the course\r
echo '#SBATCH --reservation=tf-class'\r
#SBATCH --reservation=tf-class\r
caf\xe9\r
""".encode("latin-1")


@pytest.mark.parametrize("way", ["--no-reservation", "the dates have passed"])
def test_only_the_reservation_of_the_class_is_taken_out(top, start, tmp_path, way):
    start("--workshop", write_workshop(tmp_path, 'reservation = "tf-class"'))
    (top / "slurm/lab.sbatch").write_bytes(OWN_SCRIPT)
    copied = top / "slurm/copied.sbatch"
    copied.write_text("#!/bin/bash\n#SBATCH --reservation tf-class --mem=1G\ndate\n")

    if way == "--no-reservation":
        assert "lab.sbatch still asks for the reservation tf-class-lab" in start(way)
    else:
        write_workshop(tmp_path, 'reservation = "tf-class"\ndates = [2020-01-01]')
        assert "out of your slurm/copied.sbatch" in start()

    assert (top / "slurm/lab.sbatch").read_bytes() == OWN_SCRIPT
    assert copied.read_text() == "#!/bin/bash\n#SBATCH --mem=1G\ndate\n"


def test_a_reservation_typed_ahead_of_the_class_stays(top, start, tmp_path):
    text = b"#!/bin/bash\n#SBATCH --reservation=tf-class\n"
    files.write(top / "slurm/mine.sbatch", text)
    start("--workshop", write_workshop(tmp_path, 'reservation = "tf-class"\ndates = [2099-01-01]'))
    assert (top / "slurm/mine.sbatch").read_bytes() == text


def test_declining_to_share_is_remembered_before_and_between_workshops(top, start, tmp_path):
    (tmp_path / "class").mkdir()
    workshop = write_workshop(tmp_path, 'class_folder = "class"')
    start("--no-sharing")
    for options in (["--workshop", workshop], ["--no-workshop"], ["--workshop", workshop]):
        assert sharing.NOTICE not in start(*options)
        assert sharing.class_folder(top) is None and not list((tmp_path / "class").iterdir())
    start("--sharing")
    assert sharing.class_folder(top) == tmp_path / "class"


@pytest.mark.parametrize("kind", ["folder", "link", "link to an absent disk"])
@pytest.mark.parametrize("is_new", [True, False])
def test_their_own_environment_is_left_alone(top, start, tmp_path, kind, is_new):
    top.mkdir()
    if not is_new:
        start()
        (top / ".venv").unlink()
    own = top / ".venv" if kind == "folder" else tmp_path / "own"
    if "absent" not in kind:
        files.write(own / "bin/tfhpc", b"")
    if kind != "folder":
        (top / ".venv").symlink_to(own)

    assert ".venv is your own" in start() and ".venv is your own" in start()
    assert (top / ".venv").resolve() == own


def test_our_link_follows_the_environment(top, start, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "prefix", str(tmp_path / "last year"))
        start()
    assert "your own" not in start()
    assert (top / ".venv").resolve() == Path(sys.prefix).resolve()


def test_an_instructors_script_gets_a_gpu_however_it_asks(top, start, tmp_path):
    generic = (ROOT / "slurm/train.sbatch").read_text()
    ways = ["--gpus=1", "--gres=gpu", "-G 1", "--gpus-per-node 1", "--gres=gpu:a100:1"]
    for number, way in enumerate(ways):
        script = generic.replace("--gres=gpu:1", way)
        assert script != generic
        files.write(tmp_path / f"slurm/ours{number}.sbatch", script.encode())
    episode = "---\nlesson: {teaching: 5, exercises: 0}\n---\n# Ours\n"
    files.write(tmp_path / "episodes/90-ours.md", episode.encode())
    (tmp_path / "site.toml").write_text('format = 2\ncpu_partition = "c"\ngpu_partition = "g"')

    start("--workshop", write_workshop(tmp_path, 'site = "site.toml"', '["episodes/90-ours.md"]'))

    for number in range(len(ways)):
        script = (top / f"slurm/ours{number}.sbatch").read_text()
        assert scheduler.read_directives(script).get("partition") == "g"
        assert scheduler.read_request(script).gpus_per_node == 1


@pytest.mark.parametrize(
    ("record", "options", "cause"),
    [
        (json.dumps({"format": 4}), [], "newer tfhpc"),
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
    assert fresh.find(typed, material(sites.load())) == meant


def test_fresh_can_name_every_file():
    offered = material(sites.load())
    assert [fresh.find(name, offered) for name in offered] == list(offered)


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
        patch.setattr(update, "write", write)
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
