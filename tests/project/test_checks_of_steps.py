"""The project's checks name the usual mistakes. The solutions show that they accept each step."""

import json

import pytest

from tfhpc import check, sites
from tfhpc.lesson import copies, project_steps
from tfhpc.paths import ROOT

RANDOM_SPLIT = "held_out = np.random.random(len(labels)) < 0.2"
NOT_RESUMED = "keras.models.load_model(checkpoint)"
LOADS_OUTSIDE = "with (tf.distribute.get_strategy() if checkpoint else strategy).scope():"
# The check, the step, a text in train.py, what a learner wrote instead, and words of the hint.
MISTAKES = [
    ("program", "03", "held_out = regions % 5 == 0", RANDOM_SPLIT, "data leakage"),
    ("program", "03", "from_logits=True", "", "from_logits=True"),
    ("program", "03", 'history["val_accuracy"]', 'history["loss"]', "val_accuracy"),
    ("program", "03", "epochs=args.epochs", "epochs=1", "args.epochs"),
    ("program", "03", "import numpy as np", "", "NameError, on line"),
    ("program", "03", "    main()", "    pass", "without calling"),
    ("program", "03", '"--out"', '"--folder"', "unrecognized arguments"),
    ("pipeline", "03", "", "", "still gets arrays"),
    ("pipeline", "05", "shuffle(len(paths))", "shuffle(8)", "sorted by class"),
    ("pipeline", "05", ".batch(64)", ".cache().batch(64)", "same order"),
    ("pipeline", "05", "build_model(len(class_names))", "build_model(9)", "9 outputs"),
    ("pipeline", "05", "groups.append(parts[1])", "groups.append(parts[-1])", "data leakage"),
    ("pretrained", "06", "learning_rate=0.00001", "learning_rate=0.01", "destroys"),
    ("pretrained", "06", "layers.Rescaling(1 / 255),", "", "divided by 255"),
    ("callbacks", "06", "", "", "no callbacks"),
    ("callbacks", "07", ", save_best_only=True", "", "last model"),
    ("callbacks", "07", "keras.callbacks.EarlyStopping(patience=4),", "", "EarlyStopping"),
    ("resuming", "08", "initial_epoch=epochs_done,", "", "initial_epoch"),
    ("resuming", "08", NOT_RESUMED, "build_model(9)", "new optimizer"),
    ("resuming", "08", ", initial_value_threshold=best_loss", "", "worse model"),
    ("resuming", "08", ", append=True", "", "append=True"),
    ("precision", "09", ', dtype="float32"', "", "last layer"),
    ("replicas", "10", "with strategy.scope():", "if True:", "strategy.scope()"),
    ("replicas", "10", "with strategy.scope():", LOADS_OUTSIDE, "a resumed run"),
    ("replicas", "10", '"replicas":', '"devices":', 'the key "replicas"'),
    ("folds", "11", "== args.fold", "== 0", "same regions"),
]
ALWAYS = {"data leakage", "worse model"}  # The others run in `make test-full`.


@pytest.fixture
def verdict(tmp_path, capsys):
    def judge(name, step, file="train.py", old="", new="", recorded=None):
        files = project_steps.after_episode(step, sites.load())
        if old:
            assert old.encode() in files[file]
            files[file] = files[file].replace(old.encode(), new.encode())
        if recorded:
            files |= copies.read(".", root=ROOT / "recorded/project" / recorded)
        copies.write(files, tmp_path)
        check(f"project-{name}", tmp_path)
        return capsys.readouterr().out

    return judge


def case(row):
    marks = [] if row[-1] in ALWAYS else [pytest.mark.full]
    return pytest.param(*row, marks=marks, id=f"{row[0]}: {row[-1]}")


@pytest.mark.tensorflow
@pytest.mark.parametrize(("name", "step", "old", "new", "hint"), map(case, MISTAKES))
def test_a_mistake_in_the_program_is_named(verdict, tmp_path, name, step, old, new, hint):
    said = verdict(name, step, old=old, new=new)
    assert said.startswith("Not yet: ") and hint in said
    assert not (tmp_path / "runs").exists()


@pytest.mark.full
@pytest.mark.tensorflow
@pytest.mark.parametrize(
    "name", ["program", "pipeline", "callbacks", "resuming", "precision", "replicas", "folds"]
)
def test_a_later_step_passes_each_earlier_check(verdict, name):
    assert verdict(name, "13").startswith("Correct.\n")


@pytest.mark.full
@pytest.mark.tensorflow
def test_replicas_that_differ_from_one_device_are_reported(verdict):
    pooling = "layers.GlobalAveragePooling2D(),"
    said = verdict("replicas", "10", old=pooling, new=pooling + " layers.Dropout(0.5),")
    assert said.startswith("Correct.\n") and "They differ." in said


@pytest.mark.full
@pytest.mark.tensorflow
def test_a_map_from_another_folds_model_is_named(verdict):
    other = 'args.run / "fold-0/model.keras"'
    said = verdict("predict", "13", "predict.py", 'folder / "model.keras"', other)
    assert "fold's own folder" in said


@pytest.mark.parametrize(
    ("name", "step", "file", "old", "new", "hint"),
    [
        ("job", "03", "job.sbatch", "--time=00:10:00", "--time=10m", "line 11 of job.sbatch"),
        ("job", "03", "job.sbatch", '--out "runs/$SLURM_JOB_ID"', "", "folder of its own"),
        ("request", "09", "job.sbatch", "--mem=3G", "--mem=64G", "is enough"),
        ("request", "09", "job.sbatch", "--mem=3G", "--mem=500M", "margin"),
        ("array", "11", "job.sbatch", "${SLURM_ARRAY_TASK_ID:-0 1 2 3 4}", "0", "same fold"),
    ],
)
def test_a_mistake_in_the_job_script_is_named(verdict, name, step, file, old, new, hint):
    said = verdict(name, step, file, old, new, recorded=step)
    assert said.startswith("Not yet: ") and hint in said


@pytest.mark.parametrize("name", ["program", "job", "callbacks", "array", "predict", "map"])
def test_an_empty_project_is_still_to_do(tmp_path, capsys, name):
    check(f"project-{name}", tmp_path)
    assert capsys.readouterr().out.startswith("Still to do: write project/")


def test_a_job_that_failed_is_told_from_one_that_has_not_run(verdict, tmp_path):
    assert verdict("job", "03").startswith("Still to do: there is no result yet")
    (tmp_path / "climate-7.out").write_text("Traceback\nNameError: name 'np' is not defined\n")
    assert "climate-7.out says: NameError" in verdict("job", "03")


def test_a_job_that_learnt_nothing_is_named(verdict, tmp_path):
    (tmp_path / "runs/7").mkdir(parents=True)
    (tmp_path / "climate-7.out").touch()
    (tmp_path / "runs/7/result.json").write_text(json.dumps({"val_accuracy": 0.24}))
    assert "commonest climate" in verdict("job", "03")
