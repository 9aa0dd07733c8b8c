"""Untidy class folders become a split without leaks, or one message that names the cause."""

import hashlib
import itertools
import os
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pictures import examples, folders
from slurmfit import Refused
from tfhpc import data
from tfhpc.data import practice
from tfhpc.errors import UserError
from tfhpc.paths import ROOT


@pytest.fixture
def make(tmp_path):
    """make({"cat": 5}) writes that many images into each folder, all of them different."""
    colours = itertools.product(range(256), repeat=3)

    def write(counts):
        for folder, count in counts.items():
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                Image.new("RGB", (4, 4), next(colours)).save(tmp_path / folder / f"{number}.png")
        return tmp_path

    return write


scan = folders.scan


def counts(folder):
    return {
        split: [len(classes[name]) for name in folder.classes]
        for split, classes in folder.splits.items()
    }


def paths(folder, split):
    return [Path(path) for path in folder.paths(split)]


def sides(folder, key):
    """For each value of key(path), the splits in which it occurs."""
    found = {}
    for split in folder.splits:
        for path in paths(folder, split):
            found.setdefault(key(path), set()).add(split)
    return found


def assert_never_divided(folder, key):
    assert all(len(splits) == 1 for splits in sides(folder, key).values())
    assert all(0 not in sizes for sizes in counts(folder).values())


def reasons(folder):
    return {row["file"]: row["reason"] for row in folder.skipped}


def test_each_class_is_split_by_the_seed(make):
    top = make({"dog": 50, "cat": 10, "rare": 2})
    folder = scan(top)
    assert folder.classes == ["cat", "dog", "rare"]
    assert counts(folder) == {"train": [8, 40, 1], "test": [2, 10, 1]}
    assert folder.splits == scan(top).splits != scan(top, seed=1).splits


@pytest.mark.parametrize("seed", range(5))
def test_copies_stay_on_one_side(make, seed):
    top = make({"cat": 10, "dog": 10})
    for image in list(top.glob("*/*.png")):
        shutil.copy(image, image.with_stem(f"{image.stem} copy"))
    folder = scan(top, seed)
    train, test = ({p.read_bytes() for p in paths(folder, split)} for split in ("train", "test"))
    assert not train & test
    assert counts(folder) == {"train": [16, 16], "test": [4, 4]}


def test_a_training_copy_of_a_test_image_is_left_out(make):
    top = make({"train/cat": 3, "train/dog": 3, "test/cat": 2, "test/dog": 2})
    shutil.copy(top / "test/cat/0.png", top / "train/cat/leak.png")
    folder = scan(top)
    assert reasons(folder) == {"train/cat/leak.png": "an exact copy of test/cat/0.png"}
    assert counts(folder) == {"train": [3, 3], "test": [2, 2]}


@pytest.mark.parametrize(
    "sizes, expected",
    [
        ({"train": 5, "val": 2}, {"train": 5, "test": 2}),
        ({"Training": 5, "TEST": 2}, {"train": 5, "test": 2}),
        ({"train": 5, "valid": 3, "test": 2}, {"train": 5, "validation": 3, "test": 2}),
        ({"training_set": 5, "Test Set": 2}, {"train": 5, "test": 2}),
        ({"seg_train": 5, "dev": 3, "holdout": 2}, {"train": 5, "validation": 3, "test": 2}),
        ({"train": 5, "test": 2, "old": 1}, {"train": 5, "test": 2}),
        ({"Training": 5, "Testing": 2}, {"train": 5, "test": 2}),
        ({"train2017": 5, "val2017": 2}, {"train": 5, "test": 2}),
        ({"1_Train": 5, "2_Evaluation": 2}, {"train": 5, "test": 2}),
        ({"PetsTrain": 5, "PetsTest": 2}, {"train": 5, "test": 2}),
        ({"seg_train/seg_train": 5, "seg_test/seg_test": 2}, {"train": 5, "test": 2}),
        ({"train": 5, "test": 2, "@eaDir": 1, "#recycle": 1}, {"train": 5, "test": 2}),
        ({"train": 5}, {"train": 4, "test": 1}),
    ],
)
def test_given_splits(make, sizes, expected):
    top = make({f"{split}/{name}": n for split, n in sizes.items() for name in ("cat", "dog")})
    assert counts(scan(top)) == {split: [n, n] for split, n in expected.items()}


