"""The images template of `tfhpc new` reads folders as transfer.py does, with no tfhpc to import."""

import json
import shutil
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from PIL import Image

from tfhpc.cli import main

pytestmark = pytest.mark.tensorflow

# Trains three times in one process, since starting TensorFlow takes longer than the training.
THREE_RUNS = """
import os, sys
sys.modules["tfhpc"] = None
import train

sys.argv = ["train.py", "--data", "photos", "--epochs", "1", "--size", "8", "--width", "2"]
train.main()
train.main()
print("Runs after the same command:", len(os.listdir("runs")))
os.rename("photos/Training/tea/p0/0.tif", "photos/Training/café/p0/relabelled.tif")
train.main()
"""


def test_untidy_folders_give_the_right_classes_and_a_new_label_a_new_run(tmp_path):
    assert main(["new", str(tmp_path), "--template", "images"]) == 0
    photos = tmp_path / "photos"
    folders = [f"Training/{name}/p{n}" for name in ("café", "tea") for n in range(5)]
    folders += [f"Testing/{unicodedata.normalize('NFD', 'café')}", "Testing/tea"]
    random = np.random.default_rng(0)
    for folder in [*folders, "@eaDir", "Training/@eaDir", "__MACOSX/Training"]:
        (photos / folder).mkdir(parents=True)
        for number in range(3):
            pixels = random.integers(0, 256, (8, 8, 3), np.uint8)
            Image.fromarray(pixels).save(photos / folder / f"{number}.tif")
    shutil.copy(photos / "Testing/tea/0.tif", photos / "Training/tea/leak.tif")

    command = [sys.executable, "-c", THREE_RUNS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Runs after the same command: 1" in done.stdout
    rows = [line.replace("|", " ").split() for line in done.stdout.splitlines()]
    assert ["class", "train", "validation", "test"] in rows and ["café", "12", "3", "3"] in rows

    first, second = (json.loads(path.read_text()) for path in tmp_path.glob("runs/*/result.json"))
    assert first["classes"] == second["classes"] == ["café", "tea"]
    assert [row["file"] for row in first["skipped"]] == ["Training/tea/leak.tif"]
    assert {"val_accuracy", "test_accuracy"} <= first.keys()
