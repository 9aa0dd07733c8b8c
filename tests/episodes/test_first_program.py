"""A learner who follows Episodes 2 and 3 word for word gets a program and a job that pass."""

import re

import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from slurm_fixtures import finish
from tfhpc import project, sites
from tfhpc.cli import main
from tfhpc.lesson import project_steps
from tfhpc.lesson.exercises import exercises
from tfhpc.paths import ROOT

TEXT = (ROOT / "episodes/03-first-job.md").read_text()
[FIRST_PROGRAM] = re.findall(r"(?ms)^```python\n(.*?)^```", TEXT)
TRAINING = """\
    model = build_model(9)
    history = model.fit(
        images[~held_out],
        labels[~held_out],
        validation_data=(images[held_out], labels[held_out]),
        batch_size=64,
        epochs=args.epochs,
        verbose=2,
    )
    model.save(out / "model.keras")
"""


def edited(text, changes):
    for old, new in changes.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def learners_program():
    [network] = [e for e in exercises(ROOT / "episodes/02-keras.md") if "network" in e.label]
    build_model = network.solution.partition("\ncheck(")[0]
    option = '    parser.add_argument("--epochs", type=int, default=8)\n'
    changes = {
        "    return parser": f"{option}    return parser",
        "def main():": f"{build_model}\ndef main():",
        "    result = {": f"{TRAINING}    result = {{",
        '"val_accuracy": float(baseline)': '"val_accuracy": history.history["val_accuracy"][-1]',
    }
    return edited(FIRST_PROGRAM, changes)


def learners_job_script(example):
    changes = {
        "--job-name=train": "--job-name=climate",
        "slurm/train.py": 'train.py --out "runs/$SLURM_JOB_ID"',
    }
    return edited(example, changes)


def test_the_first_program_is_the_finished_one_without_its_network():
    finished = project_steps.after_episode("03", sites.load())["train.py"].decode()
    missing = set(FIRST_PROGRAM.splitlines()) - set(finished.splitlines())
    assert missing == {'        "val_accuracy": float(baseline),'}


@pytest.mark.full
@pytest.mark.tensorflow
def test_the_tasks_lead_from_an_empty_project_to_a_result(cluster, tmp_path, monkeypatch):
    top = tmp_path / "my workbook"
    assert main(["start", str(top)]) == 0
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    folder = project.prepare(top)
    (folder / "train.py").write_text(learners_program())
    (folder / "job.sbatch").write_text(
        learners_job_script((top / "slurm/train.sbatch").read_text())
    )

    def run(*lines):
        notebook = new_notebook(cells=[new_code_cell("\n".join(lines))])
        resources = {"metadata": {"path": str(top / "notebooks")}}
        NotebookClient(notebook, kernel_name="tfhpc", resources=resources).execute()
        return "".join(output.text for output in notebook.cells[0].outputs)

    said = run(*re.findall(r"(?m)^!cd .* job.sbatch$", TEXT))
    assert "not found" not in said and "error" not in said
    [number] = re.findall(r"Submitted batch job (\d+)", said)
    assert finish(cluster, folder, number).returncode == 0
    said = run(
        *re.findall(r"`(!(?:cat|tail) .*?)`", TEXT),
        "from tfhpc import check, project",
        'check("project-program", project.folder())',
        'check("project-job", project.folder())',
    )
    assert "Results are in" in said and '"gpus": ' in said
    assert said.count("Correct.") == 2, said