@pytest.mark.parametrize(
    "layout",
    [
        "bus train",
        "bus car train/2023 train/2024",
        "bus/2023 bus/2024 car/2023 car/2024 TRAIN/2023 TRAIN/2024",
        "bus Train Train/2023",
        "control placebo test/monday test/tuesday",
        "invalid valid",
        "test valid",
        "control test1 test2",
        "A a",
        "freight_train/a freight_train/b test_tube/a test_tube/b",
    ],
)
def test_a_class_may_have_the_name_of_a_split(make, layout):
    folder = scan(make(dict.fromkeys(layout.split(), 2)))
    assert folder.classes == sorted({path.split("/")[0] for path in layout.split()})
    assert not folder.skipped


def test_a_folder_of_notes_does_not_make_train_a_class(make):
    top = make({"train/cat": 2, "train/dog": 2, "notes": 0})
    (top / "notes/README.txt").write_text("Cats and dogs.")
    assert scan(top).classes == ["cat", "dog"]


def test_splits_inside_classes_are_kept(make):
    folder = scan(make({"cat/train": 3, "cat/Test": 2, "dog/train": 4, "dog/test": 1}))
    assert counts(folder) == {"train": [3, 4], "test": [2, 1]}


@pytest.mark.parametrize("other", [unicodedata.normalize("NFD", "café"), "café ", "Café"])
def test_a_class_may_be_spelled_differently_in_another_split(make, other):
    top = make({"train/café": 2, "train/tea": 2, f"test/{other}": 1, "test/tea": 1})
    assert scan(top).classes == ["café", "tea"]


def test_two_spellings_of_an_accent_are_one_class(make):
    folder = scan(make({"café": 5, unicodedata.normalize("NFD", "café"): 5, "tea": 5}))
    assert folder.classes == ["café", "tea"]
    assert counts(folder) == {"train": [8, 4], "test": [2, 1]}


@pytest.mark.parametrize("name", ["@eaDir", "__MACOSX", "#recycle", "$RECYCLE.BIN", ".Trash-1000"])
def test_what_systems_leave_behind_is_neither_a_class_nor_an_image(make, name):
    folder = scan(make({"cat": 5, "dog": 5, name: 3, f"cat/{name}": 3}))
    assert counts(folder) == {"train": [4, 4], "test": [1, 1]}


@pytest.mark.parametrize("hold_out", ["test", "validation"])
@pytest.mark.parametrize("seed", range(5))
def test_a_patient_stays_on_one_side_even_under_two_classes(make, seed, hold_out):
    layout = {f"healthy/patient{n}/visit{visit}": 1 + n % 3 for n in range(10) for visit in (1, 2)}
    layout |= {f"sick/Patient_{n:02}": 1 + n % 4 for n in range(5, 15)}
    folder = scan(make(layout | {"sick": 3, "other": 5}), seed, hold_out)

    def patient(path):
        number = re.search(r"/[Pp]atient_?(\d+)/", str(path))
        return int(number[1]) if number else path

    assert_never_divided(folder, patient)
    training, held = np.array(counts(folder)["train"]), np.array(counts(folder)[hold_out])
    np.testing.assert_allclose(held / (training + held), 0.2, atol=0.15)


def test_the_seed_chooses_the_patients(make):
    top = make({f"{name}/{name}{n}": 2 for name in ("cat", "dog") for n in range(10)})
    assert counts(scan(top)) == {"train": [16, 16], "test": [4, 4]}
    assert scan(top).splits == scan(top).splits != scan(top, seed=1).splits


