"""What Episodes 1 and 3 promise a newcomer, tried on the real Slurm and in their own copy."""

import re

import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from lint_cases import script
from slurm_fixtures import finish, submit
from tfhpc import sites
from tfhpc.book.minutes import Load
from tfhpc.checks import NotYet
from tfhpc.checks.first_job import check_mend_script
from tfhpc.cli import main
from tfhpc.lesson.notebooks import learner_notebook
from tfhpc.paths import ROOT


def test_the_first_cell_comes_within_250_words():
    before = Load()
    for cell in learner_notebook(ROOT / "episodes/01-setup.md", sites.load()).cells:
        if cell.cell_type == "code":
            break
        before.add_markdown(cell.source)
    assert 0 < before.words < 250 and not before.lines


@pytest.mark.parametrize(
    "gpu", ["gres=gpu:01", "gres=gpu:one", "gres=gpu:1G", "gres=gpu:1.0", "gpus=1", "gpus=1x"]
)
def test_mend_script_reads_a_count_as_sbatch_does(cluster, tmp_path, gpu):
    text = script(f"--mem=16G;;-t 360;;--{gpu} | .venv/bin/python slurm/train.py")
    (tmp_path / "job.sh").write_text(text)
    if cluster.run("sbatch", "--test-only", "job.sh", cwd=tmp_path).returncode == 0:
        check_mend_script(text)
    else:
        with pytest.raises(NotYet, match=r"plain 1|sbatch refuses"):
            check_mend_script(text)


def test_a_waiting_job_sees_an_edited_program_but_not_an_edited_script(cluster, tmp_path):
    def write(age):
        (tmp_path / "job.sh").write_text(script(f"-o job-%j.out | echo {age} script; cat program"))
        (tmp_path / "program").write_text(f"{age} program")

    write("old")
    number = submit(cluster, tmp_path, "--hold", "job.sh")
    write("new")
    cluster.run("scontrol", "release", number)
    assert finish(cluster, tmp_path, number).log == "old script\nnew program"


@pytest.mark.full
@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("episode", "evidence"),
    [("01-setup", ["fit to train"])],
)
def test_the_lines_for_a_cell_submit_and_read_a_job(
    cluster, tmp_path, monkeypatch, episode, evidence
):
    top = tmp_path / "my workbook"
    assert main(["start", str(top)]) == 0
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))

    def run(lines):
        notebook = new_notebook(cells=[new_code_cell("\n".join(lines))])
        resources = {"metadata": {"path": str(top / "notebooks")}}
        NotebookClient(notebook, kernel_name="tfhpc", resources=resources).execute()
        return "".join(output.text for output in notebook.cells[0].outputs)

    text = (ROOT / f"episodes/{episode}.md").read_text()
    submitting = re.findall(r"(?m)^!cd .*", text)
    said = run(submitting)
    numbers = re.findall(r"Submitted batch job (\d+)", said)
    assert len(numbers) == sum("&& sbatch" in line for line in submitting) > 0
    assert "not found" not in said and "error" not in said
    assert [finish(cluster, top, number).returncode for number in numbers] == [0] * len(numbers)
    read = run(re.findall(r"`(!(?:cat|tail) .*?)`", text))
    assert all(words in read for words in evidence)
