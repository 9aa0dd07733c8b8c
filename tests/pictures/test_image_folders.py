"""Untidy class folders become a split without leaks, or one message that names the cause."""

import itertools
import os
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import image_folders
from pictures import examples
from tfhpc import lesson
from tfhpc.data import practice
from tfhpc.errors import UserError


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


def scan(top, seed=0):
    return image_folders.scan(str(top), seed)


def counts(folder):
    return {
        split: [len(classes[name]) for name in folder.classes]
        for split, classes in folder.splits.items()
    }


def paths(folder, split):
    return [Path(path) for files in folder.splits[split].values() for path in files]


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
        "bus Train/2023",
        "bus train test",
        "control placebo test/monday test/tuesday",
        "invalid valid",
        "test valid",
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


def test_splits_inside_classes_are_not_pooled_in_silence(make, capsys):
    scan(make({f"{name}/{split}": 2 for name in ("cat", "dog") for split in ("train", "test")}))
    assert "splits inside a class are pooled" in capsys.readouterr().out


def test_accents_match_between_systems(make):
    mac = unicodedata.normalize("NFD", "café")
    top = make({"train/café": 2, "train/tea": 2, f"test/{mac}": 1, "test/tea": 1})
    assert scan(top).classes == ["café", "tea"]


def test_links_and_nested_folders(make):
    top = make({"photos/cat/monday": 3, "photos/cat/tuesday": 2, "elsewhere": 5})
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
    scan(top)
    assert "Skipped cat/two\\nlines.jpg: empty file" in capsys.readouterr().out
    assert image_folders.printable(os.fsdecode(b"caf\xe9.jpg")) == "caf\\xe9.jpg"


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
        ({"train/a": 1, "val/a": 1, "valid/a": 1}, "both validation folders"),
        (
            {"train/cat": 2, "train/dog": 2, "test/cat": 1, "test/Dog": 1},
            "only train has dog; only test has Dog",
        ),
        (
            {"train/cat": 2, "train/dog": 2, "test/cat": 1, "test/dog": 0},
            "in its test folder for the class dog",
        ),
    ],
)
def test_a_wrong_layout_names_its_cause(make, layout, message):
    with pytest.raises(UserError, match=message):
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
    episode = (lesson.ROOT / "episodes/15-your-own-images.md").read_text()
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
