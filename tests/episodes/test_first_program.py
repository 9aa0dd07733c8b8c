"""A learner who follows Episodes 2, 3 and 5 word for word gets a program and a job that pass."""

import json
import re
import shutil
import textwrap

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
FILES_TEXT = (ROOT / "episodes/05-tf-data.md").read_text()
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
TRAINING_ON_FILES = """\
    train = make_pipeline(paths[~held_out], labels[~held_out], training=True)
    validation = make_pipeline(paths[held_out], labels[held_out], training=False)
    model = build_model(len(class_names))
    history = model.fit(
        train, validation_data=validation, epochs=args.epochs, shuffle=False, verbose=2
    )
    model.save(out / "model.keras")
"""


def edited(text, changes):
    for old, new in changes.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def answer(episode, label):
    [exercise] = [e for e in exercises(ROOT / f"episodes/{episode}.md") if e.label == label]
    return exercise.solution.partition("\ncheck(")[0]


def learners_program():
    build_model = answer("02-keras", "ex-climate-network")
    option = '    parser.add_argument("--epochs", type=int, default=8)\n'
    changes = {
        "    return parser": f"{option}    return parser",
        "def main():": f"{build_model}\ndef main():",
        "    result = {": f"{TRAINING}    result = {{",
        '"val_accuracy": float(baseline)': '"val_accuracy": history.history["val_accuracy"][-1]',
    }
    return edited(FIRST_PROGRAM, changes)


def learners_program_for_files():
    """Make the five changes that Episode 5 asks for."""
    functions = re.findall(r"(?ms)^(def (?:list_images|read_image).*?)^```", FILES_TEXT)
    functions.append(answer("05-tf-data", "ex-make-pipeline"))
    [listing] = re.findall(r"(?ms)^(paths, classes, groups = .*?)^```", FILES_TEXT)
    listing = edited(listing, {'project.folder() / "data/tiles"': "args.data"})
    [loading] = re.findall(r"(?ms)^    images = np.load.*?== 0\n", FIRST_PROGRAM)
    changes = {
        "def main():": "\n".join([*functions, "def main():"]),
        'default="data"': 'default="data/tiles"',
        loading: textwrap.indent(listing, "    "),
        TRAINING: TRAINING_ON_FILES,
        "    result = {": '    result = {\n        "classes": class_names.tolist(),',
    }
    return edited(learners_program(), changes)


def learners_job_script(example):
    changes = {
        "".join(example.splitlines(keepends=True)[1:3]): "",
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

    def result_of(*lines):
        said = run(*lines)
        assert "not found" not in said and "error" not in said
        [number] = re.findall(r"Submitted batch job (\d+)", said)
        assert finish(cluster, folder, number).returncode == 0
        return json.loads((folder / f"runs/{number}/result.json").read_text())

    on_arrays = result_of(*re.findall(r"(?m)^!cd .* job.sbatch$", TEXT))
    said = run(
        *re.findall(r"`(!(?:cat|tail) .*?)`", TEXT),
        "from tfhpc import check, project",
        'check("project-program", project.folder())',
        'check("project-job", project.folder())',
    )
    assert "Results are in" in said and '"gpus": ' in said
    assert said.count("Correct.") == 2, said

    (folder / "train.py").write_text(learners_program_for_files())
    said = run("from tfhpc import check, project", 'check("project-pipeline", project.folder())')
    assert "Correct." in said, said
    submit_tiles, submit_own = re.findall(r"`(!cd .*?)`", FILES_TEXT)
    on_files = result_of(submit_tiles)
    assert on_files["baseline"] == on_arrays["baseline"]
    assert on_files["val_accuracy"] == pytest.approx(on_arrays["val_accuracy"], abs=0.08)

    tiles = sorted((folder / "data/tiles").glob("*/*/*.png"))
    for name, five in {"cats": tiles[:5], "dogs": tiles[-5:]}.items():
        (folder / "mine" / name).mkdir(parents=True)
        for tile in five:
            shutil.copy(tile, folder / "mine" / name)
    assert result_of(submit_own)["classes"] == ["cats", "dogs"]