@pytest.mark.parametrize("seed", range(5))
def test_the_only_possible_split_is_found(make, seed):
    layout = "a/p1 a/p2 b/p2 b/p3 c/p3 c/p4 d/p4 d/p5"
    assert_never_divided(
        scan(make(dict.fromkeys(layout.split(), 2)), seed), lambda p: p.parent.name
    )


@pytest.mark.parametrize("seed", range(5))
def test_subfolders_that_share_a_copy_stay_together(make, seed):
    top = make({"cat/a": 2, "cat/b": 2, "cat/c": 2, "dog": 3})
    shutil.copy(top / "cat/a/0.png", top / "cat/b/copy.png")
    found = sides(scan(top, seed), lambda path: path.parent.name)
    assert found["a"] == found["b"] != found["c"] and len(found["a"]) == 1


@pytest.mark.parametrize("inner", ["images", "{}", "{}/JPG"])
def test_a_folder_that_only_wraps_a_class_is_no_group(make, inner):
    top = make({f"{name}/{inner.format(name)}": 5 for name in ("cat", "dog")})
    assert counts(scan(top)) == {"train": [4, 4], "test": [1, 1]}


def test_a_patient_in_two_given_splits_stays_in_the_held_out_one(make):
    layout = "train/a/p1 train/a/p2 train/b/p3 train/b/p4 val/a/p4 val/b/p5 val/b/p6 test/a/p6"
    folder = scan(make(dict.fromkeys([*layout.split(), "test/b/p7"], 1)))
    assert reasons(folder) == {
        "train/b/p4/0.png": "the subfolder p4 is in the validation set too",
        "val/b/p6/0.png": "the subfolder p6 is in the test set too",
    }
    assert_never_divided(folder, lambda path: path.parent.name)


def test_validation_images_come_from_train_and_never_from_test(make):
    layout = {f"train/{name}/p{n}": 2 for name in ("cat", "dog") for n in range(5)}
    folder = scan(make(layout | {"test/cat/p9": 3, "test/dog/p9": 3}), hold_out="validation")
    assert counts(folder) == {"train": [8, 8], "validation": [2, 2], "test": [3, 3]}
    assert_never_divided(folder, lambda path: path.parent.name)


def garments(folder, rows, ending="jpg"):
    """Save real pictures, which unlike flat colours can be recognised after resizing."""
    (pixels, _), _ = data.load()
    folder.mkdir(parents=True)
    for row in rows:
        Image.fromarray(pixels[row, ..., 0]).resize((96, 96)).save(folder / f"{row}.{ending}")


CONVERSIONS = {
    "bmp": lambda image, path: image.convert("RGB").save(path, "BMP"),
    "metadata": lambda image, path: image.save(path, "JPEG", quality="keep", comment="checked"),
    "quality": lambda image, path: image.save(path, "JPEG", quality=40),
    "half": lambda image, path: image.resize((48, 48)).save(path, "JPEG"),
    "webp": lambda image, path: image.save(path, "WEBP"),
}


@pytest.mark.parametrize("way", CONVERSIONS)
def test_a_copy_that_was_saved_again_stays_with_its_original(tmp_path, way):
    garments(tmp_path / "a", range(10))
    garments(tmp_path / "b", range(10, 20))
    for path in list(tmp_path.glob("*/*.jpg")):
        with Image.open(path) as image:
            CONVERSIONS[way](image, path.with_suffix(".copy"))
    folder = scan(tmp_path)
    assert_never_divided(folder, lambda path: path.stem)
    assert counts(folder) == {"train": [16, 16], "test": [4, 4]}


def test_a_resized_copy_of_a_test_image_is_left_out(tmp_path):
    for number, name in enumerate(["train/a", "train/b", "test/a", "test/b"]):
        garments(tmp_path / name, [2 * number, 2 * number + 1])
    with Image.open(tmp_path / "test/a/4.jpg") as image:
        image.resize((200, 200)).save(tmp_path / "train/a/large.png")
    reason = "a resized or recompressed copy of test/a/4.jpg"
    assert reasons(scan(tmp_path)) == {"train/a/large.png": reason}


