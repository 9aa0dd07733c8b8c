"""transfer.py and predict.py, with the real weights."""

import csv
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import predict
from pictures import csv_files
from tfhpc import data
from tfhpc.data import practice, weights
from tfhpc.errors import UserError
from tfhpc.paths import ROOT

pytestmark = pytest.mark.tensorflow


def run(program, *args, cwd):
    return subprocess.run(
        [sys.executable, ROOT / "slurm" / program, *args],
        cwd=cwd,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """A folder with untidy photos/, a fine-tuned run/ and that run's log."""
    top = tmp_path_factory.mktemp("transfer")
    photos = practice.make(top / "photos")
    (photos / "bag").rename(photos / "=$_{$")  # a formula to a spreadsheet, and to matplotlib
    for path in [*photos.glob("trainer/trainer_0[3-5]?.jpg"), photos / "shirt/scan 16-bit.tif"]:
        with Image.open(path) as image:  # as a 12-bit camera stores it
            values = np.asarray(image) / (255 if image.mode == "L" else 65535) * 4095
        Image.fromarray(values.astype(np.uint16)).save(path, "PNG")
    done = run(
        "transfer.py",
        *["--data", "photos", "--size", "48", "--fine-tune", "1", "--out", "run"],
        cwd=top,
    )
    assert done.returncode == 0, done.stderr
    (top / "log").write_text(done.stdout)
    return top


def test_it_learns_and_reports(top):
    result = json.loads((top / "run/result.json").read_text())
    assert result["classes"] == ["=$_{$", "pullover", "shirt", "trainer"]
    assert min(result["test_accuracy"], result["head_test_accuracy"]) > 0.7
    assert result["majority_baseline"] < 0.5
    assert result["scale"] == {"integer": [0, 4095]}

    log = (top / "log").read_text()
    assert len(result["skipped"]) == 5
    assert all(row["file"] in log.split("Features of")[0] for row in result["skipped"])

    confusion = np.array([list(r.values())[1:] for r in table(top / "run/confusion.csv")], int)
    assert confusion.trace() / confusion.sum() == pytest.approx(result["test_accuracy"])
    recalls = [float(row["recall"]) for row in table(top / "run/per_class.csv")]
    np.testing.assert_allclose(recalls, confusion.diagonal() / confusion.sum(axis=1), atol=1e-4)
    assert len(table(top / "run/mistakes.csv")) == confusion.sum() - confusion.trace()
    for picture in ("confusion.png", "mistakes.png"):
        assert (top / "run" / picture).read_bytes().startswith(b"\x89PNG")


def test_a_model_with_a_scale_has_a_format_that_older_readers_refuse(top):
    with zipfile.ZipFile(top / "run/model.keras") as archive:
        stored = json.loads(archive.read("classes.json"))
    assert (stored["format"], stored["scale"]) == (2, {"integer": [0, 4095]})


def test_a_fresh_process_repeats_the_predictions_of_training(top, tmp_path):
    shutil.copy(top / "run/model.keras", tmp_path / "alone.keras")
    shutil.copytree(top / "photos", tmp_path / "photos")
    odd_names = ["=1+1.jpg", "@a.jpg", "007", 'a,"b".jpg']
    for name in odd_names:
        shutil.copy(top / "photos/trainer/trainer_001.jpg", tmp_path / name)
    shutil.copy(
        practice.make(tmp_path / "plain") / "trainer/trainer_030.jpg", tmp_path / "8-bit.jpg"
    )
    paths = ["photos", "8-bit.jpg", *odd_names]
    done = run("predict.py", "--model", "alone.keras", *paths, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Skipped photos/shirt/notes.txt" in done.stdout

    rows = {row["file"]: row for row in table(tmp_path / "predictions.csv")}
    assert list(rows)[-4:] == ["./=1+1.jpg", "./@a.jpg", "./007", 'a,"b".jpg']
    assert rows["./007"]["predicted"] == rows["photos/trainer/IMG_2041.JPG"]["predicted"]
    assert {row["predicted"] for row in rows.values()} >= {"'=$_{$", "pullover", "trainer"}
    assert "white 4095, as in training" in done.stdout
    deep, plain = rows["photos/trainer/trainer_030.jpg"], rows["./8-bit.jpg"]
    assert float(deep["p_trainer"]) == pytest.approx(float(plain["p_trainer"]), abs=2e-3)
    mistakes = table(top / "run/mistakes.csv")
    assert mistakes
    for mistake in mistakes:
        again = rows[str(Path("photos", mistake["file"]))]
        assert again["predicted"] == mistake["predicted"]
        assert float(again["confidence"]) == pytest.approx(float(mistake["confidence"]), abs=2e-3)


def test_fine_tuning_moves_the_convolutions_but_not_batch_norm(top):
    import keras
    from safetensors.numpy import load_file

    original = load_file(weights.path("resnet18") / weights.TENSORS)
    model = keras.saving.load_model(top / "run/model.keras")
    backbone = model.get_layer("features").get_layer("backbone")
    mean = backbone.get_layer("conv1_bn").moving_mean.numpy()
    np.testing.assert_array_equal(mean, original["bn1.running_mean"])
    kernel = backbone.get_layer("conv1_conv").kernel.numpy().transpose(3, 2, 0, 1)
    assert 0 < np.abs(kernel - original["conv1.weight"]).max() < 0.01


def portrait_features(backbone, folder):
    """Our features for the photograph of Grace Hopper, in uniform, that matplotlib ships."""
    from matplotlib import cbook

    from pictures import backbones, images

    with Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as photograph:
        photograph.resize((300, 300)).save(folder / "portrait.png")
    pixels = images.read(folder / "portrait.png", 224)
    return backbones.extractor(weights.fetch(backbone), 224).predict_on_batch(pixels[None])[0]


def test_the_original_imagenet_head_understands_our_features(tmp_path):
    from safetensors.numpy import load_file

    original = load_file(weights.path("resnet18") / weights.TENSORS)
    last_stage = portrait_features("resnet18", tmp_path)[-512:]
    logits = original["fc.weight"] @ last_stage + original["fc.bias"]
    military_uniform = 652
    assert military_uniform in np.argsort(-logits)[:5]


@pytest.mark.full
def test_resnet50_agrees_with_an_independent_implementation(tmp_path):
    # Every 300th feature from Transformers; reference/image-folders.md has the method.
    reference = [1.939, 0.756, 0.231, 0.673, 0.0, 0.0, 0.0, 0.036, 0.002, 0.0, 0.0]
    np.testing.assert_allclose(portrait_features("resnet50", tmp_path)[::300], reference, atol=0.01)


@pytest.mark.slurm
def test_the_job_script_on_a_named_data_set(run_job, workdir):
    job = run_job("transfer", *["--limit", "200", "--size", "32", "--out", "run"])
    assert job.returncode == 0, job.log
    result = json.loads((workdir / "run/result.json").read_text())
    assert result["classes"] == data.class_names()
    assert result["train_images"] == 200 and result["test_accuracy"] > 0.45


@pytest.mark.full
def test_a_validation_folder_is_scored_in_both_stages(tmp_path):
    photos = practice.make(tmp_path / "photos")
    for number, image in enumerate(sorted(photos.glob("[pt]*/*_0[2-5]?.jpg"))):
        folder = tmp_path / "split" / ("train", "train", "val", "test")[number % 4]
        os.renames(image, folder / image.parent.name / image.name)
    options = ["--data", "split", "--size", "48", "--fine-tune", "1", "--out", "run"]
    done = run("transfer.py", *options, "--backbone", weights.path("resnet18"), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    result = json.loads((tmp_path / "run/result.json").read_text())
    held = [len(list(tmp_path.glob(f"split/{name}/*/*"))) for name in ("val", "test")]
    assert [result["validation_images"], result["test_images"]] == held == [20, 19]
    assert result["val_accuracy"] == result["history"]["fine_tune"]["val_accuracy"][-1] > 0.8


@pytest.mark.parametrize(
    "command, message",
    [
        ("transfer.py --data nowhere", "neither a path nor one of"),
        ("transfer.py --data photos/shirt", "no class folders"),
        ("transfer.py --data log", "unpack it"),
        ("transfer.py --data photos --out run", "already holds a run"),
        ("predict.py --model log photos", "not a .keras file"),
        ("predict.py --model run nowhere.jpg", "no file or folder nowhere.jpg"),
        ("predict.py --model run photos/shirt/notes.txt", "None of that is an image"),
        ("predict.py --model run photos --out run/per_class.csv", "does not hold predictions"),
    ],
)
def test_mistakes_get_one_message(top, command, message):
    done = run(*command.split(), cwd=top)
    assert done.returncode == 1
    assert message in done.stderr and len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "old, new",
    [
        ("\r\n", ",checked\r\n"),
        ("0.3000\r\n", "0.3000,a note\r\n"),
        ("a.png,dog", "a.png,'=cat"),
        ("a.png,dog", "a.png,fox"),
        ("a.png", "# from Monday\r\na.png"),
        (",", ";"),
    ],
    ids=["column", "note", "corrected", "new class", "comment", "spreadsheet"],
)
def test_edited_predictions_are_kept(tmp_path, old, new):
    out = tmp_path / "predictions.csv"
    rows = [["a.png", "dog", 0.7, 0.3, 0.7], ["b.png", "=cat", 0.7, 0.7, 0.3]]
    csv_files.write_csv(out, [*predict.COLUMNS, "p_=cat", "p_dog"], rows)
    assert predict.writable(out) == out
    out.write_bytes(out.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(UserError, match="was edited"):
        predict.writable(out)


def test_training_writes_over_none_of_the_users_files(top, tmp_path):
    (tmp_path / "mistakes.csv").write_text("my notes")
    done = run("transfer.py", "--data", "photos", "--out", tmp_path, cwd=top)
    assert done.returncode == 1 and "already has a mistakes.csv" in done.stderr
    assert (tmp_path / "mistakes.csv").read_text() == "my notes"


@pytest.mark.full
def test_the_experiments_behind_the_recorded_results_still_run(tmp_path):
    (x, y), _ = data.load()
    np.savez(tmp_path / "few.npz", x_train=x[:64], y_train=y[:64], x_test=x[64:96], y_test=y[64:96])
    options = ["--data", "few.npz", "--epochs", "1", "--out", "run"]
    done = run("transfer_experiments.py", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert result["frozen"]["pretrained"] == result["curves"]["head first, small rate"][0] > 0.3
    assert list(result["sizes"]) == ["32", "64", "96", "128"]