def test_the_pictures_of_a_fixed_camera_are_not_copies(tmp_path):
    for name in ("scratched", "dented"):
        (tmp_path / name).mkdir()
        for number in range(20):
            scene = Image.linear_gradient("L")
            scene.paste(0, (10 * number, 10 * len(name), 10 * number + 3, 10 * len(name) + 3))
            scene.save(tmp_path / name / f"{number}.{'png' if number % 2 else 'jpg'}")
    assert counts(scan(tmp_path)) == {"train": [16, 16], "test": [4, 4]}


def test_a_plain_folder_is_split_by_the_digests_of_its_files(make):
    """Scores stay comparable with earlier runs only while this draw stays the same."""
    top = make({"cat": 10, "dog": 10})
    files = sorted(top.glob("cat/*"), key=lambda path: hashlib.sha256(path.read_bytes()).digest())
    rows = np.random.default_rng(3).permutation(10)[[4, 9]]
    assert set(scan(top, seed=3).splits["test"]["cat"]) == {str(files[row]) for row in rows}


def test_links_and_nested_folders(make):
    top = make({"photos/cat/monday": 4, "photos/cat/tuesday": 1, "elsewhere": 5})
    (top / "photos/dog").symlink_to(top / "elsewhere")
    (top / "photos/cat/loop").symlink_to(top / "photos")
    (top / "photos/cat/gone.png").symlink_to(top / "nowhere")
    os.mkfifo(top / "photos/cat/pipe.png")
    (top / "photos/labels.csv").write_text("file,label\n")
    folder = scan(top / "photos")
    assert counts(folder) == {"train": [4, 4], "test": [1, 1]}
    assert set(reasons(folder)) == {"cat/loop", "cat/gone.png", "cat/pipe.png", "labels.csv"}


def test_any_name_can_be_printed(make, capsys):
    top = make({"cat": 2, "dog": 2})
    (top / "cat" / "two\nlines.jpg").write_bytes(b"")
    (top / "cat" / os.fsdecode(b"caf\xe9.jpg")).write_bytes(b"")
    scan(top)
    log = capsys.readouterr().out
    assert "Skipped cat/two\\nlines.jpg: empty file" in log and "cat/caf\\xe9.jpg" in log


@pytest.mark.parametrize(
    "layout, message",
    [
        ({}, "no class folders"),
        ({".": 3}, "no class folders"),
        ({"train": 3, "test": 3}, "no class folders"),
        ({"cat": 0, "dog": 0}, "no images"),
        ({"cat": 3}, "only one class, cat"),
        ({"photos/cat": 3, "photos/dog": 3}, "Did you mean the folder inside it, .*photos"),
        ({"cat": 3, "dog": 0}, "no usable images for the class dog"),
        ({"cat": 3, "dog": 1}, "dog has only one image"),
        ({"test/cat": 1, "test/dog": 1}, "Did you mean the folder inside it, .*test"),
        ({"test/cat": 1, "test/dog": 1, "val/cat": 1, "val/dog": 1}, "no train folder"),
        ({"train/a": 2, "train/b": 2, "bus": 2}, "two classes, or two splits"),
        ({"train/a": 2, "train/b": 2, "exam/a": 1, "exam/b": 1}, "two classes, or two splits"),
        ({"train/a": 2, "train/b": 2, "new": 2, "samples": 2}, "two classes, or two splits"),
        ({"train": 2, "test": 2, "samples": 2}, "two classes, or two splits"),
        ({"fold1/a": 2, "fold1/b": 2, "fold2/a": 2, "fold2/b": 2}, "folds and not classes"),
        ({"images": 3, "masks": 3}, "images and their annotations"),
        ({"cat": 2, "Cat": 2, "dog": 2}, "Cat and cat differ only in their capitals"),
        ({"cat/p1": 5, "dog": 5}, "class cat are in the subfolder p1.*second subfolder"),
        (
            dict.fromkeys(["a/p1", "a/p2", "b/p2", "b/p3", "c/p3", "c/p1"], 2),
            "appear in several classes: p1, p2, p3",
        ),
        (
            dict.fromkeys(["train/a/p1", "train/b/p2", "test/a/p1", "test/b/p3"], 2),
            "train folder for the class a.*shares its subfolder",
        ),
        ({"train/a": 1, "val/a": 1, "valid/a": 1}, "both validation folders"),
        (
            {"train/cat": 2, "train/dog": 2, "test/cat": 1, "test/fox": 1},
            "only train has dog; only test has fox",
        ),
        (
            {"train/cat": 2, "train/dog": 2, "test/cat": 1, "test/dog": 0},
            "in its test folder for the class dog",
        ),
    ],
)
def test_a_wrong_layout_names_its_cause(make, layout, message):
    with pytest.raises(Refused, match=message):
        scan(make(layout))


def test_every_file_of_the_practice_folder_is_accounted_for(tmp_path, capsys):
    top = practice.make(tmp_path / "practice")
    folder = scan(top)
    assert reasons(folder).keys() == {
        *("bag/bag_002.jpg", "pullover/pullover_000.jpg", "shirt/notes.txt"),
        *("pullover/unsure.jpg", "shirt/shirt_001.jpg"),
    }
    assert "Ignored 4 hidden or system files" in capsys.readouterr().out
    used = paths(folder, "train") + paths(folder, "test")
    assert len(used) + 5 + 4 == sum(path.is_file() for path in top.rglob("*"))
    with pytest.raises(UserError, match="exists already"):
        practice.make(top)


def test_labels_follow_their_files(make):
    task = examples.load(str(make({"dog": 9, "cat": 30})), seed=0)
    for rows in [*task.splits.values(), task.splits["train"].sample(10, seed=0)]:
        folders = [Path(source).parent.name for source in rows.sources]
        assert folders == [task.classes[label] for label in rows.labels]
    assert np.bincount(rows.labels).tolist() == [5, 5]


def test_a_named_data_set_is_treated_as_its_files_would_be(tmp_path):
    test = examples.load("fashion-sample", seed=0).splits["test"]
    Image.fromarray(test.sources[0][..., 0]).save(tmp_path / "0.png")
    file = examples.Examples([str(tmp_path / "0.png")], test.labels[:1], ["0.png"])
    np.testing.assert_array_equal(test.pixels([0], 64), file.pixels([0], 64))


def test_a_staged_cifar10_is_found_by_name(tmp_path, monkeypatch):
    monkeypatch.setenv("TFHPC_DATA", str(tmp_path))
    with pytest.raises(UserError, match="tfhpc fetch cifar10"):
        examples.load("cifar10", seed=0)
    x, y = np.full((10, 32, 32, 3), (200, 40, 10), np.uint8), np.arange(10)
    np.savez(tmp_path / "cifar10.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    task = examples.load("cifar10", seed=0)
    assert task.classes[3] == "cat"
    assert task.splits["train"].pixels([0], 64)[0, 0, 0].tolist() == [200, 40, 10]


def test_the_episode_copies_every_image_when_it_splits_by_patient(tmp_path, monkeypatch):
    episode = (ROOT / "episodes/15-your-own-images.md").read_text()
    [code] = [c for c in re.findall(r"```python\n(.*?)```", episode, re.S) if "split_files" in c]
    names = ["a/p1_1.png", "a/p2_1.JPG", "a/p2_2", "a/may/p2_1.JPG", "b/p1_1.png", "b/p2_1.tiff"]
    for shade, name in enumerate(names):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), 40 * shade).save(tmp_path / "photos" / name, "JPEG")
    (tmp_path / "photos/a/.DS_Store").touch()
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")

    def split_files(names, seed):
        return [n for n in names if n[:2] == "p2"], [n for n in names if n[:2] == "p1"]

    exec(code, {"Path": Path, "split_files": split_files})
    assert counts(scan(tmp_path / "photos-split")) == {"train": [3, 1], "test": [1, 1]}
    with pytest.raises(FileExistsError):  # a second split over the first would leak
        exec(code, {"Path": Path, "split_files": split_files})
